"""The store of finished training. Snakemake does not know it, so Snakemake never deletes from it."""

import shutil
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from moonshape.base.files import DamagedFile, read_arrays, remove_unfinished, write_arrays, write_json
from moonshape.base.logs import log
from moonshape.formats.subset import Subset
from moonshape.formats.task import RECIPE_VERSION, Task

Arrays = dict[str, Any]

STORE = Path("store")  # in the working directory
WRITER = ThreadPoolExecutor(1)


class StoredRun:
    """One run's folder: a file for each finished duration and, while it trains, a checkpoint."""

    def __init__(self, task: Task, subset: Subset) -> None:
        self.task = task
        self.subset = subset
        self.stops = task.stops(subset)
        self.folder = STORE / ("exports" if task.keep_weights else "runs") / task.run.key(subset)
        self.checkpoint = self.folder / "checkpoint.npz"
        self.lock = _lock(self.folder)
        self._writing: Future[None] | None = None

    def register(self, study: str) -> None:
        """Describe the run, and note which study uses it, for `prune`."""
        marker = self.folder / "studies" / study
        if not marker.exists():
            identity = {"recipe_version": RECIPE_VERSION, "subset": self.subset.digest}
            write_json(self.folder / "run.json", identity | self.task.run.identity())
            marker.parent.mkdir(exist_ok=True)
            marker.touch()

    def model(self, step: int) -> Arrays | None:
        return _read_if_whole(self.folder / f"step-{step}.npz")

    def missing(self) -> list[int]:
        return sorted(step for step in self.stops if self.model(step) is None)

    def commit(self, step: int, model: Arrays) -> None:
        write_arrays(self.folder / f"step-{step}.npz", model)

    def load_checkpoint(self) -> Arrays | None:
        self.wait_for_checkpoint()
        return _read_if_whole(self.checkpoint)

    def save_checkpoint(self, state: Arrays) -> None:
        """Write in the background: a GPU would idle meanwhile, with all the runs of its pack."""
        self.wait_for_checkpoint()
        self._writing = WRITER.submit(write_arrays, self.checkpoint, state)

    def wait_for_checkpoint(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def tidy(self) -> None:
        """Drop what only an unfinished run needs. Call it with the lock held."""
        self.wait_for_checkpoint()
        self.checkpoint.unlink(missing_ok=True)
        remove_unfinished(self.folder)

    def dump(self) -> Arrays:
        """The finished durations, with how each was trained. A diverged model's logits are NaN."""
        models = {
            duration: self.model(step) for duration, step in zip(self.task.durations, self.stops, strict=True)
        }
        finished = {duration: model for duration, model in models.items() if model is not None}
        return {
            "key": self.folder.name,
            "duration": np.array(list(finished), int),
            "logits": np.array([model["logits"] for model in finished.values()]),
            "trained_with": np.array([model["trained_with"] for model in finished.values()], str),
        }


def prune(study: str, used: set[str]) -> Iterator[Path]:
    """Release a study's runs but the `used` keys. Remove, and yield, those that no other study has."""
    for marker in sorted(STORE.glob(f"*/*/studies/{study}")):
        folder = marker.parents[1]
        if folder.name in used:
            continue
        try:
            with _lock(folder).acquire(blocking=False):
                marker.unlink()
                if not any(marker.parent.iterdir()):
                    shutil.rmtree(folder)
                    yield folder
        except Timeout:
            log.warning("%s is in training, and stays.", folder)


def _lock(folder: Path) -> FileLock:
    """The system frees it when its holder dies, so a killed job leaves nothing to clear."""
    return FileLock(STORE / "locks" / f"{folder.parent.name}-{folder.name}")


def _read_if_whole(path: Path) -> Arrays | None:
    try:
        return read_arrays(path)
    except FileNotFoundError:
        return None
    except DamagedFile as damage:
        log.warning("%s. It will be rebuilt.", damage)
        return None
