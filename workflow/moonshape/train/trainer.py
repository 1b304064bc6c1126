"""One run in training: from its checkpoint, through each missing duration, into the store."""

import time

from moonshape.devices.host import Action, Host
from moonshape.store.stored_run import StoredRun
from moonshape.train.accelerate import fastest_step
from moonshape.train.batches import Images
from moonshape.train.goal import Goal
from moonshape.train.learner import Learner

# Reading the loss waits for a GPU. That also keeps the host from queueing far ahead of it.
STEPS_BETWEEN_READS = 50


class Trainer:
    """It takes each step count off `stops` as it stores that model."""

    def __init__(
        self,
        stored: StoredRun,
        stops: list[int],
        goal: Goal,
        images: Images,
        host: Host,
        checkpoint_seconds: float,
    ) -> None:
        self.stored = stored
        self.stops = stops
        self.goal = goal
        self.checkpoint_seconds = checkpoint_seconds
        self.steps_done = 0
        self.started = self.saved_at = time.monotonic()
        self.lane = host.lane()
        stored.subset.verify()
        with self.lane():
            self.learner = Learner(stored.lesson, stored.task.weights, images, host)
            self._resume()
            self.step: Action = self.learner.step
            if host.captures:
                self.step = fastest_step(
                    stored.task.name, self.learner, self.lane, stops[-1] - self.steps_done
                )
        self.trained_with = host.record(self.learner.bf16)
        stored.note(f"trains from step {self.steps_done} to {stops[-1]}, {self.trained_with}")

    @property
    def finished(self) -> bool:
        return not self.stops

    def advance(self) -> None:
        """Take one step, and store what is due after it."""
        with self.lane():
            self.learner.prepare(self.steps_done)
            self.step()
            self.steps_done += 1
            if self.steps_done == self.stops[0]:
                self._commit()
                self._resume()
            elif self.steps_done % STEPS_BETWEEN_READS == 0 and self.learner.loss.isnan():
                self.stored.subset.verify()
                while self.stops:  # its weights are NaN now, and stay so
                    self.stored.commit_diverged(self.stops[0], self.trained_with)
                    self.stored.tidy(self.stops.pop(0))
            if self.stops and time.monotonic() - self.saved_at >= self.checkpoint_seconds:
                self.stored.subset.verify()
                self.stored.save_checkpoint(
                    self.steps_done, self.learner.state() | {"seconds": self._seconds}
                )
                self.saved_at = time.monotonic()

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self.started

    def _resume(self) -> None:
        """Skip ahead to the latest checkpoint before the next stop."""
        if self.stops and (checkpoint := self.stored.load_checkpoint(self.steps_done, self.stops[0])):
            self.learner.restore(checkpoint)
            self.steps_done = int(checkpoint["step"])
            self.started = time.monotonic() - float(checkpoint.get("seconds", 0))
            self.stored.note(f"resumes at step {self.steps_done}")

    def _commit(self) -> None:
        learner, seconds = self.learner, self._seconds
        self.goal.store(
            self.stored, self.steps_done, learner.classifier, self.trained_with, seconds, learner.images
        )
        learner.training_mode()
        self.stored.note(
            f"stored step {self.stops.pop(0)} after {seconds:.1f} s, loss {learner.loss.item():.4f}"
        )
        if self.finished:
            self.stored.tidy(self.steps_done)
