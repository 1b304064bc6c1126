"""Naming and grouping the values of a grid key, for statistics, figures and pages alike."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

RANGES = 4  # into which too many numbers are cut
OTHERS = "(others)"


def level_names(values: pd.Series, most: int | None = None) -> pd.Series:
    """Each value's level, as ordered categories of text. A missing value stays missing.

    With more than `most` values, numbers are cut into ranges of like size, and rare names share a level.
    """
    known = values.dropna()
    distinct = sorted(known.unique(), key=None if pd.api.types.is_numeric_dtype(values) else str)
    if most is None or len(distinct) <= most:
        names = number_names(distinct, digits=6)
    elif pd.api.types.is_numeric_dtype(values):
        part = np.ceil(RANGES * known.rank(pct=True))
        spans = [np.unique(members) for _, members in known.groupby(part)]
        ends = number_names([end for span in spans for end in (span[0], span[-1])], digits=3)
        titles = [" to ".join(dict.fromkeys([ends[span[0]], ends[span[-1]]])) for span in spans]
        names = {value: title for span, title in zip(spans, titles, strict=True) for value in span}
    else:
        common = set(known.value_counts().index[: most - 1])
        names = {value: str(value) for value in distinct if value in common}
        names |= {value: OTHERS for value in distinct if value not in common}
    return values.map(names).astype(pd.CategoricalDtype(list(dict.fromkeys(names.values())), ordered=True))


def number_names(values: Iterable, digits: int) -> dict[object, str]:
    """Text for each value. Whole numbers are written out; others have `digits` digits, or more to differ."""
    values = list(values)
    names = {value: _text(value, digits) for value in values}
    return (
        names if len(set(names.values())) == len(names) or digits >= 17 else number_names(values, digits + 1)
    )


def _text(value: Any, digits: int) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    return f"{value:.0f}" if value.is_integer() and -1e15 < value < 1e15 else f"{value:.{digits}g}"
