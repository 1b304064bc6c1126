"""The finding and the choice of a study that has only two accuracies for each model.

There are no rows to hold out, so each interval allows for every model that luck could have made the pick.
"""

from typing import Any

import numpy as np
import pandas as pd

from moonshape.analysis.accuracy import SCORES, SIDES, algorithm_of, baseline, each_algorithm
from moonshape.analysis.finding import Comparison, judge
from moonshape.analysis.fits import clopper_pearson
from moonshape.analysis.intervals import Interval, Score, bounded, difference
from moonshape.analysis.measures import MIN_ROWS
from moonshape.formats.predictions import MAJORITY, MINORITY

SMALL_TEST = 100  # rows a side. Where the size is not known, a gap must be clear even on so few


def answers_from_table(
    table: pd.DataFrame, test_size: int | None, names: dict[str, str], threshold: float
) -> dict[str, Any]:
    """The summary's finding, `gap`, `id_pick`, `recommended`, `remedies` and `choice`."""
    scores = table.filter(SCORES).dropna(axis="columns").assign(worst=table[SIDES].min(axis="columns"))
    by = "id_accuracy" if "id_accuracy" in scores else "majority_accuracy"
    size = test_size or SMALL_TEST

    def best(column: str, among: np.ndarray) -> tuple[int, int]:
        """The best model, and the number of distinct models whose interval reaches its own."""
        model = int(np.lexsort((-scores[by], -scores[column], ~among))[0])
        low, high = clopper_pearson(scores[column], size)
        return model, len(scores[among & (high >= low[model])].drop_duplicates())

    def score(model: int, column: str) -> Score:
        return Score(float(scores[column].iloc[model]), size)

    def known(found: Interval) -> Interval:
        return found if test_size else found | {"low": None, "high": None}

    def gain(column: str, model: int, over: int, chances: int) -> Interval:
        if model == over:
            return known(bounded(0, 0, 0))
        return known(difference(score(model, column), score(over, column), chances))

    def described(model: int, chances: int) -> dict[str, Any]:
        columns = {"majority": SIDES[0], "minority": SIDES[1], "id": "id_accuracy", "worst_group": "worst"}
        each = {key: score(model, column) for key, column in columns.items() if column in scores}
        intervals = {
            key: known(bounded(one.value, *clopper_pearson(*one, chances))) for key, one in each.items()
        }
        side = MINORITY if each["minority"] <= each["majority"] else MAJORITY
        name = str(table["model"].iloc[model])
        return {"model": name, "all_rows": True, "id": None, **intervals, "worst_group_name": names[side]}

    def remedy(among: np.ndarray) -> dict[str, Any]:
        model, rivals = best("worst", among)
        return described(model, rivals) | {
            "algorithm": algorithm_of(table, model),
            "gain": gain("worst", model, usual, max(rivals, chances)),
            "id_cost": gain(by, usual, model, max(rivals, chances)),
        }

    usual, chances = best(by, baseline(table))
    majority, minority = (score(usual, side) for side in SIDES)
    comparison = Comparison(None, names[MINORITY], names[MAJORITY], None, minority, majority)
    found = judge([comparison] if size >= MIN_ROWS else [], threshold, chances)
    found |= {"gap": known(difference(majority, minority, chances)), "id_pick": described(usual, chances)}
    if size < MIN_ROWS:
        return found

    every = np.ones(len(table), bool)
    for_minority, rivals = best("minority_accuracy", every)
    picks = {by: usual, "minority_accuracy": for_minority}
    return found | {
        "recommended": remedy(every),
        "remedies": [remedy(among) for among in each_algorithm(table)],
        "choice": {
            "held_out": False,
            "picks": [
                {
                    "by": name,
                    "model": table["model"].iloc[model],
                    **scores.iloc[model].drop("worst").to_dict(),
                }
                for name, model in picks.items()
            ],
            "minority_cost": gain("minority_accuracy", for_minority, usual, max(rivals, chances)),
        },
    }
