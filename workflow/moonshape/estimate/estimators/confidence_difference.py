"""DoC (Guillory et al. 2021): accuracy falls by as much as the mean top probability does."""

import numpy as np

from moonshape.estimate.evidence import Estimate, Estimator, Evidence


def _estimate(evidence: Evidence) -> list[Estimate]:
    change = [target.mean() - labelled @ evidence.weight for labelled, target in evidence.each_confidence()]
    return [Estimate(np.clip(evidence.id_accuracy + change, 0, 1))]


DOC = Estimator(("DoC",), _estimate)
