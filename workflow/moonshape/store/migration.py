"""Taking over the runs that release 0.1 stored. Its files stay as they are.

It keyed a run by its training and test rows together, kept `step-<n>.npz` with the test rows' logits in
their order, and kept weights only under `exports/`.
"""

import json
from pathlib import Path

import numpy as np

from moonshape.base.digests import digest
from moonshape.base.files import write_arrays, write_text
from moonshape.base.install import STORE
from moonshape.formats.old_heads import had_broken_head
from moonshape.formats.splits import TEST
from moonshape.formats.task import RECIPE_VERSION, Run
from moonshape.store.entry import read_if_whole
from moonshape.store.stored_run import StoredRun

SUCCESSOR = "successor"  # a file in an old run's folder, with the key that it has now
NETWORK = "network."


def old_folder(subset_digest: str, run: Run, kind: str = "runs") -> Path:
    """Where release 0.1 would have stored this run, or with `exports` its weights."""
    return STORE / kind / digest([RECIPE_VERSION, subset_digest, run.identity()])[:24]


def is_old(folder: Path) -> bool:
    return (folder / "studies").is_dir()


def has_predecessor(run: StoredRun) -> bool:
    """An old key does not hold the downloaded weights' content, so it serves the first run that claims it."""
    old = old_folder(run.subset.digest, run.task.run)
    if not is_old(old) or had_broken_head(run.task.run.architecture):
        return False
    return not (old / SUCCESSOR).exists() or (old / SUCCESSOR).read_text() == run.folder.name


def adopt(run: StoredRun) -> None:
    """Copy the old run's models and checkpoint, where the new one lacks them. Call it with the lock held."""
    if not has_predecessor(run):
        return
    subset = run.subset
    old, exports = (old_folder(subset.digest, run.task.run, kind) for kind in ("runs", "exports"))
    ids = subset.ids[subset.split == TEST]
    for file in old.glob("step-*.npz"):
        step = int(file.stem.partition("-")[2])
        if not run.models(step) and (model := read_if_whole(file)):
            logits = model["logits"][:, subset.trained_classes]
            trained_with = json.loads(str(model["trained_with"]))
            exported = read_if_whole(exports / file.name) or {}
            weights = {
                name.removeprefix(NETWORK): exported[name] for name in exported if name.startswith(NETWORK)
            }
            is_same = exported and np.array_equal(exported["logits"], logits)
            run.commit(step, trained_with, None, ids, logits, weights if is_same else None)
    if not (old / SUCCESSOR).exists():
        checkpoint = read_if_whole(old / "checkpoint.npz")
        if checkpoint and len(subset.trained_classes) == len(subset.classes):
            write_arrays(run.folder / f"checkpoint-{checkpoint['step']}.npz", checkpoint)
        write_text(old / SUCCESSOR, run.folder.name)
