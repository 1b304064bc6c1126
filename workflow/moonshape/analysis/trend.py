"""Will better models close the gap? The minority against the majority, among the stronger models."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from moonshape.analysis.curve import Curve
from moonshape.analysis.fits import TAIL, clopper_pearson, from_probit, slope
from moonshape.analysis.intervals import Interval, bounded
from moonshape.analysis.resampling import Points
from moonshape.analysis.verdict import MIN_SPAN

MIN_MODELS = 5  # independent runs for a slope, and models for a spread
SLIGHT, FLAT = 0.1, 0.25  # a slope must exceed the first to rise or fall; a flat one stays within the second
EQUAL = 0.02  # models within this range of majority accuracy count as equally good
WIDE = 0.1  # a range of minority accuracy that is worth a notice
STRONGEST = 0.1  # the share of the models that may leave the line of the others


def stronger(majority: np.ndarray) -> np.ndarray:
    """A mask of the better half of the models, and of any others within `MIN_SPAN` of the best ones."""
    middle, high = np.percentile(majority, [50, 95])
    return majority >= min(middle, high - MIN_SPAN)


def trend(points: Points, redrawn: list[Points], run: np.ndarray, size: float | None) -> dict[str, Any]:
    """The `trend` and its `slope`, or why there is none. `size` is the majority's effective size."""
    strong = stronger(points.majority)
    x, y, runs = points.majority[strong], points.minority[strong], len(set(run[strong]))
    found = {"trend": "unclear", "stronger": {"n_models": len(x), "low": x.min(), "high": x.max()}}
    if runs < MIN_MODELS:
        return found | {
            "trend_reason": f"A trend needs {MIN_MODELS} runs among the stronger models, not {runs}."
        }
    if np.ptp(x) < max(EQUAL, _width(np.median(x), size)):
        return found | {"trend_reason": "The stronger models are all about equally good on the majority."}
    others = [slope(each.majority[strong[each.model]], each.minority[strong[each.model]]) for each in redrawn]
    rate = _around(slope(x, y), others, runs)
    if rate["low"] > 0 and rate["estimate"] > SLIGHT:
        found["trend"] = "rises"
    elif rate["high"] < 0 and rate["estimate"] < -SLIGHT:
        found["trend"] = "falls"
    elif max(-rate["low"], rate["high"]) <= FLAT:
        found["trend"] = "flat"
    return found | {"slope": rate}


def spread(points: Points, size: float | None) -> dict[str, Any] | None:
    """The stronger models of equal majority accuracy that differ most on the minority, if they differ widely.

    Their middle 80% must span `WIDE`, and more than one model's interval, also with the trend taken out.
    """
    strong = stronger(points.majority)
    x, y = points.majority[strong], points.minority[strong]
    band, found, widest = (x.max() - x) // EQUAL, None, 0.0
    for members in (band == each for each in np.unique(band)):
        if members.sum() < MIN_MODELS:
            continue
        level = y[members] - np.nan_to_num(slope(x, y)) * x[members]
        span = min(np.ptp(np.percentile(values, [10, 90])) for values in (level, y[members]))
        if span > max(WIDE, _width(np.median(y[members]), size), widest):
            widest = span
            found = {
                "majority_accuracy": float(np.median(x[members])),
                "n_models": int(members.sum()),
                "low": float(y[members].min()),
                "high": float(y[members].max()),
            }
    return found


def departure(curve: Curve, redrawn: list[Curve], run: np.ndarray, threshold: float) -> Interval | None:
    """How many points the strongest models lie above the others' probit line, if they clearly leave it."""
    top = curve.points.majority > np.quantile(curve.points.majority, 1 - STRONGEST)
    if (runs := len(set(run[top]))) < 3:
        return None

    def height(each: Curve) -> float:
        is_top = top[each.points.model]
        if is_top.all() or not is_top.any():
            return np.nan
        x, y = each.x[~is_top], each.y[~is_top]
        line = y.mean() + slope(x, y) * (each.x[is_top] - x.mean())
        return float(100 * np.mean(each.points.minority[is_top] - from_probit(line)))

    if not abs(estimate := height(curve)) > threshold:
        return None
    found = _around(estimate, [height(each) for each in redrawn], runs)
    return found if found["low"] > 0 or found["high"] < 0 else None


def _around(estimate: float, redrawn: list[float], runs: int) -> Interval:
    """Student's interval from the redraws' spread: with few runs, their percentiles would be too narrow."""
    margin = -stdtrit(runs - 2, TAIL) * np.nanstd(redrawn)
    return bounded(estimate, estimate - margin, estimate + margin)


def _width(accuracy: float, size: float | None) -> float:
    return float(np.ptp(clopper_pearson(accuracy, size))) if size else 0.0
