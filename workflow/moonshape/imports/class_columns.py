"""Finding the columns that together hold one model's score for each class, such as `p_cat` and `p_dog`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from moonshape.imports.classes import are_whole, in_order
from moonshape.imports.logits import are_probabilities, outside_unit
from moonshape.tables.cell_values import as_numbers

BOUNDARY = re.compile(r"[-_.:=/ (\[]+|(?<=[^\W\d_])(?=\d+$)")


def class_columns(
    table: pd.DataFrame, label: pd.Series, classes: Collection[str], one_model: bool
) -> dict[str, dict[str, str]]:
    """For each model's part of the headers: the header of each class, by the class's name or number.

    With two classes, `net_0` and `net_1` may also be two models, unless the table is of `one_model`.
    """
    by_case = {name.casefold(): name for name in classes} | {name: name for name in classes}
    by_stem: dict[str, dict[str, str]] = defaultdict(dict)
    for title in table:
        for stem, part in splits(title):
            by_stem[stem][by_case.get(part, by_case.get(part.casefold(), part))] = title
    codes = pd.factorize(label.mask(label == ""))[0]
    groups, doubtful, opposed = {}, [], 0.0
    for stem, members in by_stem.items():
        if not (found := _scores(table, stem, members, classes)):
            continue
        values = np.stack(list(found.values()), axis=1)
        complete = values[np.isfinite(values).all(axis=1)]
        is_sure = len(complete) > 0 and are_probabilities(complete)
        if not is_sure and (complete == complete.round()).all():  # several models' predicted labels
            continue
        if not (is_sure or one_model or len(classes) > 2):
            if len(found) > 2 and are_whole(found):
                continue
            doubtful.append(stem)  # two classes' logits lean opposite ways, and two models' the same way
            opposed -= np.prod([leaning(column, codes) for column in values.T[:2]])
        groups[stem] = {name: members[name] for name in in_order(found).tolist()}
    return {stem: group for stem, group in groups.items() if opposed > 0 or stem not in doubtful}


def splits(title: str) -> Iterator[tuple[str, str]]:
    """Each way to read a header as a stem and a class, with the class last or first."""
    yield "", title
    for match in BOUNDARY.finditer(title):
        start, end = title[: match.start()], title[match.end() :].rstrip(")]")
        if start and end:
            yield start, end
            if not start.isdecimal():
                yield end, start


def leaning(scores: np.ndarray, label: np.ndarray) -> float:
    """The correlation of scores with labels of 0 and 1, leaving out those of -1. 0 if it is undefined."""
    rows = np.isfinite(scores) & (label >= 0)
    x, y = scores[rows], label[rows]
    return float(np.corrcoef(x, y)[0, 1]) if len(x) and np.ptp(x) and np.ptp(y) else 0.0


def _scores(
    table: pd.DataFrame, stem: str, members: dict[str, str], classes: Collection[str]
) -> dict[str, np.ndarray]:
    """The numbers of each class, if the members cover all. A class that is no row's label counts too."""
    numbered = [str(index) for index in range(max(2, len(classes)))] if "1" in members else []
    if len(members) >= 2 and len(classes) >= 2 and all(name in members for name in classes):
        names = list(classes)
    elif numbered and all(name in members for name in numbered):
        names = numbered
    else:
        return {}

    def read(parts: Collection[str]) -> dict[str, np.ndarray]:
        return {name: as_numbers(table[members[name]], below_thousand=True).to_numpy() for name in parts}

    found = read(names)
    values = np.stack(list(found.values()), axis=1)
    if np.isnan(values).mean() > 0.5:
        return {}
    if are_whole(names):
        return found | read([name for name in members if name.isdecimal() and name not in found])
    if are_probabilities(values):
        return found
    others = {name: column for name, column in read(members.keys() - found).items() if (column % 1 > 0).any()}
    if not outside_unit(values).any():
        others = {name: column for name, column in others.items() if not outside_unit(column).any()}
        return found | others if are_probabilities(np.column_stack([values, *others.values()])) else found
    return found | others if stem else found
