"""A converged head, for the few fits that precede the zoo. It needs no torch."""

import warnings
from typing import TYPE_CHECKING

import numpy as np

from moonshape.heads.projection import half_whitening

if TYPE_CHECKING:
    from sklearn.linear_model import LogisticRegression

MAX_ITERATIONS = 300


def head_inputs(x: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Principal components, half whitened on the rows `like`, as the zoo's heads get them."""
    return x * half_whitening(like.var(axis=0).clip(min=1e-18))


def logistic(
    inputs: np.ndarray, target: np.ndarray, inverse_penalty: float, weights: np.ndarray | None = None
) -> "LogisticRegression":
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and most fine-tuned studies fit none
    from sklearn.linear_model import LogisticRegression

    warnings.filterwarnings("ignore", category=ConvergenceWarning)  # catch_warnings is not for threads
    return LogisticRegression(C=inverse_penalty, max_iter=MAX_ITERATIONS).fit(inputs, target, weights)
