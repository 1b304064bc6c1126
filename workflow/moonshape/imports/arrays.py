"""A full `Zoo` from the user's own arrays."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from moonshape.base.errors import InputError, some
from moonshape.base.logs import log
from moonshape.data.subpopulations import MAX_SUBPOPULATIONS, shares_of, standard_names
from moonshape.formats.predictions import MAJORITY, MINORITY, Zoo
from moonshape.formats.splits import TRAIN, VALIDATION
from moonshape.imports.logits import (
    UNLABELLED,
    as_logits,
    as_text,
    check_size,
    checked_logits,
    class_indices,
    is_one_hot,
    one_hot,
)
from moonshape.tables.columns import SPLITS


def zoo_from_arrays(
    predictions: ArrayLike,
    label: ArrayLike,
    subpopulation: ArrayLike,
    *,
    model: ArrayLike | None = None,
    run: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    sample: ArrayLike | None = None,
    attribute: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    split: ArrayLike | None = None,
    settings: Mapping[str, ArrayLike] | None = None,
    train_shares: Mapping[str, float] | None = None,
    majority: str | None = None,
) -> Zoo:
    """Check a zoo, and bring it into the form that the analysis reads.

    `predictions` holds logits or probabilities (models x rows x classes), or predicted labels (models x
    rows). A label is a class index or name; -1, "", None and NaN mark a target row.
    """
    outputs = np.asarray(predictions)
    if outputs.ndim not in (2, 3) or not outputs.size:
        raise InputError(
            f"Predictions of shape {outputs.shape} are neither logits (models x rows x classes) "
            "nor predicted labels (models x rows)."
        )
    n_models, n_rows = outputs.shape[:2]
    check_size(n_models, outputs.nbytes if outputs.ndim == 3 else 0)
    used: slice | np.ndarray = slice(None)

    def per_row(name: str, values: ArrayLike) -> np.ndarray:
        return as_text(_one_each(name, values, n_rows, "rows"))[used]

    def per_model(name: str, values: ArrayLike) -> np.ndarray:
        return _one_each(name, values, n_models, "models")

    labels = _one_each("label", label, n_rows, "rows")
    if outputs.ndim == 3:
        logits, names = checked_logits(outputs, None if classes is None else as_text(classes))
    else:
        logits, names = one_hot(outputs, labels, None if classes is None else as_text(classes))
    if len(names) == 2 and UNLABELLED not in names and set(as_text(labels)) - {""} == {UNLABELLED, "1"}:
        raise InputError(
            "The labels are -1 and 1, but -1 marks an unlabelled row. Use 0 and 1, or list both in `classes`."
        )
    labels = class_indices("label", labels, names, by_index=outputs.ndim == 3 or classes is not None)
    if split is not None and (held_out := _held_out(per_row("split", split), labels >= 0)).any():
        log.warning("Left out %d validation rows. Without `split`, all rows are scored.", held_out.sum())
        used = ~held_out
        logits, labels = logits[:, used], labels[used]
    models = as_text(per_model("model", [f"model-{i}" for i in range(n_models)] if model is None else model))
    runs = models if run is None else as_text(per_model("run", run))
    if repeated := [name for name, count in Counter([*models.tolist(), ""]).items() if count > 1]:
        raise InputError(
            f"Each model needs a name of its own, but these are blank or repeat: {some(repeated)}."
        )

    finite = np.array([_gives_answers(one) for one in logits])
    if not finite.any():
        raise InputError("Every model has logits that are not finite.")
    if not finite.all():
        log.warning(
            "Left out as diverged, since their logits are not finite: %s", some(models[~finite].tolist())
        )
        logits = logits[finite]
    hard = outputs.ndim == 2 or all(map(is_one_hot, logits))
    optional = {"sample": sample, "attribute": attribute, "cluster": cluster}
    rows: dict[str, Any] = {
        key: per_row(key, values) for key, values in optional.items() if values is not None
    }
    rows |= _subpopulations(per_row("subpopulation", subpopulation), labels >= 0, majority, train_shares)
    return Zoo(
        logits=logits if hard else as_logits(logits),
        label=labels,
        classes=names,
        model=models[finite],
        run=np.where(runs == "", models, runs)[finite],
        settings={key: _setting(per_model(key, values))[finite] for key, values in (settings or {}).items()},
        hard=hard,
        runs_known=run is not None,
        diverged=models[~finite],
        **rows,
    )


def _held_out(names: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """The validation rows, unless no others have labels."""
    split = np.array([SPLITS.get(name.casefold(), "") for name in names.tolist()])
    if TRAIN in split:
        raise InputError("Some rows have the split 'train', which would inflate accuracy. Remove them.")
    return (split == VALIDATION) & (split[labelled] != VALIDATION).any()


def _gives_answers(logits: np.ndarray) -> bool:
    """Minus infinity is no divergence: it is the logarithm of a probability of zero."""
    return bool(np.isfinite(logits).all() or np.isfinite(logits.max(axis=1)).all())


def _one_each(name: str, values: ArrayLike, count: int, of: str) -> np.ndarray:
    array = np.asarray(values, object)
    if array.shape not in [(count,), (count, 1)]:
        raise InputError(
            f"'{name}' has shape {array.shape}, but the predictions have {count:,} {of}. "
            "Their first axis is the models, and their second the rows."
        )
    return array.ravel()


def _setting(values: np.ndarray) -> np.ndarray:
    typed = np.array(values.tolist())
    return typed if typed.dtype.kind in "biuf" else as_text(values)


def _subpopulations(
    given: np.ndarray, labelled: np.ndarray, majority: str | None, shares: Mapping[str, float] | None
) -> dict[str, Any]:
    lower = np.strings.lower(given)
    given = np.where(np.isin(lower, [MAJORITY, MINORITY]), lower, given)
    sizes: dict[str, float] = dict(Counter(given[labelled].tolist()))
    if "" in sizes:
        raise InputError(f"{sizes['']:,} labelled rows have no subpopulation.")
    if len(sizes) < 2:
        raise InputError(f"Labelled rows need two subpopulations or more, but have {some(sizes) or 'none'}.")
    if majority is None:
        weights = dict(shares if shares and shares.keys() == sizes.keys() else sizes)
        if MINORITY in weights:
            weights[MINORITY] = -1
        first, second, *_ = sorted(weights, key=lambda name: (-weights[name], name))
        if MAJORITY not in sizes and weights[first] == weights[second] and len(sizes) <= MAX_SUBPOPULATIONS:
            raise InputError(f"'{first}' and '{second}' have equal shares: name one under `majority`.")
        majority = MAJORITY if MAJORITY in sizes else first
        if not shares and sizes.keys().isdisjoint([MAJORITY, MINORITY]):
            log.warning(
                "The majority is '%s', which has most labelled rows. `majority` names another.", first
            )
    names, majority = standard_names(given, set(sizes), str(majority))
    renamed = dict(zip(given[labelled].tolist(), names[labelled].tolist(), strict=True))
    found = shares_of(names[labelled], {str(name): share for name, share in (shares or {}).items()}, renamed)
    return {
        "subpopulation": names,
        "majority": majority,
        "train_subpopulation": np.array(list(found)),
        "train_share": np.array(list(found.values())),
    }
