"""The user's table of images."""

import os
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from moonshape.base.errors import InputError
from moonshape.config.data_keys import ImageData
from moonshape.formats.sample import Sample
from moonshape.formats.splits import TEST, TRAIN
from moonshape.tables.columns import PATH_HEADERS, ROW_COLUMNS, read_splits
from moonshape.tables.reader import check_filled, check_one_spelling, read_table

COLUMNS = ROW_COLUMNS | {"path": PATH_HEADERS, "attribute": ["attribute", "a", "place", "subpopulation"]}


def table_samples(file: Path, data: ImageData) -> Iterator[Sample]:
    table = read_table(file, COLUMNS, ["path", "label", "attribute"], data.columns)
    table = table.reindex(columns=list(COLUMNS), fill_value="")
    check_filled(file, table.path)
    for column in ("label", "attribute", "cluster"):
        check_one_spelling(file, table[column])
    splits = read_splits(file, table.split)
    labels = _labels(file, table.label, splits)
    if (splits[labels != ""] != "").any():
        check_filled(file, table.split[labels != ""])
    check_filled(file, labels[splits == TRAIN])
    check_filled(file, table.attribute[(labels != "") & splits.isin([TEST, ""])])
    if table.attribute[splits == TRAIN].any():  # training rows may go without, but then all of them
        check_filled(file, table.attribute[splits == TRAIN])

    folder = str(data.root or file.parent)
    splits = splits.mask((labels == "") & (splits == ""), TEST)
    for path, *rest in zip(table.path, labels, table.attribute, splits, table.cluster, strict=True):
        path = path.replace("\\", "/")
        yield Sample(path, os.path.join(folder, path), *rest)  # noqa: PTH118 (a Path costs more)


def _labels(file: Path, labels: pd.Series, splits: pd.Series) -> pd.Series:
    """Beside 0, a label of -1 that never trains marks a target row."""
    minus_one = labels == "-1"
    if not (minus_one.any() and (labels == "0").any()) or (splits[minus_one] == TRAIN).any():
        return labels
    if not (splits == TRAIN).any():
        raise InputError(
            f"{file}: the label -1 may be a class or mean unlabelled. Rename it, or leave it blank."
        )
    return labels.mask(minus_one, "")
