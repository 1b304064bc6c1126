"""Telling a model from another column that merely looks like one, such as a `smoker` of 0 and 1."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from moonshape.base.errors import InputError, some
from moonshape.imports.class_columns import leaning
from moonshape.imports.classes import UNLABELLED, as_digit
from moonshape.imports.logits import Output
from moonshape.tables.headers import words

OUTPUT = re.compile(
    r"(?i)(?<![^\W_])(y_?(hat|pred|prob|proba|score)|p|pred(s|icted|ictions?)?|prob(s|a|as|ability|abilities)?"
    r"|logits?|scores?|outputs?|confidence)([-_ ]?(label|class))?(?![^\W_])"
)
MODEL = re.compile(
    r"model|clf|classifier|baseline|dummy|untrained|epoch|checkpoint|ckpt|pred(icted|iction)?|prob(a|ability)?"
    r"|logits?|.*(net|bert|boost|forest|tree)|vit|cnn|mlp|svm|svc|knn|gbm|lgbm|xgb|logreg|logistic|linear|bayes"
    r"|ensemble|tiny|small|base|large"
)
FACT = re.compile(r"is|has|sex|gender|male|female|race|age|smoker|correct|weight|fold|flag|target|truth")
CLEAR, CHANCE = 5, 3  # in standard errors: a link with the label that is beyond doubt, and one that is not
WEAK = 1 / 3  # of the best column's link


def without_output_words(title: str) -> str:
    """`tree` for `tree_probability`, and "" for `y_pred`."""
    return OUTPUT.sub("", title).strip("-_.:/ ")


def is_named_as_model(title: str) -> bool:
    return any(map(MODEL.fullmatch, words(title)))


def check_no_spare(outputs: dict[str, Output], label: pd.Series) -> None:
    """Refuse to guess about columns that could be models, but whose names and values speak against it.

    A zoo needs its weak models. So a weak column passes if its name is a model's, or like a strong column's.
    """
    single = {title: one for title, one in outputs.items() if one.ndim == 1}
    unnamed = [title for title in single if not is_named_as_model(title)]
    if not unnamed:
        return
    label = label.mask(label == UNLABELLED, "")
    codes, names = pd.factorize(label.mask(label == ""))
    truth = {as_digit(name): at for at, name in enumerate(names.tolist())}
    links = {title: _link(one, label, codes, truth) for title, one in outputs.items()}
    error, best = 1 / np.sqrt(max(1, (codes >= 0).sum())), max(links.values())
    least = max(CHANCE * error, WEAK * best) if best > CLEAR * error else -np.inf
    strong = Counter(_family(title) for title, link in links.items() if link >= least)
    doubtful = [
        title
        for title in unnamed
        if not strong[_family(title)]
        or (strong[_family(title)] == 1 and len(outputs) > 1 and any(map(FACT.fullmatch, words(title))))
    ]
    if doubtful:
        raise InputError(
            f"{some(doubtful, 12)} could be a model, but seems to describe the rows. If it does, "
            "list it under "
            "`columns: {ignore: [...]}`. Or list the models under `columns: {models: [...]}`, "
            "where '*' is all."
        )


def _family(title: str) -> str:
    """What `m1` and `m2`, or `run a` and `run b`, have in common."""
    return next(iter(words(title)), "")


def _link(one: Output, label: pd.Series, codes: np.ndarray, truth: dict[str, int]) -> float:
    """How closely an output follows the labels, from 0 to 1: Cohen's kappa, or a score's correlation."""
    if one.ndim == 2:
        return 0.0
    if not isinstance(one, pd.Series) or truth.keys().isdisjoint(map(as_digit, one.unique().tolist())):
        scores = pd.factorize(one, sort=True)[0] if isinstance(one, pd.Series) else one
        return abs(leaning(np.asarray(scores, float), label)) if len(truth) == 2 else 1.0
    guesses, distinct = pd.factorize(one)
    predicted = np.array([truth.get(as_digit(text), len(truth)) for text in distinct.tolist()])[guesses]
    predicted, actual = predicted[codes >= 0], codes[codes >= 0]
    by_chance = np.bincount(predicted, minlength=len(truth) + 1)[actual].mean() / len(actual)
    return float(((predicted == actual).mean() - by_chance) / (1 - by_chance)) if by_chance < 1 else 0.0
