"""Logits and class indices, from whichever form the user's framework gave."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from moonshape.base.errors import InputError, some
from moonshape.config.training_keys import MAX_MODELS

MAX_BYTES = 4 * 10**9  # of logits
UNLABELLED = "-1"
LEAST_PROBABILITY = 1e-30


def check_size(n_models: int, n_bytes: int) -> None:
    if n_models > MAX_MODELS or n_bytes > MAX_BYTES:
        raise InputError(
            f"{n_models:,} models and {n_bytes / 1e9:.1f} GB of logits pass the limit of {MAX_MODELS:,} and "
            f"{MAX_BYTES // 10**9} GB. Use fewer models or rows, or logits in float16."
        )


def as_text(values: ArrayLike) -> np.ndarray:
    """Text, in which 1, 1.0, True and b"1" are the same, and None and NaN are ""."""
    codes, distinct = pd.factorize(np.asarray(values, object).ravel())
    return np.array([*map(_text, distinct), ""])[codes]


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, int | float | np.integer | np.floating | np.bool_) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def checked_logits(logits: np.ndarray, classes: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Floating-point logits, and the class names."""
    count = logits.shape[2]
    if logits.dtype.kind not in "biuf" or count < 2:
        raise InputError("Logits are numbers, one for each class. For a single logit z, stack (0, z).")
    classes = np.arange(count).astype(str) if classes is None else classes
    if not len(classes) == len(set(classes)) == count:
        raise InputError(f"'classes' needs {count} different names, one for each logit.")
    return logits if logits.dtype.kind == "f" else logits.astype(np.float32), classes


def one_hot(
    predicted: np.ndarray, label: np.ndarray, classes: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Logits that stand for predicted labels, and the class names."""
    guesses = pd.Index(list({guess for one in predicted for guess in _distinct(one)}), dtype=object)
    if "" in as_text(guesses):
        raise InputError("A predicted label is blank or NaN. Give one for every model and row.")
    names = (
        _classes(set(as_text(guesses).tolist()), set(as_text(label).tolist())) if classes is None else classes
    )
    if len(set(names)) < len(names):
        raise InputError("'classes' lists a name twice.")
    check_size(len(predicted), predicted.size * len(names) * 2)
    indices = class_indices("predictions", guesses.to_numpy(), names, by_index=classes is not None)
    if (indices < 0).any():
        raise InputError("A predicted label is -1, which is not among 'classes'.")
    logits = np.zeros((*predicted.shape, len(names)), np.float16)
    for model_logits, one in zip(logits, predicted, strict=True):
        model_logits[np.arange(len(one)), indices[guesses.get_indexer(one.astype(object))]] = 1
    return logits, names


def _distinct(predicted: np.ndarray) -> list[object]:
    if predicted.dtype.kind == "f" and (predicted % 1 > 0).any():
        raise InputError("These are scores, not predicted labels. Give logits as models x rows x classes.")
    return list(set(predicted.tolist()))


def _classes(guessed: set[str], labels: set[str]) -> np.ndarray:
    """A label of -1 is a class where models predict it."""
    labels = labels - {"", UNLABELLED} if UNLABELLED not in guessed else labels - {""}
    if not labels & guessed:
        raise InputError(
            f"The labels are {some(sorted(labels))}, but models predict {some(sorted(guessed))}."
        )
    names = labels | guessed
    is_numeric = all(name.removeprefix("-").isdecimal() for name in names)
    return np.array(sorted(names, key=int) if is_numeric else sorted(names))


def class_indices(what: str, values: np.ndarray, classes: np.ndarray, by_index: bool) -> np.ndarray:
    """Read `values` as all names or all indices. Where both fit, numbers are indices if `by_index`."""
    text = as_text(values)
    spellings = [classes, np.arange(len(classes)).astype(str)]
    if by_index and not any(isinstance(value, str | bytes) for value in values):
        spellings.reverse()
    present = set(text.tolist()) - {"", UNLABELLED}
    if UNLABELLED in classes and UNLABELLED in text and present <= set(classes):
        spellings = [classes]
    for spelling in spellings:
        if present <= set(spelling):
            return pd.Index(spelling).get_indexer(text).astype(np.int64)
    raise InputError(
        f"'{what}' holds {some(sorted(present.difference(*spellings) or present))}. "
        f"Use class indices from 0 to {len(classes) - 1}, or names that `classes` lists. -1 is unlabelled."
    )


def as_logits(outputs: np.ndarray) -> np.ndarray:
    """Probabilities become their logarithms, so that a softmax gives them back. All are finite."""
    if any(np.isneginf(one).any() for one in outputs):
        floor = outputs.max(axis=2, keepdims=True) + float(np.log(LEAST_PROBABILITY))
        return np.maximum(outputs, floor)
    if not all(map(_is_probabilities, outputs)):
        return outputs
    floored = np.maximum(outputs, LEAST_PROBABILITY, dtype=np.promote_types(outputs.dtype, np.float32))
    return np.log(floored, out=floored)


def _is_probabilities(outputs: np.ndarray) -> bool:
    return bool(outputs.min() >= 0 and np.allclose(outputs.sum(axis=1, dtype=float), 1, atol=0.02))


def is_one_hot(outputs: np.ndarray) -> bool:
    return _is_probabilities(outputs) and np.count_nonzero(outputs) == len(outputs)
