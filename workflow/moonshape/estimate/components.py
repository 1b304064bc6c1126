"""The zoo's outputs as a few numbers for each row and class."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.linalg.blas import sgemm
from sklearn.utils.extmath import randomized_svd

from moonshape.estimate.evidence import Evidence

COMPONENTS = 30
CLIP = 4.0  # times the length of a typical row: one wild logit must not become a component
SAMPLE = 8192  # points that find the components, at most
BLOCK_ENTRIES = 2**23


@dataclass(frozen=True)
class Features:
    of_class: np.ndarray  # components x classes x rows: how the models speak for this class on this row
    of_row: np.ndarray  # components x rows: where the row lies, and how decided the models are


def features(evidence: Evidence) -> Features:
    """Principal components across the models. All classes share them, so many classes need no more labels."""
    shape = (evidence.logits.shape[2], len(evidence.rows))
    points = _sample(shape[0] * shape[1])
    axes = _principal_axes(np.concatenate([block[:, points] for block in _standard_logits(evidence)]))
    of_class, start = np.zeros((len(axes), shape[0] * shape[1]), np.float32), 0
    for block in _standard_logits(evidence):  # adds in place, without a second array of this size
        sgemm(1, block.T, axes[:, start : start + len(block)].T, 1, of_class.T, overwrite_c=True)
        start += len(block)
    stacked, of_class = of_class.reshape(-1, shape[1]), of_class.reshape(-1, *shape)
    place, decisiveness = _principal_axes(stacked[:, _sample(shape[1])]) @ stacked, of_class.std(axis=1)
    of_row = np.concatenate([place, decisiveness], dtype=float)
    return Features(of_class, of_row - of_row.mean(axis=1, keepdims=True))


def _standard_logits(evidence: Evidence) -> Iterator[np.ndarray]:
    """Blocks of models x (classes x rows), free of each model's scale and of its bias toward a class."""
    models = map(_standardised, evidence.each_logits())
    size = max(1, BLOCK_ENTRIES // (evidence.logits.shape[2] * len(evidence.rows)))
    while block := list(islice(models, size)):
        yield np.array(block)


def _standardised(logits: np.ndarray) -> np.ndarray:
    logits = logits - logits.mean(axis=0)
    centred = logits - logits.mean(axis=1, keepdims=True)
    limit = CLIP * len(logits) ** 0.5
    return (centred / (centred.std() + 1e-9)).clip(-limit, limit).astype(np.float32).ravel()


def _sample(size: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(size, min(size, SAMPLE), replace=False))


def _principal_axes(points: np.ndarray) -> np.ndarray:
    """Components x dimensions, from dimensions x points. The first component gets variance 1, others less."""
    axes, spread, _ = randomized_svd(points, min(COMPONENTS, *points.shape), n_iter=2, random_state=0)
    return axes.T / max(float(spread[0]) / points.shape[1] ** 0.5, 1e-3)
