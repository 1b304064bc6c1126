"""One model of all rows: each belongs to a subpopulation-class cell, and the target only mixes them anew.

    P(cell, on the target | row)  ~  exp(score(cell, row) + shift(cell))
    P(cell, labelled | row)       ~  exp(score(cell, row))

A labelled row shows its class, and perhaps its subpopulation. A target row shows only that it is one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from moonshape.estimate.components import Features

# The target's weight in the likelihood, beside 1 for the labelled rows. At full weight, a score that fits
# badly is bent to tell the two apart, at the cost of the classes.
TARGET_WEIGHT = 0.05
MAX_ROW_WEIGHT = 0.1  # of one row of a small target
LATENT_SUBPOPULATIONS = 2  # where the labelled rows name fewer


@dataclass(frozen=True)
class Cells:
    probability: np.ndarray  # subpopulations x classes x rows: of each cell, were the row on the target
    mixture: np.ndarray  # each subpopulation's share of the target
    importance: np.ndarray  # weights that make the labelled rows resemble the target; they sum to 1
    latent: bool  # the subpopulations were not given


def fit_cells(features: Features, label: np.ndarray, subpopulation: np.ndarray) -> Cells:
    """The first rows have these labels and subpopulations (-1: unknown); the rest are the target."""
    likelihood = Likelihood(features, label, subpopulation)
    found = minimize(
        likelihood.loss,
        likelihood.start(),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 300, "ftol": 1e-7},
    )
    source, target = likelihood.odds(found.x)
    importance = likelihood.of_labels(target).sum(axis=(0, 1)) / likelihood.of_labels(source).sum(axis=(0, 1))
    probability = target / target.sum(axis=(0, 1))
    mixture = probability[..., len(label) :].sum(axis=1).mean(axis=1)
    return Cells(probability, mixture, importance / importance.sum(), likelihood.latent)


class Likelihood:
    """The parameters are one vector, each in units of its Gaussian prior's standard deviation."""

    def __init__(self, features: Features, label: np.ndarray, subpopulation: np.ndarray) -> None:
        components, classes, rows = features.of_class.shape
        self.size = len(label)
        self.latent = bool(subpopulation.max() < 1)
        groups = LATENT_SUBPOPULATIONS if self.latent else subpopulation.max() + 1
        self.of_class, self.of_row = features.of_class.reshape(components, -1), features.of_row
        in_group = (subpopulation == np.arange(groups)[:, None]) | (subpopulation < 0) | self.latent
        self.possible = in_group[:, None] & (label == np.arange(classes)[:, None])
        each = min(TARGET_WEIGHT * self.size / (rows - self.size), MAX_ROW_WEIGHT)
        self.target_odds = each * (rows - self.size) / self.size
        self.weight = np.where(np.arange(rows) < self.size, 1, each)
        priors = [  # shape and variance
            ((1, components), 25),  # class features, shared by the subpopulations
            ((groups, components), 3),  # each subpopulation's departure from that
            ((groups, len(self.of_row)), 1),  # row features
            ((groups, 1), 10),  # intercepts
            ((groups, classes), 1),
            ((groups, 1), 0.5 / each),  # shifts: their priors weigh as little as a target row
            ((groups, classes), 0.25 / each),
        ]
        self.shapes = [shape for shape, _ in priors]
        self.scale = np.concatenate([np.full(shape, variance**0.5).ravel() for shape, variance in priors])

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

    def odds(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Subpopulations x classes x rows, as a labelled and as a target row, up to a factor a row."""
        shared, own, place, intercept, cell_intercept, shift, cell_shift = self.unpack(
            parameters * self.scale
        )
        score = ((shared + own) @ self.of_class).reshape(*cell_shift.shape, -1)
        score += (place @ self.of_row)[:, None] + (intercept + cell_intercept)[..., None]
        source = np.exp(np.maximum(score - score.max(axis=(0, 1)), -300))
        return source, source * self.target_odds * np.exp((shift + cell_shift).clip(-100, 100))[..., None]

    def of_labels(self, odds: np.ndarray) -> np.ndarray:
        """On the labelled rows, the odds of the cells that each can be in."""
        return odds[..., : self.size] * self.possible

    def loss(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log posterior and its gradient."""
        source, target = self.odds(parameters)
        both = source + target
        seen = np.concatenate([self.of_labels(source), target[..., self.size :]], axis=2)
        total, seen_total = both.sum(axis=(0, 1)), seen.sum(axis=(0, 1))
        loss = np.log(total / seen_total) @ self.weight + parameters @ parameters / 2

        seen *= self.weight / seen_total
        by_score = both * (self.weight / total) - seen
        by_shift = target @ (self.weight / total) - seen[..., self.size :].sum(axis=2)
        by_own, by_cell = by_score.reshape(len(both), -1) @ self.of_class.T, by_score.sum(axis=2)
        parts = [by_own.sum(axis=0), by_own, by_score.sum(axis=1) @ self.of_row.T]
        parts += [by_cell.sum(axis=1), by_cell, by_shift.sum(axis=1), by_shift]
        return loss, np.concatenate(parts, axis=None) * self.scale + parameters
