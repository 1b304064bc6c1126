"""A run's prediction dump: a copy of its logits, outside the store."""

from pathlib import Path

from moonshape.base.errors import InputError
from moonshape.base.files import DamagedFile, read_arrays, write_arrays
from moonshape.base.logs import log
from moonshape.train.store import Arrays, StoredRun


def write_dump(stored: StoredRun, path: str | Path, receipt: Path) -> Arrays:
    dump = stored.dump()
    if len(dump["duration"]) < len(stored.stops):
        for stale in (Path(path), receipt):  # without its job's receipt, Snakemake schedules the run again
            stale.unlink(missing_ok=True)
        raise InputError(
            f"The store lacks a part of {stored.task.name}. Run the same command again to train it."
        )
    write_arrays(path, dump)
    return dump


def read_dump(stored: StoredRun, path: str | Path, receipt: Path) -> Arrays:
    """One that is damaged, or from other settings or images, is written again."""
    try:
        dump = read_arrays(path)
        if dump["key"] == stored.folder.name and tuple(dump["duration"]) == stored.task.durations:
            return dump
    except DamagedFile as damage:
        log.warning("%s. It will be rebuilt.", damage)
    return write_dump(stored, path, receipt)
