"""The files that a study reads, and whether they changed. Light enough for the Snakefile."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from moonshape.base.errors import InputError
from moonshape.config.data_keys import ImageData

CLUTTER = {"__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini"}


def is_visible(name: str) -> bool:
    """False for what editors and operating systems leave behind."""
    return not name.startswith(".") and name.lower() not in CLUTTER


def visible(folder: str | Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted((entry for entry in entries if is_visible(entry.name)), key=lambda entry: entry.name)


def walk(folder: str | Path, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Every visible file. Links are followed, but not in circles."""
    real = os.path.realpath(folder)
    for entry in visible(folder) if real not in above else []:
        yield from walk(entry.path, (*above, real)) if entry.is_dir() else [entry.path]


@cache
def source_stamp(settings: str) -> str:
    """Changes when a local file of the study, whose `ImageData` is given as JSON, comes, goes or changes."""
    data = ImageData.model_validate_json(settings)
    source = data.images or data.root
    if source is None:
        return ""
    if source.is_dir():
        return file_stamp(walk(source))
    if data.dataset:
        return file_stamp([str(source)])
    from moonshape.data.image_table import table_samples  # brings pandas, so only for a table

    try:
        return file_stamp([str(source), *(str(sample.image) for sample in table_samples(source, data))])
    except InputError:  # the subset job says what is wrong, and other studies go on
        return file_stamp([str(source)])


def file_stamp(files: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for file in files:
        try:
            status = os.stat(file)  # noqa: PTH116 (a Path costs more than the call)
        except (OSError, ValueError):  # the subset job names such files
            continue
        digest.update(os.fsencode(f"{file}:{status.st_size}:{status.st_mtime_ns}\n"))
    return digest.hexdigest()[:16]
