"""The data of the interactive scatter, which `templates/scatter.js` draws."""

from typing import Any

import numpy as np
import pandas as pd

from moonshape.analysis.accuracy import PLAIN, SIDES, grid_keys
from moonshape.analysis.fits import Fit, clopper_pearson, from_probit, probit
from moonshape.analysis.levels import level_names
from moonshape.analysis.phrases import side
from moonshape.analysis.results import Results
from moonshape.formats.predictions import MAJORITY, MINORITY
from moonshape.pages.render import NEWER_KEYS, percent

MAX_NUMBERS, MAX_NAMES = (
    12,
    40,
)  # in the legend. More numbers are cut into ranges, and rare names share an entry
NOT_SET = "not set"


def scatter_data(results: Results) -> dict[str, Any] | None:
    """None if there is no point to draw."""
    table, summary = results.accuracy, NEWER_KEYS | results.summary
    if table[SIDES].dropna().empty:
        return None
    sizes = [summary["test_size"][which] for which in (MAJORITY, MINORITY)]
    rows = [size["rows"] for size in sizes]

    def on_both_scales(*sides: Any) -> dict[str, list]:
        probits = [probit(each, size) for each, size in zip(sides, rows, strict=True)]
        return {"linear": _rounded(sides), "probit": _rounded(probits)}

    row_of = {model: row for row, model in enumerate(table["model"])}
    guess, turn = summary["constant_guess"], summary["turning_point"]
    points = [table[column].to_numpy(float) for column in SIDES]
    keys = sorted(grid_keys(table), key=lambda key: key != "algorithm")  # remedies show first
    return {
        "metric": summary["metric"].replace("_", " "),
        "names": [side(summary, which).removeprefix("the ") for which in (MAJORITY, MINORITY)],
        "models": list(row_of),
        "points": on_both_scales(*points),
        "scores": [_scores(each, size["effective"]) for each, size in zip(points, sizes, strict=True)],
        "settings": [_setting(table[key]) for key in keys],
        "curves": [{"name": name, **on_both_scales(x, y)} for name, x, y in _curves(results)],
        "front": [row_of[model] for model in summary["pareto_front"]],
        "picks": {name: row_of[model] for name, model in _picks(summary).items()},
        "guess": guess
        and {"label": guess["label"], **on_both_scales(*([guess[column]] for column in SIDES))},
        "turn": turn and {"linear": turn, "probit": float(probit(turn, rows[0]))},
        # The script reads ticks for any zoom off this table of the normal distribution.
        "normal": from_probit(np.linspace(-5, 5, 1001)).round(12).tolist(),
    }


def _picks(summary: dict[str, Any]) -> dict[str, str]:
    """An earlier release named its picks only under `choice`."""
    picks = summary["choice"]["picks"] if summary["choice"] else [None]
    found = {"usual pick": summary["id_pick"] or picks[0], "recommended": summary["recommended"] or picks[-1]}
    return {name: pick["model"] for name, pick in found.items() if pick}


def _scores(values: np.ndarray, size: float | None) -> list[str]:
    """As text, so that each is rounded once."""
    if not size:
        return [percent(value) for value in values]
    ranges = zip(values, *clopper_pearson(values, size), strict=True)
    return [f"{percent(value)} ({percent(low)} to {percent(high)})" for value, low, high in ranges]


def _curves(results: Results) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """The summary's fits across the range of their models, under the names that the figures use."""
    summary = results.summary
    size = summary["test_size"][MAJORITY]["rows"]
    along = probit(results.accuracy["majority_accuracy"][results.baseline], size)
    along = np.linspace(along.min(), along.max(), 80)
    x, curves = from_probit(along), []
    if (line := summary["linear"])["slope"] is not None:
        y = line["intercept"] + line["slope"] * x
        curves.append(("linear fit", x[(y > 0) & (y < 1)], y[(y > 0) & (y < 1)]))
    if (line := summary["probit"])["slope"] is not None:
        curves.append(("probit line", x, from_probit(line["intercept"] + line["slope"] * along)))
    if coefficients := summary["quadratic"]["coefficients"]:
        curves.append(("fitted curve", x, from_probit(Fit(np.array(coefficients), None)(along))))
    return curves


def _setting(values: pd.Series) -> dict[str, Any]:
    """A grid key: each model's `exact` value, and its entry in the `legend`."""
    numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    legend = level_names(values, MAX_NUMBERS if numeric else MAX_NAMES)
    if values.name == "algorithm":  # plain training keeps the first colour, as in the figures
        legend = legend.cat.reorder_categories(sorted(legend.cat.categories, key=lambda name: name != PLAIN))
    return {
        "key": values.name,
        "ordered": numeric and values.name != "seed",
        "exact": _coded(level_names(values)),
        "legend": _coded(legend),
    }


def _coded(level: pd.Series) -> dict[str, list]:
    names, code = list(level.cat.categories), level.cat.codes.to_numpy(int)
    return {
        "names": names + [NOT_SET] * bool(level.hasnans),
        "of": np.where(code < 0, len(names), code).tolist(),
    }


def _rounded(values: Any) -> list:
    return np.round(values, 5).tolist()
