"""One run in training: from its checkpoint, through each missing duration, into the store."""

import json
import time

import numpy as np
import timm
import torch

from moonshape.base.logs import log
from moonshape.train.accelerate import fastest_step
from moonshape.train.batches import Images
from moonshape.train.devices import Action, Cpu
from moonshape.train.learner import Learner
from moonshape.train.store import StoredRun

# Reading the loss waits for a GPU. That also keeps the host from queueing far ahead of it.
STEPS_BETWEEN_READS = 50


class Trainer:
    def __init__(self, stored: StoredRun, images: Images, host: Cpu, checkpoint_seconds: float) -> None:
        task, run = stored.task, stored.task.run
        self.stored = stored
        self.checkpoint_seconds = checkpoint_seconds
        self.stops = stored.missing()
        self.steps_done = 0
        self.lane = host.lane()
        torch.backends.cudnn.allow_tf32 = not run.force_fp32
        with self.lane():
            self.learner = Learner(run, task.weights, images, host)
            checkpoint = stored.load_checkpoint()
            if checkpoint and checkpoint["step"] < self.stops[0]:
                self.learner.restore(checkpoint)
                self.steps_done = int(checkpoint["step"])
            self.step: Action = self.learner.step
            if host.captures:
                self.step = fastest_step(task.name, self.learner, self.lane, self.stops[-1] - self.steps_done)
        self.trained_with = {
            "device": host.name(),
            "precision": "bf16" if self.learner.bf16 else "fp32",
            "torch": torch.__version__,
            "timm": timm.__version__,
        }
        self.saved_at = time.monotonic()
        begins = "resumes at" if self.steps_done else "trains from"
        log.info(
            "%s: %s step %d to %d, %s", task.name, begins, self.steps_done, self.stops[-1], self.trained_with
        )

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
                self._commit(self.learner.score())
            if self.steps_done % STEPS_BETWEEN_READS == 0 and self.learner.loss.isnan():
                subset = self.stored.subset
                while self.stops:  # its weights are NaN now, and stay so
                    self._commit(
                        np.full((len(subset.label) - subset.n_train, len(subset.classes)), np.nan, "f4")
                    )
            if self.finished:
                self.stored.tidy()
            elif time.monotonic() - self.saved_at >= self.checkpoint_seconds:
                self.stored.save_checkpoint(self.learner.state() | {"step": np.array(self.steps_done)})
                self.saved_at = time.monotonic()

    def _commit(self, logits: np.ndarray) -> None:
        model = {"logits": logits, "trained_with": json.dumps(self.trained_with)}
        if self.stored.task.keep_weights:
            model |= {
                name: array for name, array in self.learner.state().items() if name.startswith("network.")
            }
        self.stored.commit(self.stops[0], model)
        outcome = f"loss {self.learner.loss.item():.4f}" if np.isfinite(logits).all() else "diverged"
        log.info("%s: stored step %d, %s", self.stored.task.name, self.stops.pop(0), outcome)
