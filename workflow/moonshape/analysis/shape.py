"""All that follows from each model's two accuracies: the trend, and the paper's curve."""

from typing import Any

import numpy as np
import pandas as pd

from moonshape.analysis.accuracy import SIDES
from moonshape.analysis.curve import Curve, Sizes, curve_summary
from moonshape.analysis.effects import key_effects
from moonshape.analysis.fits import line_fit, probit
from moonshape.analysis.resampling import Points, redraw_runs, same_runs
from moonshape.analysis.trend import departure, spread, trend
from moonshape.analysis.verdict import meaning, obstacle, too_few_rows, verdict
from moonshape.config.analysis_keys import Analysis
from moonshape.formats.predictions import MAJORITY, MINORITY


def shape(
    table: pd.DataFrame,
    run: np.ndarray,
    scores: np.ndarray,
    test: dict[str, dict[str, Any]],
    settings: Analysis,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """That part of the summary. `run` is from `independent_runs`, and `scores` from `redraw_rows`."""
    majority, minority = table[SIDES].to_numpy(float).T
    points = Points(majority, minority, np.arange(len(table)))
    sizes = test[MAJORITY]["rows"], test[MINORITY]["rows"]
    found: dict[str, Any] = dict.fromkeys(["slope", "stronger", "spread", "departure"])
    found |= {"trend": "unclear", "trend_reason": too_few_rows(test) if len(table) else "There is no model."}
    draws = [] if found["trend_reason"] else redraw_runs(run, scores, rng)
    if draws:
        found |= trend(points, draws, run, test[MAJORITY]["effective"])
        found["spread"] = spread(points, test[MINORITY]["effective"])

    curve, threshold = Curve.through(points, sizes), settings.bend_threshold
    reason = obstacle(points, table["run"].nunique(), len(set(run)), test)
    redrawn = [] if reason else _curves(draws, sizes)
    retested = [] if reason else _curves(same_runs(scores), sizes)
    found |= curve_summary(curve, redrawn, retested, run)
    if curve and found["bend"]["low"] is not None:
        found |= verdict(found["bend"], threshold)
        found["key_effects"] = key_effects(table.assign(run=run), curve, redrawn, threshold)
        found["departure"] = departure(curve, redrawn, run, threshold)
    else:
        reason = reason or "The models lie too close to 0% or 100% on the majority to fit a curve."
        found |= {"verdict": "inconclusive", "reason": reason, "key_effects": []}
    line = _line(probit(majority, sizes[0]), probit(minority, sizes[1]))
    return found | {
        "meaning": meaning(found["verdict"], found["curvature"]["estimate"], line, found["trend"]),
        "linear": _line(majority, minority),
        "probit": line,
        "bend_threshold": threshold,
        "test_size": test,
    }


def _curves(draws: list[Points], sizes: Sizes) -> list[Curve]:
    return [curve for draw in draws if (curve := Curve.through(draw, sizes))]


def _line(x: np.ndarray, y: np.ndarray) -> dict[str, float | None]:
    fit = line_fit(x, y)
    intercept, slope = fit.coefficients.tolist() if fit else (None, None)
    return {"r2": fit.r2(x, y) if fit else None, "slope": slope, "intercept": intercept}
