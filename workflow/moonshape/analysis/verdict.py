"""Curved, straight or inconclusive."""

from typing import Any

import numpy as np

from moonshape.analysis.fits import clopper_pearson
from moonshape.analysis.measures import MIN_ROWS, MIN_UNITS
from moonshape.analysis.resampling import Points

MIN_RUNS = 8
MIN_SPAN = 0.05  # of majority accuracy, between the 5th and the 95th percentile of the models
MIN_VALUES = 5  # of majority accuracy: a parabola has three parameters
WEAK_R2 = 0.3  # below this, a line is no guide to the minority


def too_few_rows(test: dict[str, dict[str, Any]]) -> str | None:
    """Why the test rows cannot carry a fit, if they cannot."""
    for side, size in test.items():
        if size["rows"] == 0:
            return f"No labelled test row belongs to the {side}."
    for side, size in test.items():
        if size["rows"] is None:
            continue
        if size["rows"] < MIN_ROWS:
            return f"Too few test rows in the {side}: {size['rows']}, where a fit needs {MIN_ROWS}."
        if size["units"] < MIN_UNITS:
            return f"Too few test clusters in the {side}: {size['units']}, where a fit needs {MIN_UNITS}."
        if size["effective"] < MIN_UNITS:
            return (
                f"Too few test rows of a rare class, or too few clusters, in the {side}: its score is as "
                f"precise as {size['effective']:.1f} independent rows, where a fit needs {MIN_UNITS}."
            )
    return None


def obstacle(points: Points, runs: int, distinct_runs: int, test: dict[str, dict[str, Any]]) -> str | None:
    """Why these points cannot show a shape, if they cannot."""
    if reason := too_few_rows(test):
        return reason
    if runs < MIN_RUNS:
        return f"Too few runs: {runs}, where a verdict needs {MIN_RUNS}. Add learning rates or architectures."
    low, middle, high = np.percentile(points.majority, [5, 50, 95])
    size = test["majority"]["effective"]
    needed = max(MIN_SPAN, float(np.ptp(clopper_pearson(middle, size))) if size else 0)
    if high - low < needed:
        remedy = "Add weaker and stronger models" + (", or more test rows." if needed > MIN_SPAN else ".")
        return (
            f"Too narrow a range: nine in ten models lie within {100 * (high - low):.1f} points of majority "
            f"accuracy, where a verdict needs {100 * needed:.1f}. {remedy}"
        )
    if (values := len(np.unique(points.majority))) < MIN_VALUES:
        return f"Majority accuracy takes only {values} values, where a verdict needs {MIN_VALUES}."
    if distinct_runs < MIN_RUNS:
        return f"Too few runs that differ: {distinct_runs}, where a verdict needs {MIN_RUNS}."
    return None


def verdict(bend: dict[str, Any], threshold: float) -> dict[str, str]:
    """Where the bend's interval lies against the threshold."""
    if bend["low"] > threshold:
        word, relation = "curved", "lies above the threshold of {:g} points."
    elif bend["high"] < threshold:
        word, relation = "straight", "lies below the threshold of {:g} points."
    else:
        word = "inconclusive"
        relation = "includes the threshold of {:g} points. More runs or test rows would narrow it."
    reason = "The bend is {estimate:.1f} points, and its 95% interval, {low:.1f} to {high:.1f}, ".format(
        **bend
    )
    return {"verdict": word, "reason": reason + relation.format(threshold)}


def meaning(word: str, curvature: float, line: dict[str, Any], trend: str) -> str:
    """The verdict in plain words. `line` is the fit on probit axes."""
    if word == "inconclusive":
        return "These models and test rows do not show whether the minority follows the majority on one line."
    if word == "curved" and trend == "falls":
        return (
            "The minority does not follow the majority on one line, and among the stronger models it falls."
        )
    if word == "curved":
        return (
            "The minority does not follow the majority on one line: a gain on the majority does more for it "
            f"among the {'stronger' if curvature > 0 else 'weaker'} models. Check the minority before you "
            "choose a model. A spurious correlation can cause such a curve, but a curve does not prove one."
        )
    if (line["r2"] or 0) < WEAK_R2:
        return "The trend does not bend, but a model's score on the majority says little about the minority."
    trend = "better on the minority too" if line["slope"] > 0 else "worse on the minority"
    return f"The trend is close to a line: models that do better on the majority tend to do {trend}."
