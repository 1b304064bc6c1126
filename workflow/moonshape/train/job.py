"""One training job. Where the store already has its results, it returns without importing torch."""

import gc
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from moonshape.base.errors import InputError
from moonshape.base.logs import log
from moonshape.formats.subset import Subset
from moonshape.formats.task import Task
from moonshape.train.store import STORE, StoredRun

# Under a minute, with room to write. Clusters that pre-empt often may want less.
CHECKPOINT_SECONDS = float(os.environ.get("MOONSHAPE_CHECKPOINT_SECONDS", 45))


def train(tasks: list[Task], subset: Subset, study: str, granted_gpu: bool = False) -> list[StoredRun]:
    """Bring every duration of these tasks into the store."""
    members = [StoredRun(task, subset) for task in tasks]
    with ExitStack() as locks:
        # A job that outlived a killed Snakemake may hold a run. The fixed order rules out deadlock.
        for member in sorted({member.folder: member for member in members}.values(), key=lambda m: m.folder):
            locks.enter_context(member.lock)
            member.register(study)
        unfinished = [member for member in members if member.missing()]
        log.info("%d of %d runs are in the store.", len(members) - len(unfinished), len(members))
        if unfinished:
            os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(STORE.resolve() / "compiled"))
            with _long_lived():
                from moonshape.train.devices import claim_device
                from moonshape.train.pack import Pack

            if failed := Pack(unfinished, claim_device(granted_gpu), CHECKPOINT_SECONDS).train():
                raise InputError(f"These runs failed: {', '.join(member.task.name for member in failed)}.")
    return members


@contextmanager
def _long_lived() -> Iterator[None]:
    """Keep the garbage collector off what is made here. It would cost a third of importing torch."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
