"""One model of all rows: each belongs to a subpopulation-class cell, and the target only mixes them anew.

    P(cell, on the target | row)  ~  exp(score(cell, row) + shift(cell))
    P(cell, labelled | row)       ~  exp(score(cell, row))

A labelled row shows its class, and perhaps its subpopulation. A target row shows only that it is one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize

from moonshape.estimate.components import Features
from moonshape.estimate.evidence import Unavailable

# The target's weight in the likelihood, beside 1 for the labelled rows. At full weight, a score that fits
# badly is bent to tell the two apart, at the cost of the classes.
TARGET_WEIGHT = 0.05
MAX_ROW_WEIGHT = 0.1  # of one row of a small target
SHIFT_VARIANCE, CELL_SHIFT_VARIANCE = (
    1.0,
    0.5,
)  # of the priors on a subpopulation's and a cell's shift
LATENT_SUBPOPULATIONS = 2  # where the labelled rows name fewer
TYPICAL_CURVATURE = 0.02  # of one row's loss in its score. It sets the optimiser's units, not the optimum
BLOCK_ENTRIES, MIN_BLOCK_ROWS = 2**15, 32  # an entry is one class of one row
MAX_STEPS = 1000
# In those units, a gradient of 1 is about one standard error from the optimum.
GRADIENT_SOUGHT, GRADIENT_ACCEPTED = 0.02, 0.5


@dataclass(frozen=True)
class Cells:
    probability: np.ndarray  # subpopulations x classes x rows: of each cell, were the row on the target
    importance: np.ndarray  # weights that make the labelled rows resemble the target; they sum to 1
    latent: bool  # the subpopulations were not given


def fit_cells(features: Features, label: np.ndarray, subpopulation: np.ndarray) -> Cells:
    """The first rows have these labels and subpopulations (-1: unknown); the rest are the target.

    Raises `Unavailable` if the optimiser stops short of an optimum.
    """
    likelihood = Likelihood(features, label, subpopulation)
    found = minimize(
        likelihood.loss,
        likelihood.start(),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": MAX_STEPS, "ftol": 0, "gtol": GRADIENT_SOUGHT},
    )
    if not np.abs(found.jac).max() <= GRADIENT_ACCEPTED:  # also if it is NaN
        raise Unavailable(f"its fit had not converged after {found.nit} steps")
    return likelihood.cells(found.x)


@dataclass(frozen=True)
class Block:
    """A few rows of one side. They fit the processor's cache, so that time stays in proportion to classes."""

    rows: slice
    of_class: np.ndarray  # components x (classes x rows)
    possible: np.ndarray | None  # subpopulations x classes x rows: a labelled row's cells; None on the target


