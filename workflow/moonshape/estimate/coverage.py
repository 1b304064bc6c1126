"""Whether the labelled rows can speak for the target."""

import numpy as np

from moonshape.estimate.components import Features
from moonshape.estimate.evidence import Evidence

STRAGGLERS = 2  # a region with so few labelled rows is not covered
RIDGE = 1e-3


def uncovered_share(evidence: Evidence, features: Features) -> float:
    """The share of the target that is more target-like than all labelled rows but the stragglers."""
    rows = np.arange(len(evidence.rows))
    consensus = [np.bincount(votes).argmax() for votes in evidence.predicted.T]
    x = np.concatenate([features.of_class[:, consensus, rows], features.of_row, np.ones((1, len(rows)))])

    # Ridge regression tells the two sides apart; each row is scored by the fit that leaves it out.
    on_target = rows >= len(evidence.label)
    weight = np.where(on_target, 0.5 / evidence.target_size, 0.5 / len(evidence.label))
    solved = np.linalg.solve((x * weight) @ x.T + RIDGE * np.eye(len(x)), x * weight)
    leverage = (x * solved).sum(axis=0)
    score = (solved @ on_target @ x - leverage * on_target) / (1 - leverage)
    edge = np.sort(score[evidence.labelled])[-1 - STRAGGLERS]
    # Leaving a row out lowers a target row's score and lifts a labelled row's, so equal rows stay covered.
    return float(np.mean(score[evidence.target] > edge))
