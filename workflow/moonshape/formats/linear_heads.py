"""Trained heads, as they are stored, scored and exported."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

UNTRAINED_MARGIN = 30  # a label without training rows has a logit so far below the lowest other


@dataclass(frozen=True)
class LinearHeads:
    """Models that share a projection: outputs = (features - mean) @ axes @ weight.T + bias."""

    mean: np.ndarray
    axes: np.ndarray  # features x components
    weight: np.ndarray  # models x outputs x components
    bias: np.ndarray  # models x outputs
    of_class: np.ndarray  # each output's class

    def logits(self, features: np.ndarray, models: slice = slice(None)) -> Iterator[np.ndarray]:
        """Each model's rows x classes, from rows x features."""
        components = (features - self.mean) @ self.axes
        for weight, bias in zip(self.weight[models], self.bias[models], strict=True):
            with np.errstate(invalid="ignore", over="ignore"):  # a head may have diverged
                logits = class_logits(components @ weight.T + bias, self.of_class)
            yield logits

    def layer(self, model: int) -> tuple[np.ndarray, np.ndarray]:
        """One model as a linear layer on the features themselves: its weight and its bias."""
        weight = self.weight[model].astype(float) @ self.axes.T
        return weight.astype(np.float32), (self.bias[model] - weight @ self.mean).astype(np.float32)


def class_logits(outputs: np.ndarray, of_class: np.ndarray) -> np.ndarray:
    """Rows x classes, from rows x outputs: the log of the summed exponentials of each class's outputs."""
    if np.array_equal(of_class, np.arange(len(of_class))):
        return outputs
    by_output, logits = outputs.T.copy(), []
    for own in (by_output[of_class == each] for each in np.unique(of_class)):
        top = own.max(axis=0)  # np.logaddexp is not vectorised, and takes several times as long
        logits.append(top + np.log(np.exp(own - top).sum(axis=0)))
    return np.array(logits).T


def with_untrained(logits: np.ndarray, trained_classes: np.ndarray, n_classes: int) -> np.ndarray:
    """Logits (... x classes) for all of a study's classes, from those for the ones with training rows."""
    if len(trained_classes) == n_classes:
        return logits
    every = np.repeat(logits.min(axis=-1, keepdims=True) - UNTRAINED_MARGIN, n_classes, axis=-1)
    every[..., trained_classes] = logits
    return every
