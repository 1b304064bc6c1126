"""Listing a user's folders without their clutter."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from moonshape.base.errors import InputError

T = TypeVar("T")

MAX_FILES = 3_000_000  # a million images, and documents beside each
CLUTTER = {"__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini"}


def is_visible(name: str) -> bool:
    """False for what editors and operating systems leave behind."""
    return not name.startswith(".") and name.lower() not in CLUTTER


def visible(folder: str | Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        shown = _within_limit(folder, (entry for entry in entries if is_visible(entry.name)))
        return sorted(shown, key=lambda entry: entry.name)


def walk(folder: str | Path, with_folders: bool = False) -> Iterator[str]:
    """Every visible file below a folder, and perhaps the folders. Links are followed, but not in circles."""
    return _within_limit(folder, _below(folder, with_folders))


def _below(folder: str | Path, with_folders: bool, above: tuple[str, ...] = ()) -> Iterator[str]:
    real = os.path.realpath(folder)
    if with_folders:
        yield os.fspath(folder)
    for entry in visible(folder) if real not in above else []:
        yield from _below(entry.path, with_folders, (*above, real)) if entry.is_dir() else [entry.path]


def _within_limit(folder: str | Path, files: Iterable[T]) -> Iterator[T]:
    for count, file in enumerate(files):
        if count == MAX_FILES:
            raise InputError(f"{folder} passes the limit of {MAX_FILES:,} files. Use a sample of them.")
        yield file
