"""A study's hidden groups: each row's place in them, and what a person needs to name them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from moonshape.formats.rows import Rows
from moonshape.formats.splits import TEST, TRAIN
from moonshape.formats.table_rows import TableRows
from moonshape.hidden.search import MAX_ROWS, USUAL_SHARE, Search, Trial, mean_and_error, searched_rows

Components = Callable[[np.ndarray], np.ndarray]  # from rows' positions to their principal components

TYPICAL = 8  # rows that are shown of a group, and of its rest
RANKED_ROWS = 100_000  # that decide which cells are searched
NORMAL_95 = 1.96


@dataclass(frozen=True)
class HiddenGroups:
    score: np.ndarray  # each row's; the lowest of all where it was not searched
    member: np.ndarray  # a mask of the rows in a confirmed group
    groups: list[dict[str, Any]]  # as in found.json
    searched: int  # cells

    def record(self) -> dict[str, Any]:
        return {"confirmed": bool(self.groups), "searched": self.searched, "groups": self.groups}


def hidden_groups(rows: Rows, components: Components) -> HiddenGroups:
    """Look within each cell; with no attribute, that is within each label. Only training rows decide."""
    cell_of = pd.MultiIndex.from_arrays([rows.label, rows.attribute]).factorize()[0]
    score, member = np.zeros(len(rows.ids)), np.zeros(len(rows.ids), bool)
    first = np.arange(min(rows.n_train, RANKED_ROWS))
    x, unit = components(first), pd.factorize(rows.units(first))[0]

    def search_among(at: np.ndarray) -> tuple[Search | None, np.ndarray]:
        for most in (RANKED_ROWS, MAX_ROWS):  # a cell may be too small among the fewer rows
            at = at[:most]
            at = at[searched_rows(x[at], _from_zero(rows.label[at]), _from_zero(cell_of[at]), unit[at])]
            if not len(at):
                return None, at
        return Search(x[at], _from_zero(rows.label[at]), _from_zero(cell_of[at]), unit[at]), at

    search, at = search_among(first)
    if not search:
        return HiddenGroups(score, member, [], 0)
    scored = np.flatnonzero(np.isin(cell_of, cell_of[at]))
    if search.borne_out and not search.confirmed:  # wrong labels may hide a real group: look without them
        kept = scored[~search.mislabelled(components(scored), _from_zero(rows.label[scored]))]
        if (second := search_among(np.intersect1d(at, kept)))[0] and second[0].confirmed:
            search, at = second[0], second[1]
            scored = kept[np.isin(cell_of[kept], cell_of[at])]

    trial, cells = search.confirmed, np.unique(cell_of[at])
    found = (
        {each: _held_out(search, trial, each) for each in np.flatnonzero(trial.lag).tolist()} if trial else {}
    )
    if rows.attribute[0]:  # beside the user's groups, only one that is worse than them all is news
        worst = min(search.is_right[search.cell == each].mean() for each in range(len(cells)))
        found = {each: scores for each, scores in found.items() if scores["group"]["high"] < worst}
        if not found:  # so no row is listed, and none needs a score
            return HiddenGroups(score, member, [], len(cells))
    cell = np.searchsorted(cells, cell_of[scored])
    own = search.planes(trial.share if trial else USUAL_SHARE).score(components(scored), cell)
    for each in set(range(len(cells))).difference(found) if found else []:
        own[cell == each] -= own[cell == each].max()  # they rank below every member of a group
    score[:], score[scored], member[scored] = own.min(), own, (own > 0) & bool(found)
    groups = [
        _described(rows, scored[cell == each], member, score) | {"held_out": scores}
        for each, scores in sorted(found.items(), key=lambda item: item[1]["group"]["estimate"])
    ]
    return HiddenGroups(score, member, groups, len(cells))


def _held_out(search: Search, trial: Trial, cell: int) -> dict[str, dict[str, float]]:
    """A plain head's accuracy on the group and on the rest, on rows that neither was fitted to."""
    found = {}
    for name, side in (("group", trial.score > 0), ("rest", trial.score <= 0)):
        rows = side & (search.cell == cell)
        mean, error = mean_and_error(search.is_right[rows], search.unit[rows])
        low, high = np.clip([mean - NORMAL_95 * error, mean + NORMAL_95 * error], 0, 1).tolist()
        found[name] = {"estimate": mean, "low": low, "high": high}
    return found


def _described(rows: Rows, cell: np.ndarray, member: np.ndarray, score: np.ndarray) -> dict[str, Any]:
    """`cell` has the positions of the cell's rows."""
    label, within = rows.classes[rows.label[cell[0]]], str(rows.attribute[cell[0]]) or None
    train = cell[cell < rows.n_train]
    described: dict[str, Any] = {
        "name": "/".join(filter(None, [label, within, "hidden" if within else "minority"])),
        "label": label,
        "within": within,
        "rows": {split: int(np.sum(member[cell] & (rows.split[cell] == split))) for split in (TRAIN, TEST)},
        "share": float(member[train].mean()),
        "sets_apart": [],
    }
    ranked = train[np.argsort(-score[train], kind="stable")]
    own, rest = ranked[member[ranked]], ranked[~member[ranked]]
    # Evenly through the clearer half of each side: the extremes are odd, and the border is mixed.
    for key, side in (("typical", own[: len(own) // 2 + 1]), ("others", rest[len(rest) // 2 :])):
        spaced = np.unique(((np.arange(TYPICAL) + 0.5) / TYPICAL * len(side)).astype(int))
        described[key] = rows.ids[side[spaced]].astype(str).tolist() if len(side) else []
    if isinstance(rows, TableRows):
        from moonshape.hidden.contrasts import sets_apart  # it imports scikit-learn

        compared = train[:MAX_ROWS]
        described["sets_apart"] = sets_apart(rows.inputs.iloc[compared], rows.kinds, member[compared])
    return described


def _from_zero(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]
