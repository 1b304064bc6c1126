"""Minibatch SGD for many linear models at once. Each step is two batched matrix products."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

STEPS_AT_ONCE = 256  # whose rows go to the device together
AVERAGE_DECAY = 3


class CrossEntropy:
    """The loss of each run: its mean cross-entropy. `target` is runs x rows, and `offset` runs x outputs."""

    def __init__(self, target: Tensor, offset: Tensor) -> None:
        self.target = target
        self.offset = offset[:, :, None]
        self._minus_one = offset.new_full((1, 1, 1), -1)

    def slopes(self, step: int, rows: Tensor, inputs: Tensor, logits: Tensor) -> Tensor:
        """The loss's gradient with respect to `logits` (runs x outputs x batch), times the batch size."""
        right = self.target.gather(1, rows)[:, None]
        return logits.softmax(1).scatter_add_(1, right, self._minus_one.expand_as(right))

    def restarts(self, step: int) -> list[int]:
        """The runs whose momentum is cleared before this step."""
        return []


@dataclass(frozen=True)
class Recipe:
    rate: Tensor  # runs x 1 x 1
    decay: Tensor | None = None  # runs x 1 x inputs
    momentum: float = 0
    # A model is the running average of the weights, in which step t has the weight t ** AVERAGE_DECAY
    # (Shamir and Zhang 2013). That removes the noise of a constant rate, so long runs converge.
    averaged: bool = False


def descend(
    inputs: Tensor,
    source: Tensor,
    start: Tensor,
    epochs: list[Iterator[np.ndarray]],
    loss: CrossEntropy,
    recipe: Recipe,
    stops: Iterable[int],
) -> dict[int, Tensor]:
    """Train the runs, and return their weights (runs x outputs x inputs) after each step count in `stops`.

    `inputs` is sets x rows x inputs, and `source` gives each run's set. Each run has its own `start`, and
    its own `epochs`: an endless supply of row indices, as steps x batch.
    """
    weights, stops, models = start.clone(), set(stops), {}
    velocity, average = torch.zeros_like(weights), weights.clone()
    table, first_row = inputs.flatten(0, 1), source[:, None] * inputs.shape[1]
    for step, (rows, places) in enumerate(islice(_batches(epochs, first_row), max(stops))):
        batch = table.index_select(0, places).view(*rows.shape, -1)
        slopes = loss.slopes(step, rows, batch, torch.baddbmm(loss.offset, weights, batch.mT))
        if restarting := loss.restarts(step):
            velocity[restarting] = 0
        velocity.baddbmm_(slopes, batch, beta=recipe.momentum, alpha=1 / rows.shape[1])
        if recipe.decay is not None:
            velocity.addcmul_(recipe.decay, weights)
        weights.addcmul_(recipe.rate, velocity, value=-1)
        if recipe.averaged:
            average.lerp_(weights, (AVERAGE_DECAY + 1) / (step + 1 + AVERAGE_DECAY))
        if step + 1 in stops:
            models[step + 1] = (average if recipe.averaged else weights).clone()
    return models


def _batches(epochs: list[Iterator[np.ndarray]], first_row: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Each step's rows (runs x batch), and their places among all sets' rows."""
    for chunk in zip(*map(_in_chunks, epochs), strict=False):
        rows = torch.from_numpy(np.stack(chunk, axis=1)).to(first_row.device)
        yield from zip(rows.unbind(), (rows + first_row).flatten(1).unbind(), strict=True)


def _in_chunks(epochs: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    waiting: list[np.ndarray] = []
    count = 0
    for epoch in epochs:
        waiting.append(epoch)
        if (count := count + len(epoch)) >= STEPS_AT_ONCE:
            steps, whole = np.concatenate(waiting), count - count % STEPS_AT_ONCE
            yield from np.split(steps[:whole], whole // STEPS_AT_ONCE)
            waiting, count = [steps[whole:]], count - whole
