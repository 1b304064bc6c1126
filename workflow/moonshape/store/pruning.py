"""Freeing the store: first a list of what no study uses, and on a second word its removal."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import Timeout

from moonshape.base.errors import InputError
from moonshape.base.files import DamagedFile, read_arrays, read_json, write_text
from moonshape.base.install import STORE
from moonshape.store.entry import DESCRIPTION, USES, Entry
from moonshape.store.migration import is_old

LISTED = STORE / "to-prune.txt"
SHOWN_KEYS = ("architecture", "algorithm", "image_size", "head_lr", "batch_size", "seed")


class Unused(NamedTuple):
    folder: Path
    megabytes: float
    seconds: float | None  # of training, where known
    settings: str


def unused() -> list[Path]:
    """The entries that no study of any config used when it was last built, or has touched since.

    Release 0.1 kept no record of configs, so its small entries always stay.
    """
    used = {Path(line) for uses in USES.glob("[!.]*") for line in uses.read_text().splitlines()}
    entries = [
        folder for kind in ("runs", "heads", "features", "exports") for folder in STORE.glob(f"{kind}/*")
    ]
    return sorted(folder for folder in entries if folder not in used and not is_old(folder))


def list_unused() -> str:
    """Note what `remove_listed` may remove, and return it as a table."""
    found = [_described(folder) for folder in unused()]
    write_text(LISTED, "".join(f"{entry.folder}\n" for entry in found))
    if not found:
        return "Everything in the store is in use."
    lines = [
        f"{entry.folder}  {entry.megabytes:9,.1f} MB  {_time(entry.seconds):>10}  {entry.settings}"
        for entry in found
    ]
    megabytes, seconds = sum(entry.megabytes for entry in found), sum(entry.seconds or 0 for entry in found)
    total = (
        f"No study uses these {len(found)} entries: {megabytes:,.1f} MB, and {_time(seconds)} of training."
    )
    return "\n".join(
        [*lines, total, "Nothing was deleted. To delete them: snakemake confirm_prune --cores 1"]
    )


def remove_listed() -> str:
    """Remove what the last list showed and is still unused. Return a sentence that says what went."""
    if not LISTED.exists():
        raise InputError("First see what would go: snakemake prune --cores 1")
    listed, removed = set(map(Path, LISTED.read_text().splitlines())), 0
    for folder in listed.intersection(unused()):
        with suppress(Timeout), Entry(folder).lock.acquire(blocking=False):
            shutil.rmtree(folder)
            removed += 1
    LISTED.unlink()
    return f"Deleted {removed} entries." + (" The others are in use now." if removed < len(listed) else "")


def _described(folder: Path) -> Unused:
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    seconds, description = [], {}
    with suppress(DamagedFile, FileNotFoundError):
        description = read_json(folder / DESCRIPTION)
        for file in [*folder.glob("step-*/*/model.npz"), *folder.glob("heads.npz")]:
            seconds.append(json.loads(str(read_arrays(file, "record")["record"]))["seconds"])
    settings = ", ".join(f"{key} {description[key]}" for key in SHOWN_KEYS if key in description)
    return Unused(folder, size / 1e6, max(filter(None, seconds), default=None), settings)


def _time(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
