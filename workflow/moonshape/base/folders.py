"""Listing a user's folders without their clutter."""

import os
from collections.abc import Iterator
from pathlib import Path

CLUTTER = {"__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini"}


def is_visible(name: str) -> bool:
    """False for what editors and operating systems leave behind."""
    return not name.startswith(".") and name.lower() not in CLUTTER


def visible(folder: str | Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted((entry for entry in entries if is_visible(entry.name)), key=lambda entry: entry.name)


def walk(folder: str | Path, with_folders: bool = False, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Every visible file below a folder, and perhaps the folders. Links are followed, but not in circles."""
    real = os.path.realpath(folder)
    if with_folders:
        yield os.fspath(folder)
    for entry in visible(folder) if real not in above else []:
        yield from walk(entry.path, with_folders, (*above, real)) if entry.is_dir() else [entry.path]
