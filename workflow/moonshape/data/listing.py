"""The files that a study reads, and whether they changed. Light enough for the Snakefile."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache

from moonshape.base.errors import InputError
from moonshape.base.folders import walk
from moonshape.config.data_keys import ImageData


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
