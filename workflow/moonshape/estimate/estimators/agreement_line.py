"""ALine-S and ALine-D (Baek et al. 2022), from the line through the pairs' ID and target agreement."""

import numpy as np
from scipy.sparse.linalg import cg

from moonshape.analysis.agreement import agreement, cross_run_pairs
from moonshape.analysis.fits import from_probit, probit
from moonshape.estimate.evidence import Estimate, Estimator, Evidence, Unavailable

KEPT_AGREEMENT = (0.05, 0.98)


def _estimate(evidence: Evidence) -> list[Estimate]:
    source, target = _id_agreement(evidence), agreement(evidence.predicted[:, evidence.target])
    low, high = KEPT_AGREEMENT
    kept = cross_run_pairs(evidence.run)  # checkpoints of one run agree more than their accuracies explain
    kept &= (np.minimum(source, target) >= low) & (np.maximum(source, target) <= high)
    x, y = probit(source[kept], len(evidence.label)), probit(target[kept], evidence.target_size)
    if not len(x) or np.ptp(x) < 1e-6:
        raise Unavailable(
            f"too few pairs of models from different runs agree on {low:.0%} to {high:.0%} of the rows"
        )
    slope = np.cov(x, y, bias=True)[0, 1] / x.var()
    bias = y.mean() - slope * x.mean()
    on_line = slope * probit(evidence.id_accuracy, len(evidence.label)) + bias

    # ALine-D's equations say that a pair's mean offset from ALine-S is its agreement's offset from the line.
    # These are their normal equations. An offset that they leave open stays at zero.
    pairs = np.zeros(kept.shape)
    pairs[kept] = y - slope * x - bias
    sums = 2 * (pairs.sum(axis=0) + pairs.sum(axis=1))
    pairs[:] = kept | kept.T
    np.fill_diagonal(pairs, pairs.sum(axis=1))
    offset = cg(pairs, sums, rtol=1e-8, atol=1e-10)[0]
    return [Estimate(from_probit(on_line)), Estimate(from_probit(on_line + offset))]


def _id_agreement(evidence: Evidence) -> np.ndarray:
    predicted = evidence.predicted[:, evidence.labelled]
    total = np.zeros((len(predicted),) * 2, np.float32)
    for weight, count in zip(*np.unique(evidence.weight, return_counts=True), strict=True):
        total += float(weight * count) * agreement(predicted[:, evidence.weight == weight])
    return total


ALINE = Estimator(("ALine-S", "ALine-D"), _estimate)
