"""A job's receipt: the settings and code that it ran with, and the content of all that it read and wrote.

Content decides whether a result is current. A file's signature only spares reading it again.
"""

import json
import os
import stat
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from moonshape.base.digests import digest, file_digest, signature
from moonshape.base.files import write_text
from moonshape.base.folders import visible

Marks = dict[str, list[str]]  # a path -> the digest of its content, and its signature

ABSENT = "absent"
ALTERED = "was changed or damaged"  # of a file that a job wrote
CHUNK = 500
TICK_NS = 20_000_000  # above the step of a file system's clock


def marks(paths: Iterable[str | Path], known: Marks | None = None, threads: int = 1) -> Marks:
    """Mark each file, or folder's list of names, as it is now. Those `known` unchanged are not read."""

    def mark_all(chunk: list[str]) -> Marks:
        return {path: _mark(path, (known or {}).get(path)) for path in chunk}

    names = list(map(str, paths))
    chunks = [names[first : first + CHUNK] for first in range(0, len(names), CHUNK)]
    with ThreadPoolExecutor(threads) as pool:
        return {path: mark for chunk in pool.map(mark_all, chunks) for path, mark in chunk.items()}


def write_receipt(path: str | Path, order: dict[str, Any], call: float, read: Marks, wrote: Marks) -> None:
    """`order` holds the settings and the code's digest. `call` is the time at which Snakemake was called."""
    write_text(path, json.dumps({"order": order, "call": call, "read": read, "wrote": wrote}))


def read_receipt(path: str | Path) -> dict[str, Any] | None:
    """None for one that is missing or damaged."""
    try:
        receipt: dict[str, Any] = json.loads(Path(path).read_bytes())
        return receipt if receipt.keys() == {"order", "call", "read", "wrote"} else None
    except (FileNotFoundError, ValueError, AttributeError):
        return None


def objection(path: str | Path, order: dict[str, Any]) -> str | None:
    """Why the job of this receipt must run under `order`, or None if its results are current."""
    if (receipt := read_receipt(path)) is None:
        return "it has not run"
    for part in ("settings", "code"):
        if receipt["order"].get(part) != order[part]:
            return f"its {part} changed"
    renewed = dict(receipt)
    for role, verb in [("read", "changed"), ("wrote", ALTERED)]:
        renewed[role] = {}
        for file, before in receipt[role].items():
            renewed[role][file] = now = _mark(file, before)
            if now[0] != before[0]:
                return f"{file} {'is missing' if now[0] == ABSENT else verb}"
    if renewed != receipt and read_receipt(path) == receipt:  # files were only moved or touched
        with suppress(OSError):  # a folder may be read-only
            write_receipt(path, **renewed)
    return None


def _mark(path: str, known: list[str] | None) -> list[str]:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
        if known and known[1] == signature(status):
            return known
        # A second write within the clock's step would leave the signature as it is.
        if 0 <= (age := time.time_ns() - status.st_ctime_ns) < TICK_NS:
            time.sleep((TICK_NS - age) / 1e9)
        if stat.S_ISDIR(status.st_mode):
            return [digest([entry.name for entry in visible(path)])[:32], signature(status)]
        return [file_digest(path)[:32], signature(status)]
    except (OSError, ValueError):  # the job that needs the file says what is wrong with it
        return [ABSENT, ""]
