"""`accuracies:`, from a table with a row for each model."""

import re
from pathlib import Path

import pandas as pd

from moonshape.base.errors import InputError, some
from moonshape.config.import_keys import ImportedAccuracies
from moonshape.formats.predictions import MAJORITY, MINORITY
from moonshape.imports.logits import check_size
from moonshape.tables.headers import UNNAMED
from moonshape.tables.reader import check_filled, read_table

SIDES = {
    f"{side}_accuracy": [f"{side}_accuracy", f"{side}_acc", side, f"{side}_accuracy_percent"]
    for side in (MAJORITY, MINORITY)
}
COLUMNS = SIDES | {"model": ["model", "model_name", "name"], "run": ["run", "run_id"]}
SUMMARY_ROW = re.compile(r"(grand )?(total|sum|mean|average|avg|median|std|min|max):?", re.IGNORECASE)
THOUSANDS = r"[1-9]\d{0,2},\d{3}"  # or a decimal comma: such a grid key stays text


def import_accuracies(study: ImportedAccuracies) -> pd.DataFrame:
    """`model`, `run` if given, the table's other columns as grid keys, and both accuracies as fractions."""
    path = study.accuracies
    table = read_table(path, COLUMNS, list(SIDES), study.columns)
    check_size(len(table), 0)
    for row, name in pd.concat([table.iloc[:, 0], table.get("model")]).items():
        if SUMMARY_ROW.fullmatch(name):
            raise InputError(
                f"{path}: row {row}, '{name}', looks like a summary and not a model. Remove it. "
                "If it is a setting's value, put another column first."
            )
    accuracies = _fractions(path, table)
    unnamed = table.pop(UNNAMED) if UNNAMED in table else None
    if "model" not in table:
        table["model"] = [f"model-{number}" for number in range(len(table))] if unnamed is None else unnamed
    named = [name for name in ("model", "run") if name in table]
    for name in named:
        check_filled(path, table[name])
    keys = table.drop(columns=[*named, *SIDES]).apply(_typed)
    plain = [re.sub(r"\s+", "_", name.lower()) for name in keys]
    if len({*plain, *COLUMNS}) == len(plain) + len(COLUMNS):  # so "Batch Size" is batch_size
        keys.columns = plain
    if table.model.duplicated().any():  # an architecture's name, say: it becomes a grid key
        keys["model_name"] = keys.get("model_name", table.model)
        table["model"] += " #" + (table.groupby("model").cumcount() + 1).astype(str)
    return pd.concat([table[named], keys, accuracies], axis="columns").reset_index(drop=True)


def _fractions(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """A percent sign in a cell or header marks a percentage. Unmarked numbers share one unit."""
    cells = table[list(SIDES)]
    values = cells.apply(lambda column: _numbers(column.str.replace(r"\s*%$", "", regex=True)))
    for side in SIDES:
        check_filled(path, cells[side])
        if len(wrong := cells[side][~values[side].between(0, 100)]):
            raise InputError(
                f"{path}: row {wrong.index[0]}: {side} is {some(wrong[:1])}, no fraction or percentage."
            )
    in_header = {side: "%" in table.attrs["headers"][side] for side in SIDES}
    if in_header[f"{MAJORITY}_accuracy"] and (values <= 1).all(axis=None):
        in_header = dict.fromkeys(SIDES, False)  # a spreadsheet shows 93% and stores 0.93
    marked = cells.apply(lambda column: column.str.endswith("%") | in_header[column.name])
    plain = values.mask(marked)
    if not (plain > 1).any(axis=None):
        return values.mask(marked, values / 100).round(12)
    majority, minority = (plain[side] for side in SIDES)
    doubtful = majority.between(0, 1, "right") | (minority.between(0, 1, "right") & (minority.max() <= 1))
    if doubtful.any():
        raise InputError(
            f"{path}: row {doubtful.idxmax()} seems to hold a fraction, and row "
            f"{(plain > 1).any(axis=1).idxmax()} a percentage. "
            "Use one unit, or put % in the headers of percentages."
        )
    return (values / 100).round(12)


def _numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells.str.replace(",", "."), errors="coerce")


def _typed(cells: pd.Series) -> pd.Series:
    numbers = _numbers(cells)
    is_numeric = (numbers.notna() | (cells == "")).all() and not cells.str.fullmatch(THOUSANDS).any()
    return numbers if is_numeric else cells
