"""The `moonshape` estimate: score each model against the target's probable labels."""

import numpy as np

from moonshape.base.errors import some
from moonshape.estimate.components import features
from moonshape.estimate.coverage import distance, least_new_share, row_points, uncovered_share
from moonshape.estimate.evidence import Estimate, Estimator, Evidence, Unavailable
from moonshape.estimate.mixture import fit_cells
from moonshape.estimate.uncertainty import TargetShares

MIN_LABELLED = 30
MIN_HARD_MODELS = 3  # different ones, where only predicted labels are known: fewer cannot show a shift
MAX_UNCOVERED = 0.1  # a greater share of the target earns a notice, and widens the interval
# Named subpopulations are set aside if they leave this share of the shift, and this distance, unexplained.
MAX_UNEXPLAINED, NOTABLE_DISTANCE = 1 / 3, 0.1
# The standard deviation of the hidden change in log-odds, for each unit of unexplained distance, and at most.
HIDDEN_PER_DISTANCE, MAX_HIDDEN = 2.0, 0.5
HIDDEN_IF_EXPLAINED = 0.3  # the share of that which remains for a shift that named subpopulations explain

ASSUMED = (
    "The estimate assumes that the target holds the same {} as the labelled rows, only in other proportions."
)


def moonshape(evidence: Evidence) -> Estimate:
    """Each model's accuracy on the target with its margin, and the target's mix of subpopulations."""
    size = len(evidence.label)
    if size < MIN_LABELLED:
        raise Unavailable(f"it needs {MIN_LABELLED} labelled rows, and there are {size}")
    if evidence.hard and len({row.tobytes() for row in evidence.predicted}) < MIN_HARD_MODELS:
        raise Unavailable(f"it needs logits, or the predicted labels of {MIN_HARD_MODELS} different models")
    described = features(evidence)
    points = row_points(evidence, described)
    cells = fit_cells(described, evidence.label, evidence.subpopulation)
    notes = []

    # Latent cells explain any shift somehow, so with them all of it counts as unexplained.
    shift = distance(evidence, points, np.full(size, 1 / size))
    unexplained = shift.estimate
    if not cells.latent:
        unexplained = distance(evidence, points, cells.importance).at_least
        if unexplained > max(MAX_UNEXPLAINED * shift.estimate, NOTABLE_DISTANCE):
            cells = fit_cells(described, evidence.label, np.full(size, -1))
            unexplained = shift.estimate
            notes.append(
                "The target differs from the labelled rows in a way that no mix of their groups explains. "
                "The estimate therefore does without the groups, and its interval is wider."
            )

    hidden = max(_hidden(unexplained), HIDDEN_IF_EXPLAINED * _hidden(shift.estimate))
    shares = TargetShares(evidence, cells, hidden)
    value, margin = np.array([shares.right(row) for row in evidence.predicted]).T
    mixture = {name: shares.within(index) for index, name in enumerate(evidence.names) if not cells.latent}

    uncovered = uncovered_share(evidence, points)
    if evidence.lacking:
        uncovered = max(uncovered, least_new_share(evidence, unexplained))
        notes.append(
            f"No labelled row is from {some(evidence.lacking)}. If the target holds such rows, every "
            "estimate may be far off: label some."
        )
    if uncovered > MAX_UNCOVERED:
        margin, mixture = margin + uncovered, {}  # accuracy on those rows could be anything
        notes.append(
            f"The target lies outside what the labelled rows cover: {uncovered:.0%} of it or more is unlike "
            "them. Trust no estimate here until you have labelled some of the target's rows."
        )
    assumption = ASSUMED.format("kinds of row" if cells.latent else "groups and classes")
    return Estimate(value, margin, notes, assumption, mixture or None)


def _hidden(distance: float) -> float:
    return min(HIDDEN_PER_DISTANCE * distance, MAX_HIDDEN)


MOONSHAPE = Estimator(("moonshape",), lambda evidence: [moonshape(evidence)])
