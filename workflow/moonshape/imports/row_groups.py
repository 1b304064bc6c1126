"""The subpopulations of imported rows, and which of them is the majority."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from moonshape.base.errors import InputError, some
from moonshape.base.logs import log
from moonshape.data.subpopulations import MAX_SUBPOPULATIONS, shares_of, standard_names
from moonshape.formats.predictions import MAJORITY, MINORITY
from moonshape.imports.classes import as_digit
from moonshape.tables.checks import check_filled

SIDES = [MAJORITY, MINORITY]


def subpopulations(
    given: pd.Series, tested: np.ndarray, majority: str | None, shares: Mapping[str, float]
) -> dict[str, Any]:
    """The `Zoo`'s fields on subpopulations. `tested` marks the labelled test rows, which decide."""
    lower = given.str.lower()
    given = given.mask(lower.isin(SIDES), lower)
    sizes: dict[str, float] = given[tested].value_counts().to_dict()
    if len(sizes) == 1:  # for estimates alone
        own = as_array(given)
        names, majority = np.where(tested | (own == next(iter(sizes))), MAJORITY, ""), MAJORITY
        return _fields(names, majority, {MAJORITY: 1.0}, {})
    check_filled(None, given[tested])
    spelled = {as_digit(name): name for name in sizes} | {
        name: name for name in sizes
    }  # 1 may stand for True
    majority = majority and spelled.get(majority, majority)
    shares = {spelled.get(name, name): share for name, share in shares.items()}
    names, majority = standard_names(as_array(given), set(sizes), majority or _largest(sizes, shares))
    renamed = dict(zip(given[tested].unique(), pd.unique(names[tested]).tolist(), strict=True))
    has_own = len(sizes) == 2 and sizes.keys() != set(SIDES)
    own_names = {ours: name for name, ours in renamed.items()} if has_own else {}
    return _fields(names, majority, shares_of(names[tested], dict(shares), renamed), own_names)


def as_array(text: pd.Series) -> np.ndarray:
    """Text in numpy's `U` dtype, as a `Zoo` holds it."""
    return text.to_numpy(object).astype(str)


def _largest(sizes: dict[str, float], shares: Mapping[str, float]) -> str:
    if MAJORITY in sizes:
        return MAJORITY
    weights = dict(shares if shares.keys() == sizes.keys() else sizes)
    if MINORITY in weights:
        weights[MINORITY] = -1
    first, second, *_ = sorted(weights, key=lambda name: (-weights[name], name))
    if weights[first] == weights[second] and len(sizes) <= MAX_SUBPOPULATIONS:
        raise InputError(
            f"{some([first])} and {some([second])} have equal shares: name one under `majority`."
        )
    if not shares and MINORITY not in sizes:
        log.warning("The majority is '%s', which has most labelled rows. `majority` names another.", first)
    return first


def _fields(
    names: np.ndarray, majority: str, shares: dict[str, float], own: dict[str, str]
) -> dict[str, Any]:
    return {
        "subpopulation": names,
        "majority": majority,
        "own_names": own,
        "train_subpopulation": np.array(list(shares)),
        "train_share": np.array(list(shares.values())),
    }
