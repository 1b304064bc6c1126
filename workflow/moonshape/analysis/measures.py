"""Every accuracy as a weighted mean over groups of labelled test rows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from moonshape.formats.predictions import Zoo

Metric = Literal["accuracy", "balanced_accuracy"]

DOMINANT_LABEL = 0.75  # above this share of a subpopulation, plain accuracy rewards a constant guess
BLOCK = 2048  # rows in one matrix product
MIN_ROWS, MIN_UNITS = 20, 10  # a group with fewer rows, or with fewer clusters, is tiny


def kish(weights: np.ndarray) -> float:
    """How many equally weighted rows would be as precise as rows with these weights (Kish 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights))


@dataclass(frozen=True)
class Measure:
    """The accuracy within each group of rows, averaged with the groups' shares."""

    groups: list[tuple[float, np.ndarray]]  # (share, row indices)

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        return cls([(1.0, rows)])

    @classmethod
    def mix(cls, parts: Iterable[tuple[float, "Measure"]]) -> Self:
        """A weighted mean of measures. The weight of one without rows goes to the others."""
        groups = [(weight * share, rows) for weight, part in parts for share, rows in part.groups if weight]
        total = sum(share for share, _ in groups)
        return cls([(share / total, rows) for share, rows in groups])

    @classmethod
    def mean(cls, parts: Iterable["Measure"]) -> Self:
        return cls.mix((1.0, part) for part in parts)

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([np.array([], int), *(rows for _, rows in self.groups)])

    @property
    def weights(self) -> np.ndarray:
        """The weight of each of `rows`. They sum to 1."""
        return np.concatenate([[], *(np.full(len(rows), share / len(rows)) for share, rows in self.groups)])

    @property
    def effective_size(self) -> float:
        return round(kish(self.weights), 6) if self.groups else 0.0

    def is_tiny(self, unit: np.ndarray) -> bool:
        """Whether the score rests on too few rows or clusters to decide anything. `unit` is from `units`."""
        return self.effective_size < MIN_ROWS or len(np.unique(unit[self.rows])) < MIN_UNITS

    def within(self, mask: np.ndarray) -> "Measure":
        """The same measure on the rows in `mask` alone."""
        kept = ((share, rows[mask[rows]]) for share, rows in self.groups)
        return Measure.mix((share, Measure.of(rows)) for share, rows in kept if len(rows))

    def score(self, correct: np.ndarray) -> np.ndarray:
        """Each model's score, from `correct_rows`."""
        return self.rescore(correct, np.ones((1, len(correct)), np.float32))[0]

    def rescore(self, correct: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Scores (draws x models) where each row counts `counts` times (draws x rows). NaN without rows."""
        total, covered = np.zeros((len(counts), correct.shape[1])), np.zeros((len(counts), 1))
        for share, rows in self.groups:
            hits, size = np.zeros_like(total), np.zeros_like(covered)
            for block in np.split(rows, range(BLOCK, len(rows), BLOCK)):
                hits += counts[:, block] @ correct[block].astype(np.float32)
                size += counts[:, block].sum(axis=1, keepdims=True)
            total += share * hits / np.where(size > 0, size, 1)
            covered += share * (size > 0)
        # Rounding keeps equal scores equal, whatever the order of their sums.
        return (total / np.where(covered > 0, covered, np.nan)).clip(0, 1).round(12)


def correct_rows(zoo: Zoo) -> np.ndarray:
    """Whether each model is right on each row: rows x models."""
    return np.ascontiguousarray((zoo.predicted == zoo.label).T)


def units(zoo: Zoo) -> np.ndarray:
    """Number the independent units: each cluster, and each sample that is in none."""
    unit = np.arange(len(zoo.label))
    for names in (zoo.sample, zoo.cluster):
        if names is not None:
            unit = pd.factorize(np.where(names == "", unit, -1 - pd.factorize(names)[0]))[0]
    return unit


def labelled_rows(zoo: Zoo, *by: np.ndarray) -> dict[tuple, np.ndarray]:
    """The indices of the labelled rows for each combination of values in `by`, in sorted order."""
    rows = np.flatnonzero(zoo.label >= 0)
    groups = pd.Series(rows).groupby([values[rows] for values in by]).indices
    found = {key if isinstance(key, tuple) else (key,): rows[at] for key, at in groups.items()}
    return {key: found[key] for key in sorted(found) if "" not in key}


def subpopulation_rows(zoo: Zoo) -> dict[str, np.ndarray]:
    """The labelled rows of each subpopulation, the majority first."""
    rows = {str(name): rows for (name,), rows in labelled_rows(zoo, zoo.subpopulation).items()}
    return dict(sorted(rows.items(), key=lambda item: item[0] != zoo.majority))


def choose_metric(zoo: Zoo, asked: Metric | None = None) -> Metric:
    """Balanced accuracy if one label dominates a subpopulation. A tiny one has no say beside larger ones."""
    groups = list(subpopulation_rows(zoo).values())
    groups = [rows for rows in groups if len(rows) >= MIN_ROWS] or groups
    shares = (np.bincount(zoo.label[rows]).max() / len(rows) for rows in groups)
    return asked or ("balanced_accuracy" if max(shares, default=0) > DOMINANT_LABEL else "accuracy")


def main_measures(zoo: Zoo, metric: Metric) -> dict[str, Measure]:
    """The majority, minority, ID and OOD accuracy, and each subpopulation's if there are three or more."""
    each, unit = _subpopulations(zoo, metric), units(zoo)
    majority = each.get(zoo.majority, Measure([]))
    others = [part for name, part in each.items() if name != zoo.majority]
    # Tiny subpopulations stay out of the means. If all are tiny, their rows stand as one minority.
    counted = [part for part in others if not part.is_tiny(unit)]
    if others and not counted:
        counted = [by_metric(zoo, Measure.mean(others).rows, metric)]
    measures = {
        "majority_accuracy": majority,
        "minority_accuracy": Measure.mean(counted),
        "id_accuracy": in_distribution(zoo, metric),
        "ood_accuracy": Measure.mean([majority, *counted]),
    }
    return measures | {f"subpopulation:{name}": part for name, part in each.items() if len(each) > 2}


def cell_measures(zoo: Zoo) -> dict[str, Measure]:
    cells = _cells(zoo).items()
    return {_column("cell", zoo.classes[label], attribute): part for (label, attribute), part in cells}


def recall_measures(zoo: Zoo) -> dict[str, Measure]:
    groups = labelled_rows(zoo, zoo.subpopulation, zoo.label).items()
    return {_column("recall", name, zoo.classes[label]): Measure.of(rows) for (name, label), rows in groups}


def id_weights(zoo: Zoo) -> np.ndarray:
    """A weight for each row that gives the labelled rows the training shares. They sum to 1."""
    weights = np.zeros(len(zoo.label))
    for share, rows in in_distribution(zoo, "accuracy").groups:
        weights[rows] += share / len(rows)
    return weights


def by_metric(zoo: Zoo, rows: np.ndarray, metric: Metric) -> Measure:
    """The accuracy on these rows, or the mean of their classes' recalls."""
    if metric == "accuracy":
        return Measure.of(rows)
    label = zoo.label[rows]
    return Measure.mean(Measure.of(rows[label == value]) for value in np.unique(label))


def in_distribution(zoo: Zoo, metric: Metric) -> Measure:
    """Training shares weight the cells, else the subpopulations; with neither, the rows stand as they are."""
    if zoo.train_label is not None and zoo.train_attribute is not None:
        cells = _cells(zoo)
        trained = zip(zoo.train_label, zoo.train_attribute, zoo.train_share, strict=True)
        by_label: dict[int, list[tuple[float, Measure]]] = {}
        for label, attribute, share in trained:
            if share and (label, attribute) in cells:
                by_label.setdefault(label, []).append((share, cells[label, attribute]))
        if by_label and metric == "accuracy":
            return Measure.mix(part for parts in by_label.values() for part in parts)
        if by_label:
            return Measure.mean(Measure.mix(parts) for parts in by_label.values())
    each = _subpopulations(zoo, metric)
    shares = zip(zoo.train_subpopulation, zoo.train_share, strict=True)
    mixed = Measure.mix((share, each[name]) for name, share in shares if name in each)
    rows = np.flatnonzero(zoo.label >= 0)
    return mixed if mixed.groups or not len(rows) else by_metric(zoo, rows, metric)


def _column(kind: str, *names: str) -> str:
    """A bar or backslash within a name gets a backslash, so that different names give different columns."""
    return f"{kind}:" + "|".join(re.sub(r"[|\\]", r"\\\g<0>", str(name)) for name in names)


def _cells(zoo: Zoo) -> dict[tuple, Measure]:
    groups = {} if zoo.attribute is None else labelled_rows(zoo, zoo.label, zoo.attribute)
    return {cell: Measure.of(rows) for cell, rows in groups.items()}


def _subpopulations(zoo: Zoo, metric: Metric) -> dict[str, Measure]:
    return {name: by_metric(zoo, rows, metric) for name, rows in subpopulation_rows(zoo).items()}
