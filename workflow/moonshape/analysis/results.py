"""A study's results, as figures, pages and notebooks read them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from moonshape.analysis.accuracy import varied_keys
from moonshape.analysis.agreement import read_agreement
from moonshape.analysis.stored_tables import read_accuracy
from moonshape.base.errors import InputError
from moonshape.base.files import read_json
from moonshape.formats.predictions import Zoo


@dataclass(frozen=True)
class Results:
    name: str
    title: str
    accuracy: pd.DataFrame = field(repr=False)  # accuracy.csv
    summary: dict[str, Any] = field(repr=False)  # summary.json
    folder: Path | None = None  # None for a diagnosis of arrays
    get_zoo: Callable[[], Zoo] | None = field(default=None, repr=False)
    get_agreement: Callable[[], dict[str, np.ndarray]] | None = field(default=None, repr=False)

    @cached_property
    def keys(self) -> list[str]:
        """The grid keys that take more than one value."""
        return varied_keys(self.accuracy)

    @cached_property
    def zoo(self) -> Zoo | None:
        """The predictions, read on first use. None for a study of accuracies alone."""
        return self.get_zoo() if self.get_zoo else None

    @cached_property
    def agreement(self) -> dict[str, np.ndarray] | None:
        """A matrix for each subpopulation, read on first use. None for a study of accuracies alone."""
        return self.get_agreement() if self.get_agreement else None


def load_study(folder: str | Path) -> Results:
    """Open `results/<study>/`."""
    folder = Path(folder).absolute()
    if not (folder / "summary.json").is_file():
        raise InputError(f"{folder} has no summary.json: give the folder results/<study> of a built study.")
    summary = read_json(folder / "summary.json")
    predicted = summary["source"] == "predictions"
    return Results(
        summary["study"],
        summary["title"],
        read_accuracy(folder, summary["source"]),
        summary,
        folder,
        (lambda: Zoo.load(folder / "predictions.npz")) if predicted else None,
        (lambda: read_agreement(folder / "agreement.npz")) if predicted else None,
    )
