"""The data of the interactive scatter, which `templates/scatter.js` draws."""

from typing import Any

import numpy as np
import pandas as pd

from moonshape.analysis.accuracy import SIDES, grid_keys
from moonshape.analysis.fits import Fit, clopper_pearson, from_probit, probit
from moonshape.analysis.results import Results
from moonshape.formats.predictions import MAJORITY, MINORITY

TICKS = [0.001, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999]


def scatter_data(results: Results) -> dict[str, Any] | None:
    """None if there is no point to draw."""
    table, summary = results.accuracy, results.summary
    if table[SIDES].dropna().empty:
        return None
    sizes = [summary["test_size"][side] for side in (MAJORITY, MINORITY)]
    rows = [size["rows"] for size in sizes]

    def on_both_scales(*sides: Any) -> dict[str, list]:
        probits = [probit(side, size) for side, size in zip(sides, rows, strict=True)]
        return {"linear": _rounded(sides), "probit": _rounded(probits)}

    row_of = {model: row for row, model in enumerate(table["model"])}
    guess, choice, turn = summary["constant_guess"], summary["choice"], summary["turning_point"]
    points = [table[side].to_numpy(float) for side in SIDES]
    return {
        "metric": summary["metric"].replace("_", " "),
        "models": list(row_of),
        "points": on_both_scales(*points),
        "intervals": [
            _rounded(clopper_pearson(side, size["effective"])) if size["effective"] else None
            for side, size in zip(points, sizes, strict=True)
        ],
        "settings": [_setting(table[key]) for key in grid_keys(table)],
        "curves": [
            {"name": name, **on_both_scales(from_probit(x), from_probit(y))}
            for name, x, y in _curves(results)
        ],
        "front": [row_of[model] for model in summary["pareto_front"]],
        "picks": [[pick["by"], row_of[pick["model"]]] for pick in choice["picks"]] if choice else [],
        "guess": guess and {"label": guess["label"], **on_both_scales(*([guess[side]] for side in SIDES))},
        "turn": turn and {"linear": turn, "probit": float(probit(turn, rows[0]))},
        "ticks": {"linear": TICKS, "probit": _rounded(probit(TICKS, None))},
    }


def _curves(results: Results) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """The summary's two fits on probit axes, across the models' range."""
    summary = results.summary
    x = probit(results.accuracy["majority_accuracy"], summary["test_size"][MAJORITY]["rows"])
    x = np.linspace(x.min(), x.max(), 80)
    line = summary["probit"]
    fits = {
        "probit line": None if line["slope"] is None else [line["intercept"], line["slope"]],
        "probit parabola": summary["quadratic"]["coefficients"],
    }
    return [(name, x, Fit(np.array(fit), None)(x)) for name, fit in fits.items() if fit]


def _setting(values: pd.Series) -> dict[str, Any]:
    """A grid key as its sorted levels, and each model's index among them."""
    numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    code, levels = pd.factorize(values if numeric else values.map(str, na_action="ignore"), sort=True)
    names = [f"{level:g}" if isinstance(level, float) else str(level) for level in levels]
    return {
        "key": values.name,
        "ordered": numeric,
        "levels": [*names, "not set"] if (code < 0).any() else names,
        "level": np.where(code < 0, len(names), code).tolist(),
    }


def _rounded(values: Any) -> list:
    return np.round(values, 5).tolist()
