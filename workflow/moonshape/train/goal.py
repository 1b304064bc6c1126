"""What a job wants of its runs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from moonshape.formats.subset import Selection
from moonshape.store.stored_run import StoredRun


@dataclass(frozen=True)
class Goal:
    selections: list[Selection]  # the rows whose logits are wanted
    keep_bytes: float = np.inf  # larger weights are not stored
    needs_weights: bool = False

    @cached_property
    def ids(self) -> np.ndarray:
        return np.concatenate([selection.ids for selection in self.selections])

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
        return bool(model and (model.diverged or not self.needs_weights or model.weights()))
