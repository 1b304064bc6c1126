"""Names for content: of settings, and of files."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path
from typing import Any


def digest(content: Any) -> str:
    """The SHA-256 of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def file_digest(path: str | Path) -> str:
    """The SHA-256 of a file's bytes. It is read once for as long as its `signature` stays."""
    return _file_digest(os.fspath(path), signature(os.stat(path)))  # noqa: PTH116 (a Path costs more)


def signature(status: os.stat_result) -> str:
    """Changes with any write. No program can set the change time, as it can the modification time."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


@cache
def _file_digest(path: str, _signature: str) -> str:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").hexdigest()
