"""Which model each criterion would pick, and what picking by ID accuracy costs the minority."""

from typing import Any

import numpy as np
import pandas as pd

from moonshape.analysis.accuracy import SCORES, SIDES
from moonshape.analysis.measures import Measure, cell_measures
from moonshape.analysis.resampling import halves, interval, row_counts, units
from moonshape.analysis.verdict import MIN_UNITS
from moonshape.formats.predictions import Zoo


def pareto_front(table: pd.DataFrame) -> list[str]:
    """The models that no other beats on one side and matches on the other, by falling majority accuracy."""
    ranked = table.dropna(subset=SIDES).sort_values(SIDES, ascending=False, kind="stable")
    best_before = ranked["minority_accuracy"].cummax().shift(fill_value=-1)
    on_front = ranked["minority_accuracy"] > best_before
    with_twins = on_front.groupby([ranked[side] for side in SIDES]).transform("any")
    return ranked["model"][with_twins.astype(bool)].tolist()


def choice_on_halves(
    zoo: Zoo, correct: np.ndarray, measures: dict[str, Measure], rng: np.random.Generator
) -> dict[str, Any] | None:
    """Pick on half of the labelled rows and score on the other half. None if a half lacks a side."""
    first = halves(zoo, rng)
    counts = np.array([first, ~first], np.float32)
    scores = {name: measures[name].rescore(correct, counts) for name in SCORES if name in measures}
    if cells := cell_measures(zoo):
        each = [cell.rescore(correct, counts) for cell in cells.values()]
        scores["worst_group_accuracy"] = np.fmin.reduce(each)
    choosing, scoring = (
        pd.DataFrame({"model": zoo.model} | {name: both[half] for name, both in scores.items()})
        for half in (0, 1)
    )
    if choosing.empty or any(half[SIDES].isna().any(axis=None) for half in (choosing, scoring)):
        return None
    picks = _picks(choosing)
    minority, costs = measures["minority_accuracy"], None
    if len(np.unique(units(zoo)[minority.rows])) >= MIN_UNITS:
        pair = correct[:, list(picks.values())[:2]]
        redrawn = [minority.rescore(pair, counts * ~first) for counts in row_counts(zoo, rng)]
        costs = 100 * np.diff(np.concatenate(redrawn)).ravel()
    return _report(picks, scoring, costs, held_out=True)


def choice_on_table(table: pd.DataFrame) -> dict[str, Any] | None:
    """Without rows, models are picked and scored on the same figures."""
    return None if table.empty else _report(_picks(table), table, None, held_out=False)


def _picks(scores: pd.DataFrame) -> dict[str, int]:
    """The best model by each criterion. The usual criterion comes first, and breaks the others' ties."""
    known = scores.dropna(axis="columns")
    usual = "id_accuracy" if "id_accuracy" in known else "majority_accuracy"
    criteria = [name for name in (usual, "minority_accuracy", "worst_group_accuracy") if name in known]
    return {name: int(np.lexsort((-known[usual], -known[name]))[0]) for name in criteria}


def _report(
    picks: dict[str, int], scores: pd.DataFrame, costs: np.ndarray | None, held_out: bool
) -> dict[str, Any]:
    known = scores.filter(["model", *SCORES]).dropna(axis="columns")
    rows = known.iloc[list(picks.values())].to_dict("records")
    cost = 100 * (rows[1]["minority_accuracy"] - rows[0]["minority_accuracy"])
    return {
        "held_out": held_out,
        "picks": [{"by": name, **row} for name, row in zip(picks, rows, strict=True)],
        "minority_cost": interval(cost, costs),
    }
