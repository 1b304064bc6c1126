"""A study's results, as figures, pages and notebooks read them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np
import pandas as pd

from moonshape.analysis.accuracy import SCORES, baseline, varied_keys
from moonshape.analysis.agreement import evenly_spaced, read_agreement
from moonshape.analysis.phrases import as_html
from moonshape.analysis.row_predictions import row_table, target_table
from moonshape.analysis.sentences import QUESTIONS, answers, headline, shipped
from moonshape.analysis.stored_tables import read_accuracy, read_parquet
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
    groups: pd.DataFrame | None = field(default=None, repr=False)  # groups.csv; None if stored without it

    @property
    def home(self) -> Path | None:
        """The folder that has the study's subset. Partial results lie one below it."""
        folder = self.folder
        return folder.parent if folder and folder.parts[-2:] == (self.name, "partial") else folder

    @cached_property
    def baseline(self) -> np.ndarray:
        """A mask of the models that the summary's trend and curve describe. The others are remedies."""
        return baseline(self.accuracy) if "n_baseline" in self.summary else np.ones(len(self.accuracy), bool)

    @cached_property
    def shipped(self) -> str | None:
        """The model that the answers tell the user to ship."""
        return shipped(self.summary)

    @cached_property
    def rows(self) -> pd.DataFrame | None:
        """rows.csv. None for a study without predictions."""
        return row_table(self.zoo, self.shipped, self.summary.get("names", {})) if self.zoo else None

    @cached_property
    def target(self) -> pd.DataFrame | None:
        """target.csv. None for a study without unlabelled rows or without a chosen model."""
        if self.shipped and self.summary["n_target"] and self.zoo:
            return target_table(self.zoo, self.shipped)
        return None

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

    @cached_property
    def agreement_models(self) -> np.ndarray:
        """The rows of `accuracy` that the agreement matrices hold: all, unless they would be too large."""
        held = max(map(len, (self.agreement or {}).values()), default=0)
        return evenly_spaced(len(self.accuracy), held)

    def _repr_html_(self) -> str:
        """What Jupyter shows: the answers, and the scores of the best model by each measure."""
        marked = map(as_html, answers(self.summary))
        pairs = zip(QUESTIONS, marked, strict=True)
        scores = self.accuracy.set_index("model").filter(SCORES).dropna(axis="columns")
        usual = (self.summary.get("id_pick") or {}).get("model")
        shown = scores.loc[scores.index.isin([self.shipped, usual, *scores.idxmax()])]
        return (
            f"<h3>{escape(self.title)}: {escape(headline(self.summary))}</h3>"
            + "".join(f"<p><b>{question}</b> {answer}</p>" for question, answer in pairs)
            + shown.to_html(float_format="{:.1%}".format, border=0)
        ).replace("$", "<span>$</span>")  # else Jupyter sets the text between two of them as a formula


def load_study(folder: str | Path) -> Results:
    """Open `results/<study>/`."""
    folder = Path(folder).absolute()
    if not (folder / "summary.json").is_file():
        raise InputError(f"{folder} has no summary.json: give the folder results/<study> of a built study.")
    summary = read_json(folder / "summary.json")
    predicted = summary["source"] == "predictions"
    if predicted and (folder / "predictions.npz").exists() and not is_zipfile(folder / "predictions.npz"):
        Zoo.load(folder / "predictions.npz")  # it was cut off: this raises the error that says so
    return Results(
        summary["study"],
        summary["title"],
        read_accuracy(folder, summary["source"]),
        summary,
        folder,
        (lambda: Zoo.load(folder / "predictions.npz")) if predicted else None,
        (lambda: read_agreement(folder / "agreement.npz")) if predicted else None,
        read_parquet(folder / "groups.parquet") if "finding" in summary else None,
    )
