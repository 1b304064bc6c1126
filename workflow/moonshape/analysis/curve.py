"""The shape of minority against majority accuracy: curvature, bend and turning point."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from moonshape.analysis.fits import Fit, from_probit, line_and_parabola, probit, slope
from moonshape.analysis.resampling import Points, interval

Sizes = tuple[int | None, int | None]  # test rows of the majority and of the minority

MIN_RUNS_BESIDE = 3  # a turning point: fewer runs say nothing about a slope
MIN_FALL = 0.03  # of minority accuracy, from a peak to the strongest model


@dataclass(frozen=True)
class Curve:
    """The line and the parabola through a zoo's points, on probit axes."""

    points: Points
    x: np.ndarray
    y: np.ndarray
    line: Fit
    parabola: Fit

    @classmethod
    def through(cls, points: Points, sizes: Sizes) -> Self | None:
        x, y = probit(points.majority, sizes[0]), probit(points.minority, sizes[1])
        line, parabola = line_and_parabola(x, y)
        return cls(points, x, y, line, parabola) if line and parabola else None

    @property
    def curvature(self) -> float:
        return float(self.parabola.coefficients[2])

    @cached_property
    def fitted(self) -> np.ndarray:
        """Each model's minority accuracy by the parabola."""
        return from_probit(self.parabola(self.x))

    @property
    def bend(self) -> float:
        """The root mean square gap between parabola and line, in accuracy points."""
        gap = self.fitted - from_probit(self.line(self.x))
        return float(100 * np.sqrt(gap @ gap / len(gap)))

    @property
    def residual(self) -> np.ndarray:
        """How far each model's minority accuracy lies above the parabola."""
        return self.points.minority - self.fitted

    def slope_between(self, low: float, high: float) -> float:
        """The slope of a line through the points between these probits alone; NaN if there is none."""
        between = (self.x > low) & (self.x < high)
        return slope(self.x[between], self.y[between])


def curve_summary(
    curve: Curve | None, redrawn: list[Curve], retested: list[Curve], run: np.ndarray
) -> dict[str, Any]:
    """The curve's part of `summary.json`. Without redraws there are no intervals and no turning point.

    `redrawn` has other runs and other test rows; `retested` has the same runs on other rows.
    """
    curvatures = bends = turn = None
    if curve and redrawn and retested:
        curvatures = _unbiased(lambda each: each.curvature, curve, redrawn, retested)
        bends = abs(_unbiased(lambda each: np.copysign(each.bend, each.curvature), curve, redrawn, retested))
        turn = _turn(curve, redrawn, run)
    is_peak = curve is not None and curve.curvature <= 0
    return {
        "quadratic": {
            "coefficients": curve.parabola.coefficients.tolist() if curve else None,
            "r2": curve.parabola.r2(curve.x, curve.y) if curve else None,
        },
        "curvature": interval(curve.curvature if curve else None, curvatures),
        "bend": interval(curve.bend if curve else None, bends),
        "turning_point": turn["majority_accuracy"] if turn and turn["confidence"] >= 0.95 else None,
        "dip": None if is_peak else turn,
        "peak": turn if is_peak else None,
    }


def _unbiased(
    statistic: Callable[[Curve], float], curve: Curve, redrawn: list[Curve], retested: list[Curve]
) -> np.ndarray:
    """Noise in the majority accuracies flattens a fit: once in the study, and once more in each redraw."""
    flattening = statistic(curve) - np.mean([statistic(other) for other in retested])
    return np.array([statistic(other) for other in redrawn]) + 2 * flattening


def _turn(curve: Curve, redrawn: list[Curve], run: np.ndarray) -> dict[str, float] | None:
    """Where the minority turns, if it does so among the models, and how often redraws bear it out.

    Those left of a dip must fall. Those left of a peak must rise, and those to its right fall.
    The parabola's own slope is no evidence: it also dips through points that stay flat and then rise.
    """
    vertex = _peak(curve) if curve.curvature <= 0 else -curve.parabola.coefficients[1] / (2 * curve.curvature)
    if vertex is None:
        return None
    left, right = (len(set(run[side])) for side in (curve.x < vertex, curve.x > vertex))
    if left < MIN_RUNS_BESIDE or right < (1 if curve.curvature > 0 else MIN_RUNS_BESIDE):
        return None
    before = np.array([other.slope_between(-np.inf, vertex) for other in redrawn])
    turns = before < 0
    if curve.curvature <= 0:
        turns = (before > 0) & (np.array([other.slope_between(vertex, np.inf) for other in redrawn]) < 0)
    return {"majority_accuracy": float(from_probit(vertex)), "confidence": float(turns.mean())}


def _peak(curve: Curve) -> float | None:
    """Where two joined lines fit best, if the second falls. A parabola misplaces a lopsided peak."""

    def fitted(corner: float) -> np.ndarray:
        columns = np.column_stack([np.ones(len(curve.x)), curve.x, np.abs(curve.x - corner)])
        return columns @ np.linalg.lstsq(columns, curve.y)[0]

    corners = np.quantile(curve.x, np.linspace(0.05, 0.95, 91))
    corner = float(min(corners, key=lambda each: np.sum((fitted(each) - curve.y) ** 2)))
    heights = from_probit(fitted(corner))
    return corner if heights.max() - heights[curve.x.argmax()] > MIN_FALL else None
