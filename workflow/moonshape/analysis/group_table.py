"""`groups.csv`: each model of note, on each group and each class within it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from moonshape.analysis.fits import TAIL, clopper_pearson
from moonshape.analysis.groups import SUBPOPULATION
from moonshape.analysis.measures import MIN_ROWS, Measure, by_metric
from moonshape.analysis.picks import Pick, ScoredRows
from moonshape.formats.predictions import MAJORITY, MINORITY

COLUMNS = ["model", "role", "attribute", "group", "class", "rows", "recall", "low", "high", "tiny"]
RATES = ("false_positive_rate", "false_negative_rate")  # the errors on the first class, and on the second


def group_table(test: ScoredRows, picks: dict[str, Pick]) -> pd.DataFrame:
    """A row for each pick, group and class, on the rows that did not choose it. No class stands for all."""
    records = [
        {"model": str(test.zoo.model[pick.model]), "role": role, "attribute": division.name, "group": group}
        | record
        for role, pick in picks.items()
        for division in test.groupings
        for group, rows in division.rows.items()
        for record in _records(test, pick, rows)
    ]
    table = pd.DataFrame(records)
    return table.reindex(columns=[*COLUMNS, *table.columns.difference(COLUMNS, sort=False)])


def group_table_from_summary(summary: dict[str, Any]) -> pd.DataFrame:
    """The same columns for a study of accuracies alone."""
    size = summary["test_size"][MAJORITY]["rows"]
    tiny = size is not None and size < MIN_ROWS
    records = [
        [pick["model"], role, SUBPOPULATION, summary["names"][side], None, size, *pick[side].values(), tiny]
        for role in ("id_pick", "recommended")
        if (pick := summary[role])
        for side in (MAJORITY, MINORITY)
    ]
    return pd.DataFrame(records, columns=COLUMNS)


def auc(margin: np.ndarray, positive: np.ndarray, unit: np.ndarray) -> tuple[float, float, float]:
    """The area under the ROC curve, with DeLong's (1988) interval on the logit scale, by units."""
    errors = np.empty(len(margin))
    for own, sign in ((~positive, -1), (positive, 1)):
        others = np.sort(sign * margin[~own])
        beaten = sum(np.searchsorted(others, sign * margin[own], side) for side in ("left", "right"))
        placed = beaten / (2 * len(others))
        area = float(np.mean(placed))
        errors[own] = (placed - area) / own.sum()
    by_unit = np.bincount(np.unique(unit, return_inverse=True)[1], errors)
    if not 0 < area < 1 or len(by_unit) < 2:  # no spread to go by: as many trials as the rarer class has rows
        low, high = clopper_pearson(area, min(positive.sum(), (~positive).sum(), len(by_unit)))
        return area, float(low), float(high)
    width = -stdtrit(len(by_unit) - 1, TAIL) * np.sqrt(by_unit @ by_unit) / (area * (1 - area))
    return area, float(expit(logit(area) - width)), float(expit(logit(area) + width))


def _records(test: ScoredRows, pick: Pick, rows: np.ndarray) -> Iterator[dict[str, Any]]:
    zoo, label = test.zoo, test.zoo.label[rows]

    def record(measure: Measure) -> dict[str, Any]:
        found = {"rows": int(pick.rows[measure.rows].sum()), "tiny": measure.is_tiny(test.unit)}
        score = test.score(measure, pick.model, pick.rows)
        values = score.interval().values() if score else 3 * [np.nan]
        return found | dict(zip(("recall", "low", "high"), values, strict=True))

    classes = {index: record(Measure.of(rows[label == index])) for index in np.unique(label)}
    binary: dict[str, float] = {}
    if len(zoo.classes) == 2:
        for index, rate in enumerate(RATES):
            right = classes.get(index, dict.fromkeys(COLUMNS, np.nan))
            binary |= {
                rate: 1 - right["recall"],
                f"{rate}_low": 1 - right["high"],
                f"{rate}_high": 1 - right["low"],
            }
        scored = rows[pick.rows[rows]]
        area = (np.nan,) * 3
        if not zoo.hard and len(set(zoo.label[scored])) == 2:
            margin = np.diff(zoo.logits[pick.model, scored].astype(float)).ravel()
            area = auc(margin, zoo.label[scored] == 1, test.unit[scored])
        binary |= dict(zip(("auc", "auc_low", "auc_high"), area, strict=True))
    yield {"class": None} | record(by_metric(zoo, rows, test.metric)) | binary
    for index, found in classes.items():
        yield {"class": str(zoo.classes[index])} | found | binary
