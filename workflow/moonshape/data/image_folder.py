"""The user's folder of images."""

import os
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

from moonshape.base.errors import InputError, some
from moonshape.base.folders import visible, walk
from moonshape.base.logs import log
from moonshape.formats.predictions import MAJORITY, MINORITY
from moonshape.formats.sample import Sample
from moonshape.formats.splits import TEST, TRAIN
from moonshape.tables.columns import SPLITS

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".dcm")
DOCUMENTS = (
    ".txt",
    ".md",
    ".csv",
    ".tsv",
    ".xlsx",
    ".json",
    ".xml",
    ".xmp",
    ".yaml",
    ".py",
    ".ipynb",
    ".zip",
)

# The layout of the paper's authors: folder -> attribute and split. Its training rows have no attribute.
AUTHORS = {"train": ("", TRAIN), "majority-val": (MAJORITY, TEST), "minority-val": (MINORITY, TEST)}


def folder_samples(folder: Path) -> Iterator[Sample]:
    """Each file below a label's folder. All but documents count as images, so that none is lost unseen."""
    tops = {_plain(entry.name) for entry in visible(folder) if entry.is_dir()}
    is_authors = tops >= AUTHORS.keys()
    is_split = not is_authors and not tops.isdisjoint([TRAIN, "training"])
    depth = 3 if is_split else 2
    misplaced, skipped = [], []
    for file in walk(folder):
        path = _name(folder, file)
        top, *below = normalize("NFC", path).split("/")[:-1] or [""]
        is_placed = len(below) >= depth - 1 and _plain(top) in (
            AUTHORS if is_authors else SPLITS if is_split else tops
        )
        if not is_placed and path.lower().endswith(IMAGE_SUFFIXES):
            misplaced.append(path)
        elif not is_placed or path.lower().endswith(DOCUMENTS):
            skipped.append(path)
        elif is_authors:
            yield Sample(path, file, below[0], *AUTHORS[_plain(top)])
        elif is_split:
            yield Sample(path, file, below[1], below[0], SPLITS[_plain(top)])
        else:
            yield Sample(path, file, below[0], top)
    if misplaced:
        raise InputError(
            f"{folder}: these images have no attribute and label: {some(misplaced)}. Sort them into "
            "<attribute>/<label>/, <split>/<attribute>/<label>/, or <label>/ under train/, majority-val/ "
            "and minority-val/. Or list them in a table, and give that under `images`."
        )
    if skipped:
        log.warning("%s: skipped files that are not images: %s", folder, some(skipped))


def folder_paths(folder: Path) -> list[tuple[str, str]]:
    """The name and the file of each image below a folder, however deep. Documents are no images."""
    return [(_name(folder, file), file) for file in walk(folder) if not file.lower().endswith(DOCUMENTS)]


def _name(folder: Path, file: str) -> str:
    return file[len(str(folder)) + 1 :].replace(os.sep, "/")


def _plain(name: str) -> str:
    return name.casefold().replace("_", "-")
