"""The search for hidden groups: proposals from some training rows, and their trial on the others.

Any class has hard rows, and a group cut from those is behind on held-out rows too. So a proposal must also
be more than the hard end of its class. Either its groups help to predict held-out labels, or they stand
apart from the rest. docs/hidden-groups.md has the reasons, and how the thresholds were set.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from moonshape.hidden.plain_head import head_inputs, logistic
from moonshape.hidden.planes import Planes, weak_doubt

SHARES = (0.01, 0.03, 0.1, 0.25)  # of its cell, that a proposed group holds
USUAL_SHARE = 0.1  # rows are ranked by this proposal where none is confirmed
MIN_GROUP = 20  # rows
MIN_CELL = int(MIN_GROUP / max(SHARES))
MAX_CELLS, MAX_ROWS = 10, 20_000  # that are searched: they bound its time
FOLDS = 5
INVERSE_PENALTIES = (1, 3, 10, 30)

BEHIND = 0.1  # the least lag of some group. Others need only lag clearly: they are its counterparts
STANDARD_ERRORS = 2  # by which a lag, and a gain in prediction, must exceed zero
APART = 2.2  # a symmetric class has 1, and a class of photographs without a planted group up to 2
MAX_APART_SHARE = 0.1  # a larger group may be any common category, which always stands apart
# Wrong labels also pass for a group, but no head can serve both it and the rows that it looks like.
KEPT_LEAD = 0.5  # of a plain head's lead over chance, that a remedy must keep on groups and on rests
SURE = 0.25  # the quantile of a label's right answers, above which an answer overrules a row's label


@dataclass(frozen=True)
class Trial:
    """One share's groups, as the rows that did not define them bear them out."""

    share: float
    score: np.ndarray  # each row's, from the folds that did not hold it
    lag: np.ndarray  # how much less accurate a plain head is on each cell's group; 0 if that is unclear
    gain: np.ndarray  # each unit's log loss of the label under a plain head, less that with the groups
    apart: float  # how far the groups lie from their cells' middle, over how far the opposite ends do
    can_be_mended: bool  # a head to which groups and rests weigh the same does well on both

    @property
    def predicts(self) -> bool:
        return bool(self.gain.mean() > STANDARD_ERRORS * self.gain.std() / np.sqrt(len(self.gain)))

    @property
    def stands_apart(self) -> bool:
        return self.share <= MAX_APART_SHARE and self.apart >= APART


