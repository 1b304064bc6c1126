"""What people call the columns and splits that several kinds of table share."""

from pathlib import Path

import pandas as pd

from moonshape.base.errors import InputError, some
from moonshape.formats.splits import TEST, TRAIN, VALIDATION

# What tables and folders call a split. The numbers are those of WILDS and SubpopBench.
SPLITS = {
    **dict.fromkeys(["train", "training", "0"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "dev", "1"], VALIDATION),
    **dict.fromkeys(["test", "testing", "target", "unlabelled", "unlabeled", "2"], TEST),
}

# What tables call the columns that images and predictions share.
ROW_COLUMNS = {
    "label": ["label", "y", "class", "y_true", "true_label"],
    "split": ["split"],
    "cluster": ["cluster", "patient", "patient_id"],
}
PATH_HEADERS = [
    "path",
    "img_filename",
    "filename",
    "filepath",
    "image_path",
    "file",
    "image",
    "image_name",
    "image_id",
    "isic_id",
]


def at(file: Path | None) -> str:
    """The start of a message about a file. Without one, the caller names it."""
    return f"{file}: " if file else ""


def read_splits(file: Path | None, cells: pd.Series) -> pd.Series:
    """Our name for each row's split, or "" where it is blank."""
    splits = cells.str.casefold().map(SPLITS | {"": ""})
    if len(unknown := cells[splits.isna()]):
        raise InputError(
            f"{at(file)}row {unknown.index[0]}: a split is train, validation or test (or 0, 1, 2), "
            f"not {some(unknown.unique())}. "
            "Call a further test set 'test' too, with an attribute of its own."
        )
    return splits
