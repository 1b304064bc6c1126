"""Training several runs in one process: on a GPU side by side, as many as its memory holds."""

import gc
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing

import torch

from moonshape.base.files import DamagedFile
from moonshape.base.logs import explained, is_disk_full, log
from moonshape.devices.host import Host, is_out_of_memory
from moonshape.store.stored_run import StoredRun
from moonshape.train.batches import Images
from moonshape.train.checkpoints import Checkpoints
from moonshape.train.goal import Goal
from moonshape.train.precompile import Precompiler
from moonshape.train.trainer import Trainer


class Pack:
    """`missing` has each member's step counts that are still to store."""

    def __init__(
        self, missing: dict[StoredRun, list[int]], goal: Goal, host: Host, checkpoints: Checkpoints
    ) -> None:
        self.missing = missing
        self.goal = goal
        self.host = host
        self.checkpoints = checkpoints
        self.precompiler = Precompiler()
        self.waiting = deque(missing)
        self.active: dict[StoredRun, Trainer] = {}
        self.failed: list[StoredRun] = []
        self.width = host.lanes
        self.streams = not host.holds(self.waiting[0].subset)
        self.images: Images | None = None

    def train(self) -> list[StoredRun]:
        """Train every member as far as it goes, and return those that failed."""
        torch.set_num_threads(1)  # on a CPU, another number would give another model
        with closing(self.precompiler):
            while self.waiting or self.active:
                while self.waiting and len(self.active) < self.width:
                    self._attempt(self._start, self.waiting.popleft())
                for member in list(self.active):
                    self._attempt(self._advance, member)
                if self.active and all(trainer.waits for trainer in self.active.values()):
                    time.sleep(0.05)
        if peak := self.host.peak_bytes():
            log.info("Peak GPU memory: %d MB", peak / 1e6)
        return self.failed

    def _start(self, member: StoredRun) -> None:
        if stops := self.missing[member]:
            self.images = self.images or Images(member.subset, self.host.device, resident=not self.streams)
            self.active[member] = Trainer(
                member, stops, self.goal, self.images, self.host, self.checkpoints, self.precompiler
            )
            if len(self.active) > 1:  # a run that is alone scores fewer rows at once
                self.active[member].rehearse_scoring()

    def _advance(self, member: StoredRun) -> None:
        self.active[member].advance()
        if self.active[member].finished:
            self._drop(member)

    def _attempt(self, action: Callable[[StoredRun], None], member: StoredRun) -> None:
        """A member's fault is its own. One that ran out of memory waits, and resumes from the store."""
        try:
            return action(member)
        except Exception as error:
            if isinstance(error, DamagedFile) or is_disk_full(error):  # these are every member's
                raise
            if not (out_of_memory := is_out_of_memory(error)):
                log.error(
                    "%s failed: %s",
                    member.task.name,
                    explained(error) or error,
                    exc_info=not explained(error),
                )
        self._drop(member)  # only here, since the error's traceback held the member's tensors
        if out_of_memory and self._make_room(member):
            self.waiting.appendleft(member)
        else:
            self.failed.append(member)

    def _make_room(self, member: StoredRun) -> bool:
        if self.active:
            self.width = len(self.active)
            log.info("Out of memory: going on with %d runs at once.", self.width)
            return True
        self.images = None  # another job may be waiting for this memory
        self.host.free_memory()
        if self.host.take_all_memory():
            self.width = self.host.lanes
        elif not self.streams:
            self.streams = True
            log.info("Out of memory: going on with the images streamed from disk.")
        else:
            log.error(
                "%s does not fit on %s. Remove its batch size from the grid, or lower image_size.",
                member.task.name,
                self.host.name(),
            )
            return False
        return True

    def _drop(self, member: StoredRun) -> None:
        self.host.free_memory()  # wait for its queued work before its tensors go
        self.active.pop(member, None)
        self.checkpoints.leave(member)
        gc.collect()
        self.host.free_memory()
