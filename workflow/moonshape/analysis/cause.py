"""Why is the minority behind? The gap is split by what it loses under two changes to training.

Each change is made to the training rows and to the choice alike: an algorithm's model is picked by its
accuracy on the mixture that it was trained for, as a user who had such data would pick it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from moonshape.analysis.accuracy import PLAIN, trained_by
from moonshape.analysis.intervals import Score, difference, with_luck
from moonshape.analysis.measures import Measure, id_weights, in_distribution, labelled_rows
from moonshape.analysis.picks import Chooser, Pick, ScoredRows
from moonshape.formats.predictions import MAJORITY, MINORITY, Zoo

ALGORITHMS = (PLAIN, "decorrelate", "reweight")
HELD_LEVEL = ["architecture", "pretrained", "frozen"]  # the three models are of one kind


def cause(chooser: Chooser, usual: Pick, table: pd.DataFrame) -> dict[str, Any] | None:
    """`shortcut`, `rarity` and `remaining`, which add up to the gap.

    None without the three algorithms, or where a trained zoo's attribute only says who is the minority: that
    cannot be made independent of the label, so a shortcut would pass for rarity.
    """
    if not all(trained_by(table, name).any() for name in ALGORITHMS) or names_only_sides(chooser.test.zoo):
        return None
    test, shares = chooser.test, _training_shares(chooser.rows)
    by_label, by_attribute = shares.sum(axis="columns"), shares.sum()
    picks = [usual]
    for name, attribute_share in zip(ALGORITHMS[1:], [by_attribute, np.sign(by_attribute)], strict=True):
        mixture = _mixture(chooser.rows, by_label, attribute_share)
        picks.append(chooser.best(chooser.scores([mixture]), _of_the_same_kind(table, name, usual)))

    gaps = [test.paired(test.sides, pick.model, pick.rows).gap() for pick in picks]
    luck = [-100 * np.diff(test.redrawn(test.sides, pick, pick.rows), axis=0) for pick in picks]
    last, right = picks[2].rows, test.correct[:, picks[2].model]
    majority, minority = (Score.of(side.within(last), right, test.unit) for side in test.sides)
    parts = {
        "shortcut": with_luck(gaps[0].less(gaps[1]), luck[0] - luck[1]),
        "rarity": with_luck(gaps[1].less(gaps[2]), luck[1] - luck[2]),
        "remaining": with_luck(difference(majority, minority), luck[2]),
    }
    gap = 100 * float(gaps[0].values[0])
    rarest = str(by_attribute.idxmin())
    return parts | {
        "shortcut_share": parts["shortcut"]["estimate"] / gap if gap > 0 else None,
        "rarest": test.names.get(rarest, rarest) if test.zoo.majority == MAJORITY else rarest,
        "models": {
            name: str(test.zoo.model[pick.model]) for name, pick in zip(ALGORITHMS, picks, strict=True)
        },
    }


def names_only_sides(zoo: Zoo) -> bool:
    """Whether the training rows' attribute has the values "majority" and "minority"."""
    trained = [] if zoo.train_attribute is None else zoo.train_attribute.tolist()
    return {name.casefold() for name in trained} >= {MAJORITY, MINORITY}


def _training_shares(rows: ScoredRows) -> pd.DataFrame:
    """Labels x attributes. A tiny attribute is left out, unless all are."""
    attribute, weights = rows.zoo.attribute_or_subpopulation, id_weights(rows.zoo)
    cells = labelled_rows(rows.zoo, rows.zoo.label, attribute)
    shares = pd.Series({cell: weights[at].sum() for cell, at in cells.items()}).unstack(fill_value=0)
    groups = labelled_rows(rows.zoo, attribute).items()
    counted = [name for (name,), at in groups if not Measure.of(at).is_tiny(rows.unit)]
    return shares[counted] if counted else shares


def _mixture(rows: ScoredRows, by_label: pd.Series, by_attribute: pd.Series) -> Measure:
    """The score where label and attribute are independent, with these shares."""
    label, attribute = np.meshgrid(by_label.index, by_attribute.index.to_numpy(str), indexing="ij")
    zoo = replace(
        rows.zoo,
        attribute=rows.zoo.attribute_or_subpopulation,
        train_label=label.ravel(),
        train_attribute=attribute.ravel(),
        train_share=np.outer(by_label, by_attribute).ravel(),
    )
    return in_distribution(zoo, rows.metric)


def _of_the_same_kind(table: pd.DataFrame, algorithm: str, usual: Pick) -> np.ndarray:
    """For each draw of the choice: a mask of the algorithm's models of the same kind as the usual pick."""
    keys = [key for key in HELD_LEVEL if key in table]
    kind = table.groupby(keys, dropna=False).ngroup().to_numpy() if keys else np.zeros(len(table))
    own = trained_by(table, algorithm)
    same = own & (kind[[usual.model, usual.model, *usual.redrawn], None] == kind)
    return np.where(same.any(axis=1, keepdims=True), same, own)
