"""The probit scale, least-squares curves and binomial intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtr, ndtri

TAIL = 0.025  # beyond each end of a 95% interval
ROUNDING = 1e-20  # of a sum of squares: what is left of a column that others determine
ASSUMED_SIZE = 1000  # rows to clip by, where the size of the test set is not known


def probit(accuracy: ArrayLike, size: float | None) -> np.ndarray:
    """The probit of an accuracy on `size` rows, which is first moved half a row away from 0 and 1."""
    margin = 0.5 / (size or ASSUMED_SIZE)
    return ndtri(np.asarray(accuracy, float).clip(margin, 1 - margin))


def from_probit(value: ArrayLike) -> np.ndarray:
    return ndtr(np.asarray(value, float))


def clopper_pearson(
    accuracy: ArrayLike, size: ArrayLike, comparisons: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The exact 95% interval of an accuracy on `size` rows. Those of all `comparisons` hold at once."""
    size, tail = np.asarray(size, float), TAIL / comparisons
    hits = np.clip(np.asarray(accuracy, float), 0, 1) * size
    low = np.where(hits == 0, 0.0, betaincinv(hits, size - hits + 1, tail))
    high = np.where(hits == size, 1.0, betaincinv(hits + 1, size - hits, 1 - tail))
    return low, high


def slope(x: np.ndarray, y: np.ndarray) -> float:
    """The least-squares slope of y on x, or NaN if x does not vary."""
    if not len(x) or np.ptp(x) == 0:
        return np.nan
    centred = x - x.mean()
    return float(centred @ (y - y[0]) / (centred @ centred))


@dataclass(frozen=True)
class Fit:
    coefficients: np.ndarray  # the constant first

    def r2(self, x: np.ndarray, y: np.ndarray) -> float | None:
        """On these points. None if y does not vary."""
        return float(np.clip(1 - np.var(y - self(x)) / np.var(y), 0, 1)) if np.ptp(y) else None

    def __call__(self, x: ArrayLike) -> np.ndarray:
        x, value = np.asarray(x, float), self.coefficients[-1]
        for coefficient in self.coefficients[-2::-1]:
            value = value * x + coefficient
        return value


def line_fit(x: ArrayLike, y: ArrayLike) -> Fit | None:
    """Least squares of y on x, or None if the points do not determine it."""
    return line_and_parabola(np.asarray(x, float), np.asarray(y, float))[0]


def line_and_parabola(x: np.ndarray, y: np.ndarray) -> tuple[Fit | None, Fit | None]:
    """The same for both degrees. Orthogonal polynomials take a quarter of LAPACK's time for each redraw."""
    if len(x) < 2 or not np.isfinite((middle := x.sum() / len(x)) + (level := y.sum() / len(y))):
        return None, None
    linear, y = x - middle, y - level
    if (spread := linear @ linear) <= ROUNDING * (x @ x):
        return None, None
    rate, square = linear @ y / spread, linear * linear
    line, skew = np.array([level - rate * middle, rate, 0]), square @ linear / spread
    quadratic = square - skew * linear - spread / len(x)
    if (bent := quadratic @ quadratic) <= ROUNDING * (square @ square):
        return Fit(line[:2]), None
    in_x = np.array([middle * (middle + skew) - spread / len(x), -2 * middle - skew, 1])  # of `quadratic`
    return Fit(line[:2]), Fit(line + quadratic @ y / bent * in_x)
