"""What a job wants of its runs."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from moonshape.formats.subset import Selection
from moonshape.store.stored_run import StoredRun

if TYPE_CHECKING:
    from moonshape.train.batches import Images
    from moonshape.train.scorer import Classifier


@dataclass(frozen=True)
class Goal:
    selections: list[Selection]  # the rows whose logits are wanted
    keeps_weights: bool = True  # of the models that it trains
    needs_weights: bool = False  # also of those that the store has
    # More rows to score in training. Without weights, that spares training again for them.
    in_passing: list[Selection] = field(default_factory=list)

    @cached_property
    def ids(self) -> np.ndarray:
        return np.concatenate([selection.ids for selection in self.selections])

    def store(
        self,
        run: StoredRun,
        step: int,
        classifier: "Classifier",
        record: dict[str, str],
        seconds: float,
        images: "Images | None" = None,
    ) -> None:
        """Score a model that has just trained, and commit it."""
        selections = [*self.selections, *self.in_passing]
        ids, logits = np.concatenate([each.ids for each in selections]), classifier.logits(selections, images)
        run.commit(
            step,
            record,
            seconds,
            ids,
            logits,
            classifier.weights() if self.keeps_weights or self.needs_weights else None,
        )

    def missing(self, run: StoredRun) -> list[int]:
        """The step counts at which the store does not yet have what is wanted."""
        return [step for step in sorted(run.stops) if not self._is_met(run, step)]

    def at(self, positions: np.ndarray) -> list[Selection]:
        """The rows at these ascending positions in `ids`."""
        starts = np.cumsum([0, *(len(rows) for _, rows in self.selections)])
        parts = np.split(positions, np.searchsorted(positions, starts[1:-1]))
        within = zip(self.selections, parts, starts, strict=False)
        return [Selection(subset, rows[part - start]) for (subset, rows), part, start in within]

    def _is_met(self, run: StoredRun, step: int) -> bool:
        model = run.scored(step, self.ids)
        if not (model or self.needs_weights) and run.lacks_only_validation(step, self.ids):
            return True
        return bool(model and (model.diverged or not self.needs_weights or model.weights()))
