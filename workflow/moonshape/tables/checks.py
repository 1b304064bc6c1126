"""Slips in a table's cells, and rows that are no data."""

import unicodedata
from pathlib import Path

import pandas as pd

from moonshape.base.errors import InputError, some
from moonshape.base.logs import log
from moonshape.tables.cell_values import numeric_column
from moonshape.tables.columns import at

SUMMARY = r"(?i)(grand )?(totals?|sum|mean|average|avg|median|std|stdev|sd|min|max)[:.]?"


def check_filled(path: Path | None, cells: pd.Series) -> None:
    """Refuse blank cells. Without a `path`, the caller names the file."""
    if len(blank := cells.index[cells == ""]):
        advice = " If that word is a name, spell it out." * (numeric_column(cells) is None)
        raise InputError(
            f"{at(path)}'{cells.name}' is blank, or a word such as NA, in row {some(blank)}.{advice}"
        )


def check_one_spelling(path: Path | None, cells: pd.Series, place: str = "row") -> None:
    """Refuse names that differ only in case, width, spacing or a final period.

    Single letters may, as in handwriting.
    """
    seen: dict[str, str] = {}
    for row, text in cells.drop_duplicates().items():
        if (other := seen.setdefault(plain_name(text), text)) != text:
            raise InputError(
                f"{at(path)}'{cells.name}' has {other!a} and, in {place} {row}, {text!a}. Use one."
            )


def plain_name(text: str) -> str:
    """What is left of a name without the differences that are likely slips."""
    plain = " ".join(unicodedata.normalize("NFKC", text).split())
    return plain.casefold().removesuffix(".") if len(plain) > 1 else plain


def without_summary(table: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    """Leave out the rows at the foot whose cell in `names` is a word such as Mean or Total."""
    is_summary = names.str.fullmatch(SUMMARY)[::-1].cummin()[::-1]
    if not is_summary.any() or is_summary.all():
        return table
    log.warning("Left out the summary at the table's foot: %s.", some(names[is_summary]))
    return table[~is_summary]


def without_total(table: pd.DataFrame) -> pd.DataFrame:
    """As `without_summary`, by the first column. A row with a known label is a sample, even if called Max."""
    if "label" in table and table.label.iloc[-1] in table.label.array[:-1] and table.label.iloc[-1]:
        return table
    return without_summary(table, table.iloc[:, 0])
