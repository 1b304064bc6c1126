"""Values that are computed once for each row's content: a model's logits, or a backbone's features."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from moonshape.base.errors import InputError
from moonshape.base.files import write_arrays
from moonshape.store.entry import read_if_whole


class RowValues:
    """A folder of files that never change, each with some rows' ids and values."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.used: set[Path] = set()  # the files that answers have come from

    def add(self, ids: np.ndarray, values: np.ndarray) -> None:
        """Store a vector for each id."""
        if len(ids):
            path = self.folder / f"rows-{hashlib.sha256(ids.tobytes()).hexdigest()[:16]}.npz"
            write_arrays(path, {"ids": ids, "values": values})
            self.used.add(path)

    def lacking(self, ids: np.ndarray) -> np.ndarray:
        """The positions in `ids` that have no value yet. Of copies, only the first."""
        wanted = np.zeros(len(ids), bool)
        wanted[np.unique(ids, return_index=True)[1]] = True
        for positions, _ in self.find(ids):
            wanted[positions] = False
        return np.flatnonzero(wanted)

    def get(self, ids: np.ndarray) -> np.ndarray:
        """The values of these rows, in their order."""
        values, count = np.empty((0, 0), np.float32), 0
        for positions, found in self.find(ids):
            values = values if count else np.empty((len(ids), found.shape[1]), np.float32)
            values[positions], count = found, count + len(positions)
        if count < len(ids):
            raise InputError(f"{self.folder} lacks some rows. Run the same command again to compute them.")
        return values

    def find(self, ids: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Positions in `ids` and their values, a file at a time. Each position comes at most once."""
        open_positions = np.argsort(ids)
        for path in sorted(self.folder.glob("rows-*.npz")):
            if not (index := read_if_whole(path, "ids")):
                continue
            wanted, stored = ids[open_positions], index["ids"]
            first = np.searchsorted(wanted, stored)
            copies = np.searchsorted(wanted, stored, "right") - first
            if copies.any() and (content := read_if_whole(path, "values")):
                self.used.add(path)
                taken = np.repeat(first - copies.cumsum() + copies, copies) + np.arange(copies.sum())
                yield open_positions[taken], np.repeat(content["values"], copies, axis=0)
                open_positions = np.delete(open_positions, taken)
