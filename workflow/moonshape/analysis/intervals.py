"""Intervals of given models' scores and of their differences, from the test rows alone.

A score is a weighted mean over rows, so its error is a sum over independent units. The variance of that sum
is the cluster-robust one (Liang and Zeger 1986), and needs no resampling.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtrit

from moonshape.analysis.fits import TAIL, clopper_pearson
from moonshape.analysis.measures import Measure

Interval = dict[str, Any]  # `estimate`, `low` and `high`

CONTENDER = 3  # standard errors within which a group could be the worst one


def bounded(estimate: ArrayLike, low: ArrayLike, high: ArrayLike, scale: float = 1) -> Interval:
    """An interval as `summary.json` holds it. A `scale` of 100 gives points."""
    values = scale * np.array([estimate, low, high], float)
    return dict(zip(("estimate", "low", "high"), values.round(10).tolist(), strict=True))


class Score(NamedTuple):
    """An accuracy, and the number of independent rows that would be as precise."""

    value: float
    size: float

    @classmethod
    def of(cls, measure: Measure, correct: np.ndarray, unit: np.ndarray) -> Self:
        """From whether one model is right on each row. The size is Korn and Graubard's (1998)."""
        value, errors = _errors(measure, correct)
        by_unit = np.bincount(np.unique(unit[measure.rows], return_inverse=True)[1], errors)
        count, variance, size = len(by_unit), float(by_unit @ by_unit), measure.effective_size
        if count == len(errors):
            return cls(value, min(size, value * (1 - value) / variance) if variance > 1e-20 else size)
        if count == 1 or variance < 1e-20:
            return cls(value, min(size, count))
        matched = value * (1 - value) / variance * (count - 1) / count
        return cls(value, float(min(size, matched) * (ndtri(TAIL) / stdtrit(count - 1, TAIL)) ** 2))

    def interval(self) -> Interval:
        return bounded(self.value, *clopper_pearson(*self))


def difference(first: Score, second: Score, comparisons: int = 1) -> Interval:
    """One score less another on other rows, in points, from each one's interval (Newcombe 1998)."""
    values = np.array([first.value, second.value])
    low, high = clopper_pearson(values, [first.size, second.size], comparisons)
    below, above, gap = values - low, high - values, first.value - second.value
    return bounded(gap, gap - np.hypot(below[0], above[1]), gap + np.hypot(above[0], below[1]), 100)


def lowest(scores: Sequence[Score]) -> Interval:
    """The lowest of several scores. Its upper end allows for each group that could be the lowest."""
    values, sizes = np.array(scores).T
    low, high = clopper_pearson(values, sizes)
    contenders = int(np.sum(low <= high.min()))
    return bounded(values.min(), low.min(), clopper_pearson(values, sizes, contenders)[1].min())


@dataclass(frozen=True)
class Paired:
    """One model's scores with each unit's part in their errors, to compare with a model on the same rows."""

    values: np.ndarray
    errors: csr_array  # scores x units
    sizes: np.ndarray  # Kish's
    units: int  # of the score that has the fewest

    @classmethod
    def of(cls, measures: Sequence[Measure], correct: np.ndarray, unit: np.ndarray) -> Self:
        values, errors = zip(*(_errors(measure, correct) for measure in measures), strict=True)
        score = np.repeat(np.arange(len(measures)), [len(each) for each in errors])
        at = np.concatenate([unit[measure.rows] for measure in measures])
        by_unit = csr_array((np.concatenate(errors), (score, at)), (len(measures), unit.max() + 1))
        sizes = np.array([measure.effective_size for measure in measures])
        return cls(np.array(values), by_unit, sizes, int(np.diff(by_unit.indptr).min()))

    def gap(self) -> "Paired":
        """The first of two scores less the second."""
        signs = csr_array([[1.0, -1.0]])
        return Paired(signs @ self.values, signs @ self.errors, self.sizes.min(keepdims=True), self.units)

    @property
    def variances(self) -> np.ndarray:
        """With one unseen error added, since a few rows can all agree by luck (Bonett and Price 2012)."""
        return self.errors.power(2).sum(axis=1) + self.sizes**-2

    def contenders(self) -> np.ndarray:
        """The scores that could be the lowest."""
        margin = CONTENDER * np.sqrt(self.variances)
        return np.flatnonzero(self.values - margin <= np.min(self.values + margin))

    def less(self, other: "Paired") -> Interval:
        """This model's lowest score less the other's lowest, in points.

        That is min over g of max over h of (own g - other h). At the true g, one lower bound for each h must
        hold at once; at the true h, one upper bound for each g. Bonferroni's rule gives both.
        """
        own, others = self.contenders(), other.contenders()
        covariance = (self.errors[own] @ other.errors[others].T).toarray()
        variance = self.variances[own, None] + other.variances[others] - 2 * covariance
        count = max(min(self.units, other.units), 2)
        error = np.sqrt(variance * count / (count - 1))
        gaps = self.values[own, None] - other.values[others]
        low = gaps + stdtrit(count - 1, TAIL / len(others)) * error
        high = gaps - stdtrit(count - 1, TAIL / len(own)) * error
        return bounded(
            self.values.min() - other.values.min(), low.max(axis=1).min(), high.min(axis=0).max(), 100
        )


def with_luck(
    found: Interval, others: np.ndarray, limits: tuple[float, float] = (-np.inf, np.inf)
) -> Interval:
    """Widen an interval by what the figure is for `others`: the models that redrawn rows would have chosen.

    The choosing and the scoring rows are independent, so the two margins add in squares.
    """
    estimate = found["estimate"]
    low, high = np.quantile(others, [TAIL, 1 - TAIL])
    below = np.hypot(estimate - found["low"], max(estimate - low, 0))
    above = np.hypot(found["high"] - estimate, max(high - estimate, 0))
    return bounded(estimate, *np.clip([estimate - below, estimate + above], *limits))


def _errors(measure: Measure, correct: np.ndarray) -> tuple[float, np.ndarray]:
    """A score, and each row's part in its error."""
    weights, right = measure.weights, correct[measure.rows]
    value = round(float(weights @ right), 12)
    return value, weights * (right - value)
