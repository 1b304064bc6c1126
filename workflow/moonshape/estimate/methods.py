"""Every method on the same evidence."""

from dataclasses import dataclass

import numpy as np

from moonshape.estimate.estimators import ESTIMATORS
from moonshape.estimate.estimators.probable_labels import MOONSHAPE
from moonshape.estimate.evidence import Estimate, Evidence, Unavailable

NAMES = [name for estimator in ESTIMATORS for name in estimator.names]
[OURS] = MOONSHAPE.names


@dataclass(frozen=True)
class Estimates:
    by_method: dict[str, Estimate]
    notes: list[str]


def estimate_all(evidence: Evidence) -> Estimates:
    """A method that the evidence does not allow leaves a note in place of its estimate."""
    by_method: dict[str, Estimate] = {}
    notes: list[str] = []
    for estimator in ESTIMATORS:
        try:
            by_method |= zip(estimator.names, estimator.estimate(evidence), strict=True)
        except Unavailable as reason:
            notes.append(f"No estimate by {' or '.join(estimator.names)}: {reason}.")
    classes = evidence.logits.shape[2]
    if absent := classes - len(np.unique(evidence.label)):
        notes.append(
            f"The labelled rows lack {absent} of the {classes} classes. "
            "If the target holds those, every estimate may be far off."
        )
    return Estimates(by_method, [note for found in by_method.values() for note in found.notes] + notes)
