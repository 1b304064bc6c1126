"""Numbers that are written as something more: amounts with a unit, and dates."""

import re

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from moonshape.base.errors import InputError, some
from moonshape.tables.cell_values import NO_NUMBER

AMOUNT = r"^(?P<sign>-?)(?P<before>[$€£¥₹]?) ?(?P<number>-?\d(?:[\d., ]*\d)?) ?(?P<after>[^\d\s.,%]{0,10})$"
YEAR_FIRST = r"\d{4}[-/]\d\d?[-/]\d\d?\b"
DAY_AND_MONTH = r"\d\d?([-/.])\d\d?"
YEAR_LAST = rf"({DAY_AND_MONTH}[-/.]|\d\d?[ -][A-Za-z]+[ -]|[A-Za-z]+ \d\d?, )\d{{4}}\b"
DAY_ZERO = pd.Timestamp("1899-12-30", tz="UTC")  # as in spreadsheets, so that their bare numbers agree


def without_unit(cells: pd.Series) -> pd.Series:
    """`$12` and `12 kg` become `12`, where the column has one unit."""
    parts = cells.str.extract(AMOUNT).dropna()
    units = parts.before + parts.after
    if units[units != ""].nunique() != 1:
        return cells
    return (parts.sign + parts.number).reindex(cells.index).fillna(cells)


def as_days(cells: pd.Series) -> pd.Series | None:
    """A column of dates as numbers of days, or None if it holds anything else."""
    filled = cells[~cells.isin(NO_NUMBER)]
    if filled.empty or not filled.str.match(f"{YEAR_FIRST}|{YEAR_LAST}").all():
        return None
    readings = [
        pd.to_datetime(filled, format=each, errors="coerce", utc=True) for each in _formats(filled.iloc[0])
    ]
    readings = [dates for dates in readings if dates.notna().all()]
    if len(readings) > 1 and len(doubtful := filled[readings[0] != readings[1]]):
        raise InputError(
            f"row {doubtful.index[0]}: '{cells.name}' is {some(doubtful[:1])}, whose day may come first or "
            "second. Save the dates with the year first, as in 2024-01-31."
        )
    return ((readings[0] - DAY_ZERO) / pd.Timedelta(days=1)).reindex(cells.index) if readings else None


def _formats(date: str) -> set[str]:
    """How a column with this date may be written. With dots, the day comes first."""
    if date[:4].isdigit():
        return {"ISO8601"}
    if not (start := re.match(DAY_AND_MONTH, date)):
        return {"mixed"}  # the month has a name
    either_way = f"01{start[1]}02{date[start.end() :]}"
    orders = [True] if start[1] == "." else [True, False]
    return {guess_datetime_format(either_way, dayfirst) or "" for dayfirst in orders} - {""}
