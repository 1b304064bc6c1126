"""Writing files so that none ever looks finished before it is."""

import errno
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from moonshape.base.errors import InputError

if TYPE_CHECKING:
    import numpy as np  # a job whose work is done ends in half the time without it

FORMAT_VERSION = 1
UNFINISHED = ".unfinished-"
BEFORE_WRITING: list[Callable[[Path], None]] = []  # each is told the path, just before a file takes its place


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` once it is whole and on disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{UNFINISHED}{uuid4().hex}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb") as file:
            os.fsync(file.fileno())
        for listener in BEFORE_WRITING:
            listener(path)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def remove_unfinished(folder: Path) -> None:
    """Remove the scratch files that killed writers left."""
    for scratch in folder.glob(f"{UNFINISHED}*"):
        scratch.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    """Write UTF-8."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: str | Path, content: dict[str, Any]) -> None:
    """Write strict JSON under the format version: an undefined number must be None, not NaN."""
    versioned = {"format_version": FORMAT_VERSION, **content}
    write_text(path, json.dumps(versioned, indent=2, allow_nan=False) + "\n")


def read_json(path: str | Path) -> dict[str, Any]:
    """The content of a file from `write_json`. A damaged file raises an error that names it."""
    try:
        content: dict[str, Any] = json.loads(Path(path).read_bytes())
        version = int(content["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFile(path, error) from error
    check_version(path, version)
    return content


def write_arrays(path: str | Path, arrays: dict[str, Any]) -> None:
    """Write an .npz file under the format version. It holds a checksum of each array, and no pickle."""
    import numpy as np

    with atomic(path) as scratch:
        np.savez(scratch, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)


def read_arrays(path: str | Path, *names: str) -> dict[str, "np.ndarray"]:
    """The arrays of a file from `write_arrays`, or those that have these names. Damage raises DamagedFile."""
    import numpy as np

    try:
        with Path(path).open("rb") as file, np.load(file) as archive:
            arrays = {
                name: archive[name] for name in archive if not names or name in (*names, "format_version")
            }
        version = int(arrays.pop("format_version"))
    except Exception as error:  # damage surfaces in zipfile, zlib or numpy, under many types
        # A damaged offset gives EINVAL. The system's other errors say nothing about the file.
        if isinstance(error, MemoryError) or getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise DamagedFile(path, error) from error
    check_version(path, version)
    return arrays


def check_version(path: str | Path, version: int) -> None:
    """Refuse a file of a later release."""
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}: upgrade moonshape to open it.")


class DamagedFile(InputError):
    """A file of ours that was cut off or corrupted."""

    def __init__(self, path: str | Path, symptom: object) -> None:
        super().__init__(f"{path} is damaged ({symptom})")
        self.path = Path(path)
