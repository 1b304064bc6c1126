"""The classes of a zoo, and each label's index among them."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from moonshape.base.errors import InputError, some
from moonshape.base.logs import log
from moonshape.tables.cell_values import coded_text

UNLABELLED = "-1"
TRUTH = {"false": "0", "true": "1"}


def as_digit(name: str) -> str:
    """True and False, in any case, as 1 and 0."""
    return TRUTH.get(name.casefold(), name)


def truth_spellings(names: Iterable[str]) -> dict[str, str]:
    """Where True and False stand beside 1 and 0, or in several cases: the digit for each."""
    digits = {name: as_digit(name) for name in names if name not in ("", UNLABELLED)}
    return digits if {"0", "1"} >= set(digits.values()) and len(set(digits.values())) < len(digits) else {}


def are_whole(names: Iterable[str]) -> bool:
    return all(name.removeprefix("-").isdecimal() for name in names)


def in_order(names: Collection[str]) -> np.ndarray:
    """Sorted as scikit-learn sorts classes."""
    return np.array(sorted(names, key=int) if are_whole(names) else sorted(names), str)


def predicted_classes(guessed: dict[str, set[str]], labels: set[str]) -> np.ndarray:
    """All that is a label, or that a model in `guessed` predicts. So -1 is a class where one predicts it."""
    every = set().union(*guessed.values())
    labels = labels if UNLABELLED in every else labels - {UNLABELLED}
    is_shifted = are_whole(labels | every) and {int(name) - 1 for name in labels} == set(map(int, every))
    for model, names in guessed.items():
        if is_shifted or not labels & (names if len(names) > 1 else every):
            raise InputError(
                f"The labels are {some(sorted(labels))}, but '{model}' predicts {some(sorted(names))}. "
                "If those are class indices, list the names in their order under `classes`."
            )
    if strangers := sorted(every - labels):
        log.warning(
            "Models predict %s, which no row has as its label: these count as wrong.", some(strangers)
        )
    return in_order(labels | every)


def class_indices(
    what: str, values: Any, classes: np.ndarray, by_index: bool, spelled: dict[str, str]
) -> np.ndarray:
    """Read `values` as all names or all indices. Where both fit, numbers are indices if `by_index`."""
    codes, distinct = coded_text(values)
    text = [str(spelled.get(name, name)) for name in distinct]
    spellings = [classes.tolist(), [str(index) for index in range(len(classes))]]
    if by_index and not any(isinstance(value, str | bytes) for value in pd.unique(values)):
        spellings.reverse()
    present = set(text) - {"", UNLABELLED}
    if UNLABELLED in classes and UNLABELLED in text and present <= set(classes):
        spellings = [classes.tolist()]
    for spelling in spellings:
        if present <= (index := {name: at for at, name in enumerate(spelling)}).keys():
            return np.array([index.get(name, -1) for name in text], np.int64)[codes]
    raise InputError(
        f"'{what}' holds {some(sorted(present.difference(*spellings) or present))}. "
        f"Use class indices from 0 to {len(classes) - 1}, or names that `classes` lists. -1 is unlabelled."
    )


def check_assumed_order(logits: np.ndarray, label: np.ndarray, classes: np.ndarray) -> None:
    """Refuse the sorted order of the classes where the models' outputs fit another order better."""
    rows = np.flatnonzero(label >= 0)
    support = np.zeros((len(classes), len(classes)))  # label x output
    for one in logits:
        centred = one[rows].astype(float)
        centred -= centred.mean(axis=1, keepdims=True)
        centred -= centred.mean(axis=0)
        np.add.at(support, label[rows], centred / (centred.std() or 1))
    labels, outputs = linear_sum_assignment(support, maximize=True)
    if support[labels, outputs].sum() > np.trace(support) + 1e-6:
        raise InputError(
            f"The outputs do not seem to follow the sorted classes, {some(classes.tolist())}. "
            "List the classes in "
            "the outputs' order under `classes`. A single probability or logit is that of the second."
        )
    log.warning(
        "The outputs are taken to follow the order %s. `classes` gives another.", some(classes.tolist())
    )