class Search:
    """`x` has principal components. `label`, `cell` and `unit` count from 0; a unit's rows share a fold."""

    def __init__(self, x: np.ndarray, label: np.ndarray, cell: np.ndarray, unit: np.ndarray) -> None:
        self.x, self.label, self.cell, self.unit = x, label, cell, unit
        self.inputs, self.fold = head_inputs(x, like=x), unit % FOLDS
        self.of_cell = label[np.unique(cell, return_index=True)[1]]
        plain = {each: self._held_out(2 * cell, each) for each in INVERSE_PENALTIES}
        self.inverse_penalty = min(plain, key=lambda each: self._losses(plain[each]).sum())
        self.plain_losses = self._losses(plain[self.inverse_penalty])
        self.is_right = self._by_label(plain[self.inverse_penalty]).argmax(axis=1) == label

    @cached_property
    def borne_out(self) -> list[Trial]:
        """The trials whose groups lag, and are more than the hard end of their cells."""
        trials = (self.trial(share) for share in SHARES if self.has_room(share).any())
        return [each for each in trials if each.lag.max() >= BEHIND and (each.predicts or each.stands_apart)]

    @property
    def confirmed(self) -> Trial | None:
        """Of those that can be mended, the one that predicts best; else the largest, if any."""
        trials = [trial for trial in self.borne_out if trial.can_be_mended]
        if predicting := [trial for trial in trials if trial.predicts]:
            return max(predicting, key=lambda trial: trial.gain.sum())
        return trials[-1] if trials else None

    def has_room(self, share: float) -> np.ndarray:
        """A mask of the cells that are large enough for a group of this share."""
        return np.bincount(self.cell) * share >= MIN_GROUP

    def planes(self, share: float, rows: np.ndarray | slice = slice(None)) -> Planes:
        # A very rare group fools a better head too, and that has fewer other errors to hide it among.
        seen = self.inputs if share == min(SHARES) else self.x
        return Planes.fit(self.x[rows], self.cell[rows], weak_doubt(seen[rows], self.label[rows]), share)

    def trial(self, share: float) -> Trial:
        has_room = self.has_room(share)
        scores = np.array([self.planes(share, fitted).score(self.x, self.cell) for fitted in self._fitted()])
        parts = 2 * self.cell + ((scores > 0) & has_room[self.cell])
        by_part = self._held_out(parts, self.inverse_penalty)
        held_out = self.fold, np.arange(len(self.x))
        score, part = scores[held_out], parts[held_out]
        cells = [self.cell == each for each in range(len(has_room))]
        lag = has_room * [_lag(self.is_right[rows], score[rows] > 0, self.unit[rows]) for rows in cells]
        apart = [_apart(score[cells[each]], share) for each in np.flatnonzero(lag >= BEHIND)]
        gain = np.bincount(self.unit, self.plain_losses - self._losses(by_part))
        sizes = np.bincount(part, minlength=by_part.shape[1]).clip(min=1)
        is_mended = self._by_label(by_part / sizes).argmax(axis=1) == self.label  # as `cells` answers
        lower = min(is_mended[part % 2 == side].mean() for side in np.unique(part % 2))
        chance = 1 / (self.label.max() + 1)
        can_be_mended = bool(lower - chance >= KEPT_LEAD * (self.is_right.mean() - chance))
        return Trial(share, score, lag, gain, float(np.mean(apart or 0)), can_be_mended)

    def mislabelled(self, x: np.ndarray, label: np.ndarray) -> np.ndarray:
        """A mask of the rows that look more like another label than many of that label's own rows do."""
        head = logistic(self.inputs, self.label, self.inverse_penalty)
        own, chances = head.predict_proba(self.inputs), head.predict_proba(head_inputs(x, like=self.x))
        right = [own[(self.label == each) & (own.argmax(axis=1) == each), each] for each in head.classes_]
        sure = np.array([np.quantile(each, SURE) if len(each) else 1 for each in right])
        predicted = chances.argmax(axis=1)
        return (predicted != label) & (chances.max(axis=1) > sure[predicted])

    def _fitted(self) -> Iterator[np.ndarray]:
        return (self.fold != fold for fold in range(FOLDS))

    def _held_out(self, parts: np.ndarray, inverse_penalty: float) -> np.ndarray:
        """Rows x parts: the probabilities from heads that tell each fold's `parts`, two to a cell, apart."""
        found = np.zeros((len(self.x), 2 * len(self.of_cell)))

        def fill(fitted: np.ndarray, part: np.ndarray) -> None:
            head = logistic(self.inputs[fitted], part[fitted], inverse_penalty)
            found[np.ix_(~fitted, head.classes_)] = head.predict_proba(self.inputs[~fitted])

        folds = zip(self._fitted(), np.broadcast_to(parts, (FOLDS, len(self.x))), strict=True)
        Parallel(require="sharedmem")(delayed(fill)(*fold) for fold in folds)
        return found

    def _by_label(self, by_part: np.ndarray) -> np.ndarray:
        return by_part @ np.eye(self.label.max() + 1)[self.of_cell.repeat(2)]

    def _losses(self, by_part: np.ndarray) -> np.ndarray:
        """Each row's log loss at the best temperature, so that being bolder alone gains nothing."""
        log_probability = np.log(self._by_label(by_part).clip(min=1e-12))

        def at(sharpness: float) -> np.ndarray:
            return -log_softmax(sharpness * log_probability, axis=1)[np.arange(len(self.x)), self.label]

        return at(minimize_scalar(lambda sharpness: at(sharpness).sum(), bounds=(0.2, 5)).x)


def searched_rows(x: np.ndarray, label: np.ndarray, cell: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """The rows of the cells that a weak head errs on most, of those with enough rows in enough folds.

    There are none unless two labels are left.
    """
    spread = np.bincount(np.unique(cell * FOLDS + unit % FOLDS) // FOLDS)
    errors = np.bincount(cell, weak_doubt(x, label) > 0)
    cells = [each for each in np.argsort(-errors, kind="stable") if spread[each] == FOLDS]
    cells = [each for each in cells if np.sum(cell == each) >= MIN_CELL]
    # The worst cell of a second label is always among them: one label alone has no errors.
    of_cell = label[np.unique(cell, return_index=True)[1]]
    others = [each for each in cells if of_cell[each] != of_cell[cells[0]]][:1]
    kept = list(dict.fromkeys([*others, *cells]))[:MAX_CELLS] if others else []
    return np.flatnonzero(np.isin(cell, kept))


def mean_and_error(is_right: np.ndarray, unit: np.ndarray) -> tuple[float, float]:
    """An accuracy, and its standard error between units."""
    by_unit = np.bincount(unit, is_right - is_right.mean())
    return float(is_right.mean()), float(np.sqrt(by_unit @ by_unit) / len(is_right))


def _lag(is_right: np.ndarray, in_group: np.ndarray, unit: np.ndarray) -> float:
    if in_group.all() or not in_group.any():
        return 0
    (own, own_error), (rest, error) = (mean_and_error(is_right[at], unit[at]) for at in (in_group, ~in_group))
    return rest - own if rest - own > STANDARD_ERRORS * np.hypot(own_error, error) else 0


def _apart(score: np.ndarray, share: float) -> float:
    low, middle, high = np.quantile(score, [share / 2, 0.5, 1 - share / 2])
    return float((high - middle) / max(middle - low, 1e-9))
