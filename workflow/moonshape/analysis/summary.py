"""`summary.json`: the fits, the verdict and the model choice."""

from typing import Any

import numpy as np
import pandas as pd

from moonshape.analysis.accuracy import SIDES
from moonshape.analysis.agreement import cross_run_pairs
from moonshape.analysis.choice import choice_on_halves, choice_on_table, pareto_front
from moonshape.analysis.curve import Curve, Sizes, shape
from moonshape.analysis.effects import key_effects
from moonshape.analysis.fits import polynomial_fit, probit
from moonshape.analysis.measures import (
    Measure,
    choose_metric,
    correct_rows,
    id_weights,
    main_measures,
    subpopulation_rows,
)
from moonshape.analysis.resampling import (
    Points,
    redraw_accuracies,
    redraw_rows,
    redraw_runs,
    same_runs,
    units,
)
from moonshape.analysis.verdict import meaning, obstacle, verdict
from moonshape.config.analysis_keys import Analysis
from moonshape.formats.predictions import MAJORITY, MINORITY, Zoo

SEED = 0


def summarise_zoo(
    name: str, zoo: Zoo, table: pd.DataFrame, agreement: dict[str, np.ndarray], settings: Analysis
) -> dict[str, Any]:
    row_rng, run_rng, choice_rng = np.random.default_rng(SEED).spawn(3)
    metric = choose_metric(zoo, settings.metric)
    measures, correct = main_measures(zoo, metric), correct_rows(zoo)
    sides = [measures[side] for side in SIDES]
    scores = redraw_rows(zoo, correct, sides, row_rng)
    test = {
        MAJORITY: _test_size(zoo, sides[0], scores[0]),
        MINORITY: _test_size(zoo, sides[1], scores[1]),
    }
    pairs = cross_run_pairs(zoo.run)
    means = {key: float(matrix[pairs].mean(dtype=float)) for key, matrix in agreement.items() if pairs.any()}
    return _summary(name, table, scores, test, settings, run_rng) | {
        "source": "predictions",
        "metric": metric,
        "subpopulations": {key: len(rows) for key, rows in subpopulation_rows(zoo).items()},
        "majority": zoo.majority,
        "runs_known": zoo.runs_known,
        "hard_labels": zoo.hard,
        "diverged": zoo.diverged.tolist(),
        "partial": zoo.unfinished > 0,
        "n_unfinished": zoo.unfinished,
        "agreement": {"pairs": int(pairs.sum()), "mean": means or None},
        "constant_guess": _constant_guess(zoo, sides),
        "choice": choice_on_halves(zoo, correct, measures, choice_rng),
    }


def summarise_accuracies(
    name: str, table: pd.DataFrame, test_size: int | None, runs_known: bool, settings: Analysis
) -> dict[str, Any]:
    row_rng, run_rng = np.random.default_rng(SEED).spawn(2)
    scores = redraw_accuracies(table[SIDES].to_numpy(float).T, test_size, row_rng)
    test = {side: dict.fromkeys(["rows", "units", "effective"], test_size) for side in (MAJORITY, MINORITY)}
    return _summary(name, table, scores, test, settings, run_rng) | {
        "source": "accuracies",
        "metric": settings.metric or "accuracy",
        "subpopulations": dict.fromkeys(test, test_size),
        "majority": MAJORITY,
        "runs_known": runs_known,
        "hard_labels": None,
        "diverged": [],
        "partial": False,
        "n_unfinished": 0,
        "agreement": None,
        "constant_guess": None,
        "choice": choice_on_table(table),
    }


def _summary(
    name: str,
    table: pd.DataFrame,
    scores: np.ndarray,
    test: dict[str, dict[str, Any]],
    settings: Analysis,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """What follows from the two accuracies, and from `scores`: the same on redrawn test sets."""
    majority, minority = table[SIDES].to_numpy(float).T
    points, runs = Points(majority, minority, np.arange(len(table))), int(table["run"].nunique())
    sizes = test[MAJORITY]["rows"], test[MINORITY]["rows"]
    curve, threshold = Curve.through(points, sizes), settings.bend_threshold
    reason = obstacle(points, runs, test)
    redrawn = [] if reason else _curves(redraw_runs(table["run"], scores, rng), sizes)
    retested = [] if reason else _curves(same_runs(scores), sizes)
    found = shape(curve, redrawn, retested, table["run"].to_numpy())
    if curve and found["bend"]["low"] is not None:
        decision, effects = verdict(found["bend"], threshold), key_effects(table, curve, redrawn, threshold)
    else:
        reason = reason or "The models lie too close to 0% or 100% on the majority to fit a curve."
        decision, effects = {"verdict": "inconclusive", "reason": reason}, []
    line = _line(probit(majority, sizes[0]), probit(minority, sizes[1]))
    return {
        "study": name,
        "title": settings.title or name,
        **decision,
        "meaning": meaning(decision["verdict"], found["curvature"]["estimate"], line),
        "n_models": len(table),
        "n_runs": runs,
        "linear": _line(majority, minority),
        "probit": line,
        **found,
        "bend_threshold": threshold,
        "test_size": test,
        "key_effects": effects,
        "pareto_front": pareto_front(table),
    }


def _curves(draws: list[Points], sizes: Sizes) -> list[Curve]:
    return [curve for draw in draws if (curve := Curve.through(draw, sizes))]


def _line(x: np.ndarray, y: np.ndarray) -> dict[str, float | None]:
    fit = polynomial_fit(x, y)
    intercept, slope = fit.coefficients.tolist() if fit else (None, None)
    return {"r2": fit.r2 if fit else None, "slope": slope, "intercept": intercept}


def _test_size(zoo: Zoo, side: Measure, redrawn: np.ndarray) -> dict[str, Any]:
    """A side's rows, its independent units, and the number of independent rows that is as precise."""
    rows, independent, effective = len(side.rows), len(np.unique(units(zoo)[side.rows])), side.effective_size
    if independent < rows:  # match the binomial variance to that between redraws of the clusters
        mean, variance = redrawn.mean(axis=0), redrawn.var(axis=0).sum()
        matched = (
            np.sum(mean * (1 - mean)) / variance if independent > 1 and variance > 1e-10 else independent
        )
        effective = min(effective, float(matched))
    return {"rows": rows, "units": independent, "effective": round(effective, 2)}


def _constant_guess(zoo: Zoo, sides: list[Measure]) -> dict[str, Any] | None:
    """The scores of always answering the commonest training label."""
    if not all(side.groups for side in sides):
        return None
    labelled = zoo.label >= 0
    label = np.bincount(zoo.label[labelled], id_weights(zoo)[labelled]).round(12).argmax()
    correct = (zoo.label == label)[:, None]
    scores = {name: float(side.score(correct)[0]) for name, side in zip(SIDES, sides, strict=True)}
    return {"label": str(zoo.classes[label]), **scores}