class Likelihood:
    """The parameters are one vector, each in units of a rough standard error, so that few steps fit them."""

    def __init__(self, features: Features, label: np.ndarray, subpopulation: np.ndarray) -> None:
        components, classes, rows = features.of_class.shape
        self.size = len(label)
        self.latent = bool(subpopulation.max() < 1)
        groups = LATENT_SUBPOPULATIONS if self.latent else subpopulation.max() + 1
        self.of_row, self.shape = features.of_row, (groups, classes, rows)
        in_group = (subpopulation == np.arange(groups)[:, None]) | (subpopulation < 0) | self.latent
        possible = in_group[:, None] & (label == np.arange(classes)[:, None])
        step = max(MIN_BLOCK_ROWS, BLOCK_ENTRIES // classes)
        self.blocks = [
            Block(
                slice(start, stop),
                features.of_class[..., start:stop].reshape(components, -1),
                possible[..., start:stop] if start < self.size else None,
            )
            for start, stop in pairwise([*range(0, self.size, step), *range(self.size, rows, step), rows])
        ]
        self.target_weight = each = min(TARGET_WEIGHT * self.size / (rows - self.size), MAX_ROW_WEIGHT)
        self.target_odds = each * (rows - self.size) / self.size
        by_class = np.array([np.mean(component**2) for component in features.of_class])
        by_row = np.mean(self.of_row**2, axis=1)
        cells = groups * classes
        parts = [  # shape, the prior's variance, and the mean square of what the parameter multiplies
            ((1, components), 25, by_class),  # class features, shared by the subpopulations
            ((groups, components), 3, by_class / groups),  # each subpopulation's departure from that
            ((groups, len(self.of_row)), 1, by_row / groups),  # row features
            ((groups, 1), 10, 1 / groups),  # intercepts
            ((groups, classes), 1, 2 / cells),
            # Shifts: their priors weigh as little as a target row.
            ((groups, 1), SHIFT_VARIANCE / each, self.target_odds / groups),
            ((groups, classes), CELL_SHIFT_VARIANCE / each, 2 * self.target_odds / cells),
        ]
        self.shapes = [shape for shape, _, _ in parts]
        variance = np.concatenate([np.full(shape, variance) for shape, variance, _ in parts], axis=None)
        square = np.concatenate([np.full(shape, square) for shape, _, square in parts], axis=None)
        self.scale = (1 / variance + TYPICAL_CURVATURE * self.size * square) ** -0.5
        self.penalty = self.scale**2 / variance

    def start(self) -> np.ndarray:
        """Zeros, except that the last latent subpopulation starts rare, and common on the target."""
        values = np.zeros(len(self.scale))
        if self.latent:
            *_, intercept, _, shift, _ = self.unpack(values)
            intercept[:, 0], shift[:, 0] = np.linspace(1, -1, len(shift)), np.linspace(-1, 1, len(shift))
        return values / self.scale

    def unpack(self, values: np.ndarray) -> list[np.ndarray]:
        parts = np.split(values, np.cumsum([rows * columns for rows, columns in self.shapes[:-1]]))
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def odds(self, parameters: np.ndarray) -> Iterator[tuple[Block, np.ndarray, np.ndarray]]:
        """Each block's subpopulations x classes x rows, labelled and on the target, up to a factor a row."""
        shared, own, place, intercept, cell_intercept, shift, cell_shift = self.unpack(
            parameters * self.scale
        )
        slopes = (shared + own).astype(self.blocks[0].of_class.dtype)
        tilt = self.target_odds * np.exp((shift + cell_shift).clip(-100, 100))[..., None]
        for block in self.blocks:
            score = (slopes @ block.of_class).reshape(*cell_shift.shape, -1).astype(float)
            score += (intercept + cell_intercept)[..., None]
            score += (place @ self.of_row[:, block.rows])[:, None]
            score -= score.max(axis=(0, 1))
            source = np.exp(np.maximum(score, -300, out=score), out=score)
            yield block, source, source * tilt

    def loss(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log posterior and its gradient."""
        loss, gradient = self.penalty @ parameters**2 / 2, np.zeros(len(parameters))
        shared, own, place, intercept, cell_intercept, shift, cell_shift = self.unpack(gradient)
        for block, source, target in self.odds(parameters):
            on_target = block.possible is None
            weight = self.target_weight if on_target else 1
            both, seen = source + target, target if on_target else source * block.possible
            total, seen_total = both.sum(axis=(0, 1)), seen.sum(axis=(0, 1))
            loss += weight * np.log(total / seen_total).sum()

            by_score = both * (weight / total) - seen * (weight / seen_total)
            own += by_score.reshape(len(own), -1).astype(block.of_class.dtype) @ block.of_class.T
            place += by_score.sum(axis=1) @ self.of_row[:, block.rows].T
            cell_intercept += by_score.sum(axis=2)
            cell_shift += target @ (weight / total - on_target * weight / seen_total)
        shared[0] = own.sum(axis=0)
        intercept[:, 0], shift[:, 0] = cell_intercept.sum(axis=1), cell_shift.sum(axis=1)
        return loss, gradient * self.scale + self.penalty * parameters

    def cells(self, parameters: np.ndarray) -> Cells:
        """What the model says of each row, under these parameters."""
        probability, importance = np.empty(self.shape), np.empty(self.size)
        for block, source, target in self.odds(parameters):
            probability[..., block.rows] = target / target.sum(axis=(0, 1))
            if block.possible is not None:
                before, after = ((odds * block.possible).sum(axis=(0, 1)) for odds in (source, target))
                importance[block.rows] = after / before
        return Cells(probability, importance / importance.sum(), self.latent)
