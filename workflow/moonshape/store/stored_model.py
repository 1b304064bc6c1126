"""One trained network in the store: how it was trained, its logits so far and, if kept, its weights."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from moonshape.base.files import write_arrays
from moonshape.store.entry import Arrays, read_if_whole
from moonshape.store.row_values import RowValues

SAME = 1e-4  # logits that differ by less come from the same model


class StoredModel:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record_file = folder / "model.npz"
        self.weights_file = folder / "weights.npz"
        self.scores = RowValues(folder)

    @cached_property
    def record(self) -> dict[str, Any] | None:
        """`diverged`, the run's `seconds` so far and `trained_with`. None until the model is whole."""
        stored = read_if_whole(self.record_file)
        return json.loads(str(stored["record"])) if stored else None

    @property
    def diverged(self) -> bool:
        return bool(self.record and self.record["diverged"])

    @property
    def is_adopted(self) -> bool:
        """Whether release 0.1 trained it, which recorded no time."""
        return bool(self.record and self.record["seconds"] is None)

    def write(
        self, record: dict[str, Any], ids: np.ndarray, logits: np.ndarray, weights: Arrays | None
    ) -> None:
        """Add what the folder lacks. The record comes last, and makes the model count."""
        new = self.scores.lacking(ids)
        self.scores.add(ids[new], logits[new])
        if weights and not self.weights_file.exists():
            write_arrays(self.weights_file, weights)
        if not self.record:
            self.write_record(record)

    def write_record(self, record: dict[str, Any]) -> None:
        write_arrays(self.record_file, {"record": json.dumps(record)})
        self.record = record

    def weights(self) -> Arrays | None:
        """None unless they were kept, and are whole."""
        return read_if_whole(self.weights_file)

    def covers(self, ids: np.ndarray) -> bool:
        """Whether its logits of these rows are known."""
        return self.diverged or not len(self.scores.lacking(ids))

    def gave(self, ids: np.ndarray, logits: np.ndarray) -> bool:
        """Whether these are this model's logits, as far as its own are known."""
        known = list(self.scores.find(ids))
        return bool(known) and all(np.allclose(logits[at], own, rtol=SAME, atol=SAME) for at, own in known)

    def files(self) -> list[Path]:
        """Those that its answers so far have rested on."""
        return [self.record_file, *sorted(self.scores.used)]
