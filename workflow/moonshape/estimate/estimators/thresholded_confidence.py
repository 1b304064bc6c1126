"""ATC (Garg et al. 2022): the share above the confidence that has as many ID rows below it as errors."""

import numpy as np

from moonshape.estimate.evidence import Estimate, Estimator, Evidence


def _estimate(evidence: Evidence) -> list[Estimate]:
    shares = []
    for accuracy, (labelled, target) in zip(evidence.id_accuracy, evidence.each_confidence(), strict=True):
        order = labelled.argsort()
        below = np.append(0, evidence.weight[order].cumsum())
        count = np.abs(below - (1 - accuracy)).argmin()
        threshold = np.append(labelled[order], np.inf)[count] if count else 0
        shares.append(np.mean(target >= threshold))
    return [Estimate(np.array(shares))]


ATC = Estimator(("ATC",), _estimate)
