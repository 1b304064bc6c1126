"""The paper's Appendix D: a zoo of logistic regressions on Gaussian core and spurious features."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product, repeat

import numpy as np
import torch

from moonshape.config.simulation_keys import Gaussians, Simulation
from moonshape.formats.predictions import MAJORITY, MINORITY, Zoo
from moonshape.heads.descent import CrossEntropy, Recipe, descend

CLASSES = np.array(["y=-1", "y=+1"])
ATTRIBUTES = np.array(["a=-1", "a=+1"])
# The four cells, as indices into the two lists above. The first two are the majority.
CELL_LABEL = np.array([0, 1, 0, 1])
CELL_ATTRIBUTE = np.array([0, 1, 1, 0])
CELL_SUBPOPULATION = np.where(CELL_LABEL == CELL_ATTRIBUTE, MAJORITY, MINORITY)

RUNS_AT_ONCE = 32  # bounds the memory of a step


@dataclass(frozen=True)
class Points:
    features: np.ndarray  # rows x (core, spurious, and a constant 1 for the bias)
    cell: np.ndarray

    @property
    def label(self) -> np.ndarray:
        return CELL_LABEL[self.cell]


def draw(gaussians: Gaussians, majority: int, minority: int, rng: np.random.Generator) -> Points:
    """So many points of each subpopulation, half of them with each label."""
    cell = np.concatenate([np.arange(majority) % 2, 2 + np.arange(minority) % 2])

    def around(index: np.ndarray, variance: float, dimensions: int) -> np.ndarray:
        return rng.normal(2 * index - 1, np.sqrt(variance), (dimensions, len(cell))).T

    core = around(CELL_LABEL[cell], gaussians.var_core, gaussians.d_core)
    spurious = around(CELL_ATTRIBUTE[cell], gaussians.var_spu, gaussians.d_spu)
    return Points(np.column_stack([core, spurious, np.ones(len(cell))]).astype(np.float32, order="C"), cell)


def logistic_regressions(
    points: Points, lrs: list[float], batch_size: int, rngs: list[np.random.Generator], epochs: list[int]
) -> np.ndarray:
    """Plain minibatch SGD, a run for each rate and stream. Returns weights: `epochs` x runs x features.

    A head has a logit for each class. Their difference is the one logit of a logistic regression, and
    moves as that does at twice the head's rate.
    """
    rows, width = points.features.shape
    steps, bound = rows // batch_size, 1 / np.sqrt(width - 1)  # the incomplete last batch is dropped
    start = torch.from_numpy(np.array([rng.uniform(-bound, bound, width) for rng in rngs], np.float32))
    orders = [
        (rng.permutation(rows)[: steps * batch_size].reshape(steps, -1) for rng in repeat(rng))
        for rng in rngs
    ]
    models = descend(
        torch.from_numpy(points.features)[None],
        torch.zeros(len(lrs), dtype=torch.long),
        torch.stack([-start, start], 1) / 2,
        list(orders),
        CrossEntropy(torch.from_numpy(points.label).expand(len(lrs), -1), torch.zeros(len(lrs), 2)),
        Recipe(torch.tensor(lrs)[:, None, None] / 2),
        [steps * epoch for epoch in epochs],
    )
    return np.array([models[steps * epoch].diff(dim=1)[:, 0].numpy() for epoch in epochs])


def simulate(study: Simulation) -> Zoo:
    """Draw the points, train the grid on them, and score it."""
    gaussians = study.simulation
    majority = round(gaussians.p_maj * gaussians.n)
    train_rng, test_rng = np.random.default_rng(gaussians.seed).spawn(2)
    train = draw(gaussians, majority, gaussians.n - majority, train_rng)
    test = draw(gaussians, gaussians.n_test, gaussians.n_test, test_rng)

    models = dict(sorted(_models(train, study)))
    score = np.array(list(models.values())) @ test.features.T / 2
    lr, batch_size, seed, epochs = map(np.array, zip(*models, strict=True))
    run = [f"lr{lr}-bs{batch_size}-seed{seed}" for lr, batch_size, seed, _ in models]
    return Zoo(
        logits=np.stack([-score, score], axis=-1),
        label=test.label,
        subpopulation=CELL_SUBPOPULATION[test.cell],
        attribute=ATTRIBUTES[CELL_ATTRIBUTE[test.cell]],
        model=np.array([f"{name}-ep{duration}" for name, duration in zip(run, epochs, strict=True)]),
        run=np.array(run),
        classes=CLASSES,
        train_share=np.bincount(train.cell, minlength=4) / gaussians.n,
        train_subpopulation=CELL_SUBPOPULATION,
        train_label=CELL_LABEL,
        train_attribute=ATTRIBUTES[CELL_ATTRIBUTE],
        train_size=gaussians.n,
        settings={"lr": lr, "batch_size": batch_size, "seed": seed, "epochs": epochs},
    )


def _models(train: Points, study: Simulation) -> Iterator[tuple[tuple[float, int, int, int], np.ndarray]]:
    """Each model's lr, batch size, seed and epochs, with its weights."""
    grid = study.grid
    siblings = list(product(grid.lr, grid.seed))
    for batch_size, first in product(grid.batch_size, range(0, len(siblings), RUNS_AT_ONCE)):
        runs = siblings[first : first + RUNS_AT_ONCE]
        # A stream for each run: runs that shared one would agree more, and depend on the rest of the grid.
        rngs = [np.random.default_rng([seed, batch_size, *lr.as_integer_ratio()]) for lr, seed in runs]
        fitted = logistic_regressions(train, [lr for lr, _ in runs], batch_size, rngs, grid.epochs)
        for epoch, weights in zip(grid.epochs, fitted, strict=True):
            yield from (
                ((lr, batch_size, seed, epoch), w) for (lr, seed), w in zip(runs, weights, strict=True)
            )
