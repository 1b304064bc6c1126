"""The groups of a zoo's rows, under their own names."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from moonshape.analysis.measures import Measure, id_weights, labelled_rows, subpopulation_rows, units
from moonshape.formats.predictions import MAJORITY, MINORITY, Zoo
from moonshape.tables.attributes import JOINT, intersect

SUBPOPULATION = "subpopulation"
MAX_NAMED_CELLS = 3  # in the name of a majority or minority


@dataclass(frozen=True)
class Grouping:
    """One way to divide the labelled rows: by subpopulation, by an attribute, or by several together."""

    name: str
    rows: dict[str, np.ndarray]  # by each group's name; the first is the one that others are compared with


def side_names(zoo: Zoo) -> dict[str, str]:
    """What to call the majority and the minority: by the user's words, their attribute or their cells."""
    groups = subpopulation_rows(zoo)
    if groups.keys() - {MAJORITY, MINORITY}:
        return {MAJORITY: zoo.majority, MINORITY: "the other groups"}
    names = {side: side for side in (MAJORITY, MINORITY)}
    if zoo.attribute is not None and len(groups) == 2:
        for columns in ([zoo.attribute], [zoo.classes[zoo.label], zoo.attribute]):
            each = [sorted(set(zip(*(c[rows] for c in columns), strict=True))) for rows in groups.values()]
            if set(each[0]).isdisjoint(each[1]) and max(map(len, each)) <= MAX_NAMED_CELLS:
                names = {
                    side: ", ".join(map("/".join, cells)) for side, cells in zip(groups, each, strict=True)
                }
                break
    return names | zoo.own_names


def groupings(zoo: Zoo, names: dict[str, str]) -> list[Grouping]:
    """By subpopulation, by each attribute and by all of them. One that repeats an earlier one is left out."""
    columns = _attribute_columns(zoo)
    own = subpopulation_rows(zoo)
    if own.keys() <= {MAJORITY, MINORITY} and names[MAJORITY] != names[MINORITY]:
        own = {names[side]: rows for side, rows in own.items()}
    found, weights = [Grouping(SUBPOPULATION, own)], id_weights(zoo)
    for name, values in columns.items():
        groups = {str(value): rows for (value,), rows in labelled_rows(zoo, values).items()}
        if _members(groups) == _members(own) and zoo.attributes:
            found[0] = Grouping(name, own)
        elif len(groups) > 1 and all(_members(groups) != _members(other.rows) for other in found):
            commonest = max(groups, key=lambda value: round(weights[groups[value]].sum(), 9))
            found.append(Grouping(name, {commonest: groups[commonest]} | groups))
    return found


def worst_group_candidates(zoo: Zoo, names: dict[str, str]) -> list[tuple[str, Measure]]:
    """The named groups of which a model's worst is taken: each class within each attribute or subpopulation.

    A subpopulation's tiny cells stand as one group, and are left out if that is still tiny.
    """
    unit, found = units(zoo), []
    attribute = zoo.attribute_or_subpopulation
    words = names if zoo.attribute is None and zoo.majority == MAJORITY else {}
    rest: dict[str, list[np.ndarray]] = {}
    for (side, label, value), rows in labelled_rows(zoo, zoo.subpopulation, zoo.label, attribute).items():
        if Measure.of(rows).is_tiny(unit):
            rest.setdefault(side, []).append(rows)
        else:
            found.append((f"{zoo.classes[label]}/{words.get(value, value)}", Measure.of(rows)))
    for side, parts in rest.items():
        if not (pooled := Measure.of(np.concatenate(parts))).is_tiny(unit):
            found.append((f"the small cells of {names.get(side, side)}", pooled))
    return found


def _attribute_columns(zoo: Zoo) -> dict[str, np.ndarray]:
    """Each attribute and their intersection. Quantities that came as they are, such as age, are cut here."""
    if not (given := zoo.attribute_columns):
        return {}
    columns = {name: pd.Series(values, dtype="str") for name, values in given.items()}
    joint, each = intersect(columns, zoo.label >= 0, is_list=bool(zoo.attributes))
    return {name: values.to_numpy(str) for name, values in (each | {JOINT.join(given): joint}).items()}


def _members(groups: dict[str, np.ndarray]) -> set[bytes]:
    return {rows.tobytes() for rows in groups.values()}
