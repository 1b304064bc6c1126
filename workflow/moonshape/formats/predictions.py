"""`predictions.npz`: the one form in which every zoo reaches the analysis."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from moonshape.base.files import read_arrays, write_arrays

MAJORITY, MINORITY = "majority", "minority"
SETTING = "setting_"  # prefix of the arrays that hold each model's grid keys
MAPPINGS = {"settings": SETTING, "attributes": "attribute_", "own_names": "own_name_", "inputs": "input_"}
VALIDATION = "validation_"  # prefix of the validation rows' arrays
ROW_ARRAYS = ("logits", "label", "subpopulation", "sample", "attribute", "cluster")


@dataclass(frozen=True)
class Zoo:
    """Many models' logits on the same test rows. Text arrays have numpy's `U` dtype, and "" for unknown."""

    logits: np.ndarray  # models x rows x classes, finite; one-hot if `hard`
    label: np.ndarray  # class index of each row, -1 if unlabelled
    subpopulation: np.ndarray  # "majority" and "minority", or three or more names
    model: np.ndarray
    run: np.ndarray
    classes: np.ndarray
    # The training set, as a table: a share for each label-attribute cell, or for each subpopulation.
    train_share: np.ndarray  # sums to 1
    train_subpopulation: np.ndarray
    train_label: np.ndarray | None = None  # class index; with `train_attribute`, None if cells are unknown
    train_attribute: np.ndarray | None = None
    train_size: int | None = None
    majority: str = MAJORITY  # the subpopulation on the horizontal axis
    sample: np.ndarray | None = None  # an id for each row
    attribute: np.ndarray | None = None
    # With several attribute columns: each one's values, by its name. `attribute` is then their intersection.
    attributes: dict[str, np.ndarray] = field(default_factory=dict)
    own_names: dict[str, str] = field(default_factory=dict)  # the user's words for "majority" and "minority"
    cluster: np.ndarray | None = None  # rows that belong together, such as one patient's
    settings: dict[str, np.ndarray] = field(default_factory=dict)  # grid key -> each model's value
    hard: bool = False  # only predicted labels are known
    runs_known: bool = True  # if not, each model stands as its own run
    diverged: np.ndarray = field(default_factory=lambda: np.array([], str))  # models that are left out
    unfinished: int = 0  # models that are still to train; above zero, the results are partial
    inputs: dict[str, str] = field(default_factory=dict)  # of a table: each input column's kind
    caveats: np.ndarray = field(default_factory=lambda: np.array([], str))  # sentences on how it was made
    search: str = "null"  # JSON: what the search for hidden groups found, if there was one
    witnesses: np.ndarray | None = None  # like `logits`, of models that only inform the estimates
    validation: "Zoo | None" = None  # the same models on the labelled rows that are set aside for choosing

    @cached_property
    def predicted(self) -> np.ndarray:
        """Class indices, models x rows."""
        predicted = np.empty(self.logits.shape[:2], np.min_scalar_type(-len(self.classes)))
        for index, logits in enumerate(self.logits):  # a model at a time: argmax returns int64
            predicted[index] = logits.argmax(axis=1)
        return predicted

    @property
    def attribute_columns(self) -> dict[str, np.ndarray]:
        """Each one's values by its name, whether there are several, one or none."""
        return self.attributes or ({} if self.attribute is None else {"attribute": self.attribute})

    @property
    def attribute_or_subpopulation(self) -> np.ndarray:
        return self.subpopulation if self.attribute is None else self.attribute

    def save(self, path: str | Path) -> None:
        """Write the zoo as one file of plain arrays."""
        write_arrays(path, self.arrays())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a file from `save`. The user's own files come in through the import rule."""
        return cls.from_arrays(read_arrays(path))

    def arrays(self) -> dict[str, Any]:
        """Every part under its name in the file."""
        arrays = {key.name: getattr(self, key.name) for key in fields(self)}
        for name, prefix in MAPPINGS.items():
            arrays |= {prefix + key: values for key, values in arrays.pop(name).items()}
        if validation := arrays.pop("validation"):
            of_rows = validation.arrays().items()
            arrays |= {VALIDATION + key: values for key, values in of_rows if key.startswith(ROW_ARRAYS)}
        return {key: value for key, value in arrays.items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        """Undo `arrays`."""
        values: dict[str, Any] = {key: array if array.ndim else array.item() for key, array in arrays.items()}

        def take(prefix: str) -> dict[str, Any]:
            return {
                key.removeprefix(prefix): values.pop(key) for key in list(values) if key.startswith(prefix)
            }

        if take(VALIDATION):
            of_rows = (VALIDATION, *ROW_ARRAYS, "witnesses")
            shared = {key: array for key, array in arrays.items() if not key.startswith(of_rows)}
            own = {key.removeprefix(VALIDATION): arrays[key] for key in arrays if key.startswith(VALIDATION)}
            values["validation"] = cls.from_arrays(shared | own)
        values |= {name: take(prefix) for name, prefix in MAPPINGS.items()}
        return cls(**values)
