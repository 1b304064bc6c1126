"""From features to a head's inputs, on one scale whatever the data, so that one grid of rates fits all."""

from dataclasses import dataclass
from typing import Self

import numpy as np

COMPONENTS = 256  # or four for each class, if that is more
FITTED_ROWS = 50_000  # rows are in random order, and so many settle the components
NEGLIGIBLE = 1e-6  # of the first component's variance: rounding error in float32


@dataclass(frozen=True)
class Projection:
    """(features - mean) @ axes. The first input is no part of it: it is the constant `intercept`."""

    mean: np.ndarray
    axes: np.ndarray  # features x components
    variance: np.ndarray  # of each component on the training rows

    @classmethod
    def principal(cls, features: np.ndarray, n_classes: int) -> Self:
        """The training rows' first principal components, with a total variance of 1."""
        mean = features[:FITTED_ROWS].mean(axis=0, dtype=float).astype(np.float32)
        centred = features[:FITTED_ROWS] - mean
        variance, axes = np.linalg.eigh((centred.T @ centred).astype(float) / len(centred))
        kept = min(max(COMPONENTS, 4 * n_classes), max(1, (variance > NEGLIGIBLE * variance[-1]).sum()))
        variance, axes = variance[::-1][:kept].clip(min=1e-30), axes[:, ::-1][:, :kept]
        axes = axes * np.sign(axes[abs(axes).argmax(axis=0), np.arange(kept)])  # LAPACK's signs are arbitrary
        return cls(mean, axes.astype(np.float32), variance)._scaled(np.ones(kept))

    @classmethod
    def joined(cls, parts: list[Self], features: list[np.ndarray], n_classes: int) -> Self:
        """The principal components of several sets of features, of which each weighs the same."""
        side_by_side = np.hstack([part(x[:FITTED_ROWS]) for part, x in zip(parts, features, strict=True)])
        second = cls.principal(side_by_side, n_classes)
        blocks = np.split(second.axes, np.cumsum([part.axes.shape[1] for part in parts[:-1]]))
        axes = np.vstack([part.axes @ block for part, block in zip(parts, blocks, strict=True)])
        return cls(np.concatenate([part.mean for part in parts]), axes, second.variance)

    def half_whitened(self) -> Self:
        return self._scaled(half_whitening(self.variance))

    @property
    def intercept(self) -> float:
        """As large as the first component, so that any rate that suits it suits the bias too."""
        return float(self.variance[0] ** 0.5)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return (features - self.mean) @ self.axes

    def _scaled(self, factors: np.ndarray) -> Self:
        factors = factors / np.sqrt(self.variance @ factors**2)
        return type(self)(self.mean, (self.axes * factors).astype(np.float32), self.variance * factors**2)


def half_whitening(variance: np.ndarray) -> np.ndarray:
    """The factors by which each component's variance becomes its square root, and their sum 1.

    The faint components are then learnt within a few thousand steps. The strong ones still come first,
    as they do for a network, so weak heads lean on whatever is most salient.
    """
    deviation = np.sqrt(variance)
    return 1 / np.sqrt(deviation * deviation.sum())
