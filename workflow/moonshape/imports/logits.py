"""Logits, from whichever form each of the user's models gave."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from moonshape.base.errors import InputError, some
from moonshape.config.training_keys import MAX_MODELS
from moonshape.imports.classes import (
    UNLABELLED,
    are_whole,
    check_assumed_order,
    class_indices,
    in_order,
    predicted_classes,
    truth_spellings,
)
from moonshape.tables.cell_values import as_text, coded_text

MAX_BYTES = 4 * 10**9  # of logits
LEAST_PROBABILITY = 1e-30
FLOOR = float(np.log(LEAST_PROBABILITY))
ROUNDING = 1e-6  # by which a probability may pass 0 or 1
STRAYS = 0.05  # with fewer of its scores outside 0 to 1, a model may as well give faulty probabilities

# One model's. With a value a row: labels, or for two classes the second's probability or logit.
# With a column for each class: probabilities or logits, whose classes a DataFrame names.
Output: TypeAlias = np.ndarray | pd.Series | pd.DataFrame


class Scored(NamedTuple):
    logits: np.ndarray  # of the models that did not diverge
    finite: np.ndarray  # which models those are
    classes: np.ndarray
    label: np.ndarray  # class indices
    hard: bool


def check_size(models: int, rows: int = 0, classes: int = 0, itemsize: int = 2) -> None:
    if models > MAX_MODELS:
        raise InputError(f"{models:,} models pass the limit of {MAX_MODELS:,}. Use fewer.")
    if (size := models * rows * classes * itemsize) > MAX_BYTES:
        raise InputError(
            f"{models:,} models, {rows:,} rows and {classes:,} classes need {size / 1e9:.1f} GB, "
            "and pass the "
            f"limit of {MAX_BYTES // 10**9} GB. Use fewer models or rows."
        )


def scored(outputs: Any, models: Sequence[str], label: Any, classes: np.ndarray | None) -> Scored:
    """Judge each model's `Output` on its own. An array of logits that needs no change is not copied."""
    check_size(len(outputs), len(label), 2)
    by_index = classes is not None
    guessed = {name: _guesses(name, one) for name, one in zip(models, outputs, strict=True) if _is_hard(one)}
    soft = {name: one for name, one in zip(models, outputs, strict=True) if name not in guessed}
    classes, spelled, is_assumed = _classes(classes, set(coded_text(label)[1]) - {""}, guessed, soft)
    label = class_indices("label", label, classes, by_index, spelled)

    def per_class(name: str, one: Output) -> np.ndarray:
        if name in guessed:
            return _one_hot(name, class_indices(name, one, classes, by_index, spelled), len(classes))
        return _by_class(name, one, classes, spelled) if one.ndim == 2 else _from_single(np.asarray(one))

    _check_singles({name: np.asarray(one) for name, one in soft.items() if one.ndim == 1})
    if isinstance(outputs, np.ndarray) and outputs.ndim == 3 and outputs.dtype.kind == "f":
        check_size(len(outputs), len(label), len(classes), outputs.itemsize)
        values, is_own = outputs, False
    else:
        dtype = np.dtype(np.float32 if soft else np.float16)
        check_size(len(outputs), len(label), len(classes), dtype.itemsize)
        values, is_own = np.empty((len(outputs), len(label), len(classes)), dtype), True
        for at, (name, one) in enumerate(zip(models, outputs, strict=True)):
            values[at] = per_class(name, one)
    finite = np.array([_gives_answers(one) for one in values])
    if not finite.any():
        raise InputError("Every model has logits that are not finite.")
    values = values if finite.all() else values[finite]
    hard = not soft or all(map(_is_one_hot, values))
    logits = values if hard else _as_logits(values, in_place=is_own)
    if is_assumed:
        check_assumed_order(logits, label, classes)
    return Scored(logits, finite, classes, label, hard)


def _classes(
    classes: np.ndarray | None, labels: set[str], guessed: dict[str, set[str]], soft: dict[str, Output]
) -> tuple[np.ndarray, dict[str, str], bool]:
    """The classes, the `truth_spellings`, and whether the order of the classes is only assumed."""
    count = _class_count(soft)
    if classes is None:
        classes = next((in_order(names) for names in map(_class_names, soft.values()) if names), None)
    indices = [str(index) for index in range(count)]
    listed = indices if classes is None else classes.tolist()
    spelled = truth_spellings(labels.union(listed, *guessed.values()))
    labels = {spelled.get(name, name) for name in labels}
    is_assumed = False
    if classes is not None:
        classes = np.array([spelled.get(name, name) for name in listed])
    elif not soft:
        guessed = {model: {spelled.get(name, name) for name in names} for model, names in guessed.items()}
        classes = predicted_classes(guessed, labels)
    else:
        known = labels - {UNLABELLED}
        is_assumed = len(known) == count and known != set(indices) and (count == 2 or not are_whole(known))
        classes = in_order(known if is_assumed else indices)
    if not len(classes) == len(set(classes)) == (count or len(classes)):
        raise InputError(f"'classes' needs {count or 'only'} different names, one for each output.")
    if len(classes) == 2 and UNLABELLED not in classes and labels == {UNLABELLED, "1"}:
        raise InputError(
            "The labels are -1 and 1, but -1 marks an unlabelled row. Use 0 and 1, or list both in `classes`."
        )
    if len(labels - {UNLABELLED}) > 2 and (single := [name for name, one in soft.items() if one.ndim == 1]):
        raise InputError(
            f"{some(single)} has a single score a row, but there are more than two classes. "
            "Give a score for each class, or predicted labels."
        )
    return classes, spelled, is_assumed


