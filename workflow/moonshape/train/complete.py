"""Bringing runs as far as a job wants them, with the least work: reuse, else score, else train."""

import os
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from moonshape.base.errors import InputError
from moonshape.base.install import STORE
from moonshape.base.logs import log
from moonshape.base.step import long_lived
from moonshape.formats.subset import Selection, Subset
from moonshape.formats.task import Task
from moonshape.store.migration import adopt
from moonshape.store.stored_run import StoredRun
from moonshape.train.goal import Goal

if TYPE_CHECKING:
    from moonshape.devices.host import Host

# Under a minute, with room to write. Clusters that pre-empt often may want less.
CHECKPOINT_SECONDS = float(os.environ.get("MOONSHAPE_CHECKPOINT_SECONDS", 45))


def complete(tasks: list[Task], subset: Subset, goal: Goal, device: str = "auto") -> list[StoredRun]:
    """Meet `goal` at every duration of these tasks, and return their runs.

    Where the store has it all, torch is not even imported.
    """
    runs = [StoredRun(task, subset) for task in tasks]
    for run in runs:  # before any lock is held, since other jobs may want the same earlier run
        if (earlier := run.earlier()) and any(not _has_weights(run, step) for step in goal.missing(run)):
            _prepare(run, earlier, goal, device)
    with ExitStack() as locks:
        # A job that outlived a killed Snakemake may hold a run. A fixed lock order rules out deadlock.
        for run in sorted({run.folder: run for run in runs}.values(), key=lambda run: run.folder):
            locks.enter_context(run.lock)
            run.claim(run.description)
            adopt(run)
        missing = {run: goal.missing(run) for run in runs}
        for run in runs:
            if run.log_file.exists():
                log.info("%s, so far:\n%s", run.task.name, run.log_file.read_text(encoding="utf-8").rstrip())
        if any(missing.values()):
            _work(missing, goal, _host(device))
    return runs


@cache
def _host(device: str) -> "Host":
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(STORE.resolve() / "compiled"))
    with long_lived():
        import moonshape.train.pack  # noqa: F401 (timm, before a GPU is held)
        from moonshape.devices.claim import claim_device

    return claim_device(device)


def _work(missing: dict[StoredRun, list[int]], goal: Goal, host: "Host") -> None:
    from moonshape.train.pack import Pack
    from moonshape.train.stored_networks import refit, score_kept

    for run, stops in missing.items():
        stops[:] = [step for step in stops if not score_kept(run, step, goal, host)]
        if any(run.models(step) for step in stops):
            log.warning("%s trains again, since the store does not have its weights.", run.task.name)
        while run.lesson.refits and stops:
            refit(run, stops.pop(0), goal, host)
    untrained = {run: stops for run, stops in missing.items() if stops}
    if untrained and (failed := Pack(untrained, goal, host, CHECKPOINT_SECONDS).train()):
        raise InputError(f"These runs failed: {', '.join(run.task.name for run in failed)}.")


def _has_weights(run: StoredRun, step: int) -> bool:
    return any(model.weights() for model in run.models(step))


def _prepare(run: StoredRun, earlier: StoredRun, goal: Goal, device: str) -> None:
    """Complete the run that this one builds on."""
    if run.lesson.refits:
        complete([earlier.task], run.subset, Goal(goal.selections, needs_weights=True), device)
        return
    on_training_rows = Goal([Selection(run.subset, np.arange(run.subset.n_train))], goal.keep_bytes)
    complete([earlier.task], run.subset, on_training_rows, device)
    run.lesson.earlier_logits = earlier.logits(earlier.stops[0], on_training_rows.ids)
