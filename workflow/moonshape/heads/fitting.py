"""Training runs of any algorithms as heads. Those whose steps have one shape and loss train together."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
import torch
from torch import Tensor

from moonshape.algorithms.algorithm import Algorithm, Batch, Need
from moonshape.algorithms.lesson import Lesson
from moonshape.heads.descent import CrossEntropy, Recipe, descend
from moonshape.heads.projection import Projection

START_SD = 0.2  # and so that of an untrained head's logits, since its inputs have a total variance of 1
MOMENTUM = 0.9
STEP_ENTRIES = 2**22  # of inputs and logits in one step: bounds its memory


@dataclass(frozen=True, eq=False)
class Head:
    """A run to train."""

    lesson: Lesson
    source: int  # which set of inputs it reads
    stops: tuple[int, ...]


def inputs_of(projections: list[Projection], features: Iterator[np.ndarray]) -> Tensor:
    """Sets x rows x inputs: each set's intercept, its components, and zeros up to the widest."""
    width = 1 + max(projection.axes.shape[1] for projection in projections)
    sets = []
    for projection, x in zip(projections, features, strict=True):
        padded = np.pad(projection(x), [(0, 0), (1, width - 1 - projection.axes.shape[1])])
        padded[:, 0] = projection.intercept
        sets.append(padded)
    return torch.from_numpy(np.stack(sets))


def fit_heads(heads: list[Head], inputs: Tensor) -> list[np.ndarray]:
    """Each head's weights, as stops x outputs x inputs. A head does not depend on the others."""
    alike: dict[Any, list[tuple[Head, int]]] = defaultdict(list)
    for head in heads:
        lesson, kind = head.lesson, head.lesson.kind
        shape = lesson.rows_per_step, len(lesson.of_class), head.stops
        alike[*shape, (kind, lesson.run.hyperparameters) if _has_own_loss(kind) else None] += [
            (head, copy) for copy in range(kind.copies)
        ]
    fitted: dict[Head, Any] = dict.fromkeys(heads, 0)
    for (batch, outputs, *_), runs in alike.items():
        count = max(1, STEP_ENTRIES // (batch * (inputs.shape[2] + outputs)))
        for together in (runs[first : first + count] for first in range(0, len(runs), count)):
            for (head, _), weights in zip(together, _fit_together(together, inputs), strict=True):
                fitted[head] += weights / head.lesson.kind.copies
    return list(fitted.values())


def _fit_together(runs: list[tuple[Head, int]], inputs: Tensor) -> np.ndarray:
    def stacked(values: list[Any], dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.from_numpy(np.array(values)).to(inputs.device, dtype)

    lessons = [head.lesson for head, _ in runs]
    outputs = [lesson.algorithm.outputs() for lesson in lessons]
    target, offset = (
        stacked([each.target for each in outputs], torch.long),
        stacked([o.offset for o in outputs]),
    )
    # Drawn input by input, so that the padding to the widest set changes nothing.
    shape = inputs.shape[2], offset.shape[1]
    start = stacked(
        [head.lesson.run.random("weights", copy).normal(0, START_SD, shape).T for head, copy in runs]
    )
    decay = stacked([lesson.run.weight_decay for lesson in lessons])[:, None, None].repeat(1, 1, shape[0])
    start[:, :, 0] = decay[:, :, 0] = 0  # the bias
    recipe = Recipe(stacked([lesson.run.head_lr for lesson in lessons])[:, None, None], decay, MOMENTUM, True)
    loss = CrossEntropy(target, offset)
    if _has_own_loss(lessons[0].kind):
        loss = OwnLoss(target, offset, [lesson.algorithm for lesson in lessons])
    source, stops = stacked([head.source for head, _ in runs], torch.long), runs[0][0].stops
    epochs = [_epochs(head.lesson, copy) for head, copy in runs]
    models = descend(inputs, source, start.contiguous(), epochs, loss, recipe, stops)
    return torch.stack([models[stop] for stop in stops], 1).cpu().numpy()


def _epochs(lesson: Lesson, copy: int) -> Iterator[np.ndarray]:
    return map(lesson.epoch, repeat(lesson.weights(copy)), repeat(lesson.run.random("order", copy)))


def _has_own_loss(kind: type[Algorithm]) -> bool:
    return kind.loss is not Algorithm.loss or kind.restarts is not Algorithm.restarts


class OwnLoss(CrossEntropy):
    """An algorithm's loss, which is written for one run, mapped over many and differentiated."""

    def __init__(self, target: Tensor, offset: Tensor, algorithms: list[Algorithm]) -> None:
        super().__init__(target, offset)
        self.algorithms = algorithms
        self.groups = group_tensors(algorithms[0], target.device)
        states = [algorithm.state() for algorithm in algorithms]
        self.state = {
            name: offset.new_tensor(np.array([state[name] for state in states])) for name in states[0]
        }

    def slopes(self, step: int, rows: Tensor, inputs: Tensor, logits: Tensor) -> Tensor:
        scheduled = [algorithm.schedule(step) for algorithm in self.algorithms]
        for name in scheduled[0]:
            self.state[name].copy_(torch.tensor([values[name] for values in scheduled]))
        logits.requires_grad_()
        losses = torch.vmap(self._loss)(logits.mT, self.target.gather(1, rows), rows, inputs, self.state)
        return torch.autograd.grad(losses.sum() * rows.shape[1], logits)[0]

    def restarts(self, step: int) -> list[int]:
        return [index for index, algorithm in enumerate(self.algorithms) if algorithm.restarts(step)]

    def _loss(self, logits: Tensor, target: Tensor, rows: Tensor, inputs: Tensor, state: Any) -> Tensor:
        algorithm = self.algorithms[0]
        groups = {name: values[rows] for name, values in self.groups.items()}
        features = inputs[:, 1:] if Need.FEATURES in algorithm.needs else None
        return algorithm.loss(Batch(logits, target, rows, **groups, features=features), state)


def group_tensors(algorithm: Algorithm, device: torch.device) -> dict[str, Tensor]:
    """Each row's attribute and environment, as far as the algorithm is shown them."""
    groups = {name: getattr(algorithm.examples, name) for name in ("attribute", "environment")}
    return {name: torch.from_numpy(index).to(device) for name, index in groups.items() if index is not None}