def _is_hard(one: Output) -> bool:
    if one.ndim == 2 or one.dtype.kind != "f":
        return one.ndim == 1
    values = np.asarray(one)
    return not (np.isnan(values).all() or (np.round(values) != values)[~np.isnan(values)].any())


def _guesses(model: str, one: Output) -> set[str]:
    codes, text = coded_text(one)
    if (codes < 0).any() or "" in text[:-1]:
        raise InputError(f"A predicted label of '{model}' is blank or NaN. Give one for every row.")
    return set(text[:-1])


def _class_count(soft: dict[str, Output]) -> int:
    """The number of classes that the scores cover, or 0 without scores."""
    counts = {one.shape[1] if one.ndim == 2 else 2: name for name, one in soft.items()}
    if len(counts) > 1:
        raise InputError(f"The models {some(counts.values())} have outputs for {some(counts)} classes.")
    for name, one in soft.items():
        if np.asarray(one[:1]).dtype.kind not in "biuf":
            raise InputError(f"Logits and probabilities are numbers, but those of '{name}' are not.")
    return next(iter(counts), 0)


def _class_names(one: Output) -> list[str]:
    """What a DataFrame calls its columns, unless it only numbers them from 0."""
    names = as_text(one.columns).tolist() if isinstance(one, pd.DataFrame) else []
    return [] if names == [*map(str, range(len(names)))] else names


def _by_class(model: str, one: Output, classes: np.ndarray, spelled: dict[str, str]) -> np.ndarray:
    if not isinstance(one, pd.DataFrame):
        return one
    names = [spelled.get(name, name) for name in as_text(one.columns).tolist()]
    if set(names) == set(classes):
        return one.to_numpy(float)[:, pd.Index(names).get_indexer(classes)]
    if _class_names(one):
        raise InputError(
            f"'{model}' has outputs for {some(names)}, but the classes are {some(classes.tolist())}."
        )
    return one.to_numpy(float)


def _one_hot(model: str, predicted: np.ndarray, count: int) -> np.ndarray:
    if (predicted < 0).any():
        raise InputError(f"'{model}' predicts -1, which is not among 'classes'.")
    return predicted[:, None] == np.arange(count)


def outside_unit(scores: np.ndarray) -> np.ndarray:
    """Which scores cannot be probabilities."""
    return (scores < -ROUNDING) | (scores > 1 + ROUNDING)


def _check_singles(singles: dict[str, np.ndarray]) -> None:
    """Percentages, and probabilities with a few faulty values, must not pass for logits."""
    outside = {name: scores[outside_unit(scores)] for name, scores in singles.items()}
    if any(
        len(values) > STRAYS * len(singles[name]) and values.min() < 0 for name, values in outside.items()
    ):
        return
    for name in (name for name, values in outside.items() if len(values)):
        raise InputError(
            f"'{name}' holds {some(outside[name].tolist(), 3)}, which no probability is, "
            "and too few negative "
            "numbers for logits. Give probabilities from 0 to 1, or logits for both classes."
        )


def _from_single(scores: np.ndarray) -> np.ndarray:
    """The logits (0, z), where z is the second class's log odds."""
    odds = scores.astype(float)
    if not outside_unit(odds).any():
        with np.errstate(divide="ignore"):
            odds = np.log(odds.clip(0, 1)) - np.log1p(-odds.clip(0, 1))
    odds = np.nan_to_num(odds, nan=np.nan, posinf=-FLOOR, neginf=FLOOR)
    return np.stack([np.zeros_like(odds), odds], axis=1)


def _gives_answers(logits: np.ndarray) -> bool:
    """Minus infinity is no divergence: it is the logarithm of a probability of zero."""
    return bool(np.isfinite(logits).all() or np.isfinite(logits.max(axis=1)).all())


def _as_logits(values: np.ndarray, in_place: bool) -> np.ndarray:
    """A model's probabilities become their logarithms, so that a softmax gives them back. All are finite."""
    probabilities = [at for at, one in enumerate(values) if are_probabilities(one)]
    infinite = [at for at, one in enumerate(values) if np.isneginf(one).any()]
    if (probabilities or infinite) and not in_place:
        values = values.astype(np.promote_types(values.dtype, np.float32 if probabilities else np.float16))
    for at in probabilities:
        values[at] = np.log(np.maximum(values[at], LEAST_PROBABILITY))
    for at in infinite:
        values[at] = np.maximum(values[at], values[at].max(axis=1, keepdims=True) + FLOOR)
    return values


def are_probabilities(outputs: np.ndarray) -> bool:
    """Whether rows x classes are never negative, and sum to 1 but for rounding."""
    return bool(outputs.min() >= 0 and np.allclose(outputs.sum(axis=1, dtype=float), 1, atol=0.02))


def _is_one_hot(outputs: np.ndarray) -> bool:
    return are_probabilities(outputs) and np.count_nonzero(outputs) == len(outputs)
