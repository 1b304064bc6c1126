"""What is known of a study's rows, apart from their content."""

import hashlib
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from moonshape.formats.splits import TEST, TRAIN, VALIDATION

MAX_ROWS = 1_000_000  # of a source
ATTRIBUTE = "attribute_"  # prefix of the arrays of `attributes`


@dataclass(frozen=True, kw_only=True)
class Rows:
    """The training rows come first. Text arrays have numpy's `U` dtype, and "" for unknown."""

    ids: np.ndarray  # a hash of each row's content, on which stages join; equal for copies
    sample: np.ndarray  # the user's name for the row
    split: np.ndarray
    label: np.ndarray  # int64 index into `classes`; -1 on target rows
    attribute: np.ndarray
    subpopulation: np.ndarray
    cluster: np.ndarray
    attributes: dict[str, np.ndarray]  # with several attribute columns, each one's values
    classes: list[str]

    @cached_property
    def n_train(self) -> int:
        return int((self.split == TRAIN).sum())

    @property
    def lacks_groups(self) -> bool:
        """Whether the source gave too few attributes for subpopulations. The `find` rule assigns them."""
        return not (self.subpopulation != "").any()

    @cached_property
    def scored(self) -> np.ndarray:
        """The indices of the rows that models are scored on: test rows, then validation rows."""
        return np.concatenate([np.flatnonzero(self.split == split) for split in (TEST, VALIDATION)])

    @cached_property
    def trained_classes(self) -> np.ndarray:
        """Indices into `classes`. A model has no output for a label that only test rows have."""
        return np.unique(self.label[: self.n_train])

    @cached_property
    def held_out(self) -> np.ndarray:
        """The indices of the half of the validation rows that an algorithm may fit on, by content."""
        rows = np.flatnonzero((self.split == VALIDATION) & np.isin(self.label, self.trained_classes))
        digests = (hashlib.sha256(unit.encode()).digest() for unit in self.units(rows))
        return rows[np.array([digest[0] % 2 for digest in digests], bool)]

    def units(self, rows: np.ndarray) -> np.ndarray:
        """A name for each of these rows, which copies and the rows of one cluster share."""
        return np.where(self.cluster[rows] == "", self.ids[rows].astype(str), self.cluster[rows])

    def arrays(self) -> dict[str, Any]:
        """The fields of `Rows`, under their names in a file."""
        arrays = {key.name: getattr(self, key.name) for key in fields(Rows)}
        return arrays | {ATTRIBUTE + name: values for name, values in arrays.pop("attributes").items()}

    @staticmethod
    def fields_from(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
        """Undo `arrays`."""
        attributes = {key.removeprefix(ATTRIBUTE): arrays[key] for key in arrays if key.startswith(ATTRIBUTE)}
        plain = {key: values for key, values in arrays.items() if not key.startswith(ATTRIBUTE)}
        return plain | {"attributes": attributes, "classes": arrays["classes"].astype(str).tolist()}
