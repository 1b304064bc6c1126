"""A share of the target under the fitted cells, such as the rows that a model gets right, and its interval.

With h a row's chance of counting toward the share, the estimate is the target's mean of h. Its errors are:

fit      that of h itself: the labelled rows' residuals, weighted toward the target, and no less than
         h itself expects of so many rows.
luck     the target's own labels vary about h: sum of h (1 - h), over n^2.
mixture  a change in a cell's shift moves the estimate by g, the mean covariance within a row between being in
         that cell and counting. The shifts are known as well as the cells' probabilities q vary over rows:
         their precision is cov(q) / (1/n + 1/n_labelled), plus the prior's. By the delta method they add
         g' precision^-1 g. So a mix that the models cannot see adds all of the prior's doubt.
bias     the residuals' weighted sum, which is zero if the fit is right.
hidden   a shift that no named cell explains may change the log-odds of counting, by an amount that no
         unlabelled row shows. A change of 1 moves the estimate by the mean of h (1 - h).

The first three grow by the design effect of the labelled rows' clusters, as their residuals show it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit
from sklearn.utils.extmath import randomized_svd

from moonshape.analysis.measures import kish
from moonshape.estimate.evidence import Evidence
from moonshape.estimate.mixture import CELL_SHIFT_VARIANCE, SHIFT_VARIANCE, Cells

# A fit's own residuals are too small, and all zero if it separates the classes. This many errors are added.
UNSEEN_ERRORS = 4
PRIOR_WIDENING = 2  # of the shifts' standard deviations, since a rare cell may grow tenfold
DIRECTIONS = 200  # of the shifts, at most. Any others count as unseen
# Subpopulations are fitted less well than classes: this much doubt about their log-odds remains in any case.
SUBPOPULATION_LOG_ODDS = 0.5


@dataclass(frozen=True)
class TargetShares:
    evidence: Evidence
    cells: Cells
    hidden_log_odds: float  # the standard deviation of the hidden change

    def right(self, predicted: np.ndarray) -> tuple[float, float]:
        """A model's accuracy on the target, from its class for each row; and the margin at 95%."""
        _, classes, rows = self.cells.probability.shape
        joint = self.cells.probability[:, predicted, np.arange(rows)]
        target = self.evidence.target
        by_cell = np.array([np.bincount(predicted[target], group[target], classes) for group in joint])
        chance = joint.sum(axis=0)
        residual = (predicted[self.evidence.labelled] == self.evidence.label) - chance[self.evidence.labelled]
        return self._with_margin(chance[target], by_cell, residual, self.hidden_log_odds)

    def within(self, subpopulation: int) -> tuple[float, float]:
        """A named subpopulation's share of the target, and the margin at 95%."""
        own, given = self.cells.probability[subpopulation], self.evidence.subpopulation
        by_cell = np.zeros(self.cells.probability.shape[:2])
        by_cell[subpopulation] = own[:, self.evidence.target].sum(axis=1)
        chance = own.sum(axis=0)
        residual = ((given == subpopulation) - chance[self.evidence.labelled]) * (given >= 0)
        hidden = max(self.hidden_log_odds, SUBPOPULATION_LOG_ODDS)
        return self._with_margin(chance[self.evidence.target], by_cell, residual, hidden)

    def _with_margin(
        self, chance: np.ndarray, by_cell: np.ndarray, residual: np.ndarray, hidden: float
    ) -> tuple[float, float]:
        """From h on the target, its sum within each cell, and the labelled rows' outcomes less their h."""
        size, doubt = len(chance), np.mean(chance * (1 - chance))
        residual = self.cells.importance * residual
        squares, unseen = residual @ residual, UNSEEN_ERRORS / self._labelled_size**2
        fit = max(squares, doubt / self._labelled_size) + unseen
        slopes = _in_prior_units(by_cell - self.cells.probability[..., self.evidence.target] @ chance) / size
        mixture = slopes @ slopes - np.sum((self._seen @ slopes) ** 2)
        by_unit = np.bincount(self.evidence.unit, residual)
        clustering = max(1 + (by_unit @ by_unit - squares) / (squares + unseen), 1)
        systematic = residual.sum() ** 2 + (hidden * doubt) ** 2
        variance = (fit + doubt / size + mixture) * clustering + systematic
        return min(chance.mean(), 1.0), self._quantile * np.sqrt(variance)

    @cached_property
    def _seen(self) -> np.ndarray:
        """The directions in which the rows show the shifts. A squared length is the doubt removed."""
        q = _in_prior_units(self.cells.probability[..., self.evidence.target])
        q -= q.mean(axis=1, keepdims=True)
        axes, spread, _ = randomized_svd(q, min(DIRECTIONS, *q.shape), n_iter=1, random_state=0)
        information = spread**2 / (1 + self.evidence.target_size / self._labelled_size)
        return (axes * np.sqrt(information / (1 + information))).T

    @cached_property
    def _labelled_size(self) -> float:
        return kish(self.cells.importance)

    @cached_property
    def _quantile(self) -> float:
        units = kish(np.bincount(self.evidence.unit, self.cells.importance))
        return float(stdtrit(max(units - 1, 1), 0.975))


def _in_prior_units(by_cell: np.ndarray) -> np.ndarray:
    """From subpopulations x classes (x rows), an entry for each subpopulation's shift and for each cell's."""
    cells = by_cell.reshape(-1, *by_cell.shape[2:])
    return PRIOR_WIDENING * np.concatenate(
        [SHIFT_VARIANCE**0.5 * by_cell.sum(axis=1), CELL_SHIFT_VARIANCE**0.5 * cells]
    )
