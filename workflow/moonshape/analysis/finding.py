"""Is anyone behind, and how far? The finding, for the model that ID accuracy picks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from moonshape.analysis.groups import Grouping
from moonshape.analysis.intervals import Score, difference, with_luck
from moonshape.analysis.measures import Measure, by_metric
from moonshape.analysis.picks import HALVES, Chooser, Pick, ScoredRows
from moonshape.formats.predictions import MAJORITY, MINORITY

MAX_LISTED = 10  # differences in the summary


@dataclass(frozen=True)
class Comparison:
    """A group's score beside its reference's, overall or on one class."""

    attribute: str | None  # None: the minority as a whole against the majority
    group: str
    reference: str
    label: str | None
    score: Score
    reference_score: Score


def judge(comparisons: list[Comparison], threshold: float, chances: int = 1) -> dict[str, Any]:
    """The `finding`, and the clearest `differences`. `chances` counts models that could have been picked.

    A gap needs one interval beyond the threshold, and so allows for their number: the first comparison has
    half of the 5% that may err, and the others share the rest (weighted Bonferroni). No gap needs every
    interval within the threshold, which needs no allowance (Berger 1982).
    """
    others = len(comparisons) - 1
    listed: list[dict[str, Any]] = []
    for index, each in enumerate(comparisons):
        allowance = 2 * others if index else min(2, len(comparisons))
        found = difference(each.reference_score, each.score, allowance * chances)
        listed.append(
            {
                "attribute": each.attribute,
                "group": each.group,
                "reference": each.reference,
                "class": each.label,
                "score": each.score.value,
                "reference_score": each.reference_score.value,
                "difference": found,
                "clear": _least(found) > threshold,
            }
        )
    listed.sort(key=lambda each: -_least(each["difference"]))
    plain = (difference(each.reference_score, each.score, chances) for each in comparisons)
    if listed and listed[0]["clear"]:
        word = "gap"
    elif listed and all(max(-found["low"], found["high"]) <= threshold for found in plain):
        word = "no-gap"
    else:
        word = "unclear"
    return {"finding": word, "n_comparisons": len(comparisons), "differences": listed[:MAX_LISTED]}


def finding(chooser: Chooser, pick: Pick, threshold: float) -> dict[str, Any]:
    """The finding and the `gap` of a study that has predictions."""
    test = chooser.test
    majority, minority = (test.score(side, pick.model, pick.rows) for side in test.sides)
    assert majority and minority
    gap = difference(majority, minority)
    if chooser.kind == HALVES:
        gap = with_luck(gap, -100 * np.diff(test.redrawn(test.sides, pick, pick.rows), axis=0), (-100, 100))
    comparisons = [each for grouping in test.groupings for each in _comparisons(test, pick, grouping)]
    # With two subpopulations, the first of those already compares the two sides.
    if len(test.groupings[0].rows) > 2 and not any(side.is_tiny(test.unit) for side in test.sides):
        names = test.names
        comparisons.insert(0, Comparison(None, names[MINORITY], names[MAJORITY], None, minority, majority))
    return {"gap": gap, **judge(comparisons, threshold)}


def _comparisons(test: ScoredRows, pick: Pick, grouping: Grouping) -> Iterator[Comparison]:
    """Each group against the grouping's first, overall and on each class. Nothing tiny is compared."""
    label = test.zoo.label

    def scores(rows: np.ndarray) -> dict[str | None, Score]:
        measures: dict[str | None, Measure] = {None: by_metric(test.zoo, rows, test.metric)}
        for index in np.unique(label[rows]):
            measures[str(test.zoo.classes[index])] = Measure.of(rows[label[rows] == index])
        counted = {name: measure for name, measure in measures.items() if not measure.is_tiny(test.unit)}
        found = {name: test.score(measure, pick.model, pick.rows) for name, measure in counted.items()}
        return {name: score for name, score in found.items() if score}

    (reference, reference_rows), *others = grouping.rows.items()
    against = scores(reference_rows)
    for group, rows in others:
        for name, score in scores(rows).items():
            if name in against:
                yield Comparison(grouping.name, group, reference, name, score, against[name])


def _least(found: dict[str, float]) -> float:
    """How far an interval lies from zero. It is negative if the interval holds zero."""
    return max(found["low"], -found["high"])
