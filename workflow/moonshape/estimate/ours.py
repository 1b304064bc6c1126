"""The `moonshape` estimate: score each model against the target's probable labels."""

import numpy as np
from scipy.special import stdtrit

from moonshape.analysis.measures import kish
from moonshape.estimate.components import features
from moonshape.estimate.coverage import uncovered_share
from moonshape.estimate.evidence import Estimate, Evidence, Unavailable
from moonshape.estimate.mixture import Cells, fit_cells

MIN_LABELLED = 30
MIN_MODELS = 5  # fewer earn a note
MAX_UNCOVERED = 0.2  # a greater share of the target earns a notice
# A fit's own residuals are too small, and all zero if it separates the classes. These many errors are added.
UNSEEN_ERRORS, UNSEEN_ERRORS_IF_LATENT = 2, 7


def moonshape(evidence: Evidence) -> Estimate:
    if len(evidence.label) < MIN_LABELLED:
        raise Unavailable(f"it needs {MIN_LABELLED} labelled rows, and there are {len(evidence.label)}")
    described = features(evidence)
    cells = fit_cells(described, evidence.label, evidence.subpopulation)
    doubt = _mixture_doubt(evidence, cells)
    value, variance = np.array([_score(row, evidence, cells, doubt) for row in evidence.predicted]).T
    units = kish(np.bincount(evidence.unit, cells.importance))
    margin = stdtrit(max(units - 1, 1), 0.975) * np.sqrt(variance)

    notes = []
    if (uncovered := uncovered_share(evidence, described)) > MAX_UNCOVERED:
        margin += uncovered / 2  # accuracy on those rows could be anything
        notes.append(
            f"The target lies outside what the labelled rows cover: {uncovered:.0%} of it is unlike almost "
            "all of them. Trust no estimate here until you have labelled some of the target's rows."
        )
    if len(value) < MIN_MODELS:
        notes.append(
            f"The moonshape method tells rows apart by how the models differ. With fewer than {MIN_MODELS} "
            "models it can miss a shift, and its interval may be too narrow."
        )
    return Estimate(value, margin, notes)


def _score(predicted: np.ndarray, evidence: Evidence, cells: Cells, doubt: float) -> tuple[float, float]:
    """One model's expected accuracy on the target, and the mean square of its error."""
    right = cells.probability[:, predicted, np.arange(len(predicted))]
    chance = right.sum(axis=0)
    target, labelled = chance[evidence.target], chance[evidence.labelled]

    residual = cells.importance * ((predicted[evidence.labelled] == evidence.label) - labelled)
    unseen = UNSEEN_ERRORS_IF_LATENT if cells.latent else UNSEEN_ERRORS
    fit = residual @ residual + unseen / kish(cells.importance) ** 2
    luck = target @ (1 - target) / len(target) ** 2
    by_unit = np.bincount(evidence.unit, residual)
    clustering = max(1 + (by_unit @ by_unit - residual @ residual) / fit, 1)
    accuracies = right[:, evidence.target].mean(axis=1) / cells.mixture
    mixture = doubt * cells.mixture @ (accuracies - target.mean()) ** 2
    return target.mean(), (fit + luck + mixture) * clustering + residual.sum() ** 2


def _mixture_doubt(evidence: Evidence, cells: Cells) -> float:
    """The variance of the estimated mixture, as a share of that of one row's subpopulation."""
    member = cells.probability[..., evidence.target].sum(axis=1)
    explained = member.var(axis=1).sum() / max(1 - cells.mixture @ cells.mixture, 1e-9)
    noise = (1 - explained) * (1 / evidence.target_size + 1 / kish(cells.importance))
    return min(noise / max(explained, 1e-9), 1 / 3)  # at most that of a mixture drawn at random
