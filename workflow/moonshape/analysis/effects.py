"""Which grid keys move a model along the curve, and which off it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from moonshape.analysis.accuracy import varied_keys
from moonshape.analysis.curve import Curve
from moonshape.analysis.levels import level_names

MAX_LEVELS = 12  # a number with more values is cut into quartiles; a text with more is a name, not a setting


@dataclass(frozen=True)
class Key:
    name: str
    levels: pd.Index
    code: np.ndarray  # each model's level, or -1
    varies_within_runs: bool

    @classmethod
    def of(cls, table: pd.DataFrame, name: str) -> Self:
        values = table[name]
        level = level_names(values, MAX_LEVELS if pd.api.types.is_numeric_dtype(values) else None).astype(
            object
        )
        runs = table["run"].groupby(level).nunique()
        levels = runs.index[runs > 1]  # a single run cannot tell its setting from its luck
        return cls(name, levels, levels.get_indexer(level), level.groupby(table["run"]).nunique().max() > 1)

    @property
    def indicators(self) -> np.ndarray:
        """Centred, and zero for a model without a level: that it has none is another key's doing."""
        one_hot = self.code[:, None] == np.arange(len(self.levels))
        known = self.code >= 0
        return (one_hot - one_hot[known].mean(axis=0)) * known[:, None]

    def is_tied_to(self, other: Self) -> bool:
        """Whether one key's value gives the other's, as an architecture gives its size."""
        pairs = set(zip(self.code, other.code, strict=True))
        return len(pairs) == max(len(set(self.code)), len(set(other.code)))

    def means(self, values: np.ndarray, model: np.ndarray) -> np.ndarray:
        """The mean of these models' values at each level, NaN at an absent one."""
        code, size = self.code[model] + 1, len(self.levels) + 1
        total, count = np.bincount(code, values, size)[1:], np.bincount(code, minlength=size)[1:]
        return total / np.where(count > 0, count, np.nan)


def key_effects(table: pd.DataFrame, curve: Curve, redrawn: list[Curve], threshold: float) -> list[dict]:
    """For each key, the widest gap between its values in majority accuracy and in height above the curve."""
    keys = [Key.of(table, name) for name in varied_keys(table)]
    keys = [key for key in keys if 2 <= len(key.levels) <= MAX_LEVELS]
    if not keys:
        return []
    # Fitting the keys uses up runs, and those that are left look more alike than runs are.
    runs = table["run"].nunique()
    between_runs = [key.indicators for key in keys if not key.varies_within_runs]
    spare = runs - np.linalg.matrix_rank(np.column_stack([np.ones(len(table)), *between_runs]))
    inflation = np.sqrt(runs / max(spare - 2, 0.5))
    curves = [curve, *redrawn]
    models = [each.points.model for each in curves]
    effects: list[dict[str, Any]] = [{"key": key.name} for key in keys]
    for direction, values in {
        "along": [each.points.majority for each in curves],
        "off": [each.residual for each in curves],
    }.items():
        for effect, key in zip(effects, keys, strict=True):
            others = _share_of_others(key, keys, values[0])
            means = [
                key.means(draw - others[model], model) for draw, model in zip(values, models, strict=True)
            ]
            effect[direction] = _gap(100 * np.array(means), key.levels, inflation, threshold)
    return effects


def _share_of_others(key: Key, keys: list[Key], values: np.ndarray) -> np.ndarray:
    """What the keys that are free of this one add to each model's value, in an additive fit."""
    columns = np.hstack([key.indicators, *(other.indicators for other in keys if not other.is_tied_to(key))])
    fitted = np.linalg.lstsq(columns, values - values.mean(), rcond=1e-9)[0]
    fitted[: len(key.levels)] = 0
    return columns @ fitted


def _gap(means: np.ndarray, levels: pd.Index, inflation: float, threshold: float) -> dict[str, Any]:
    """The best level's mean less the worst's. The first row is the study, and the rest are redraws."""
    # The two levels were picked as extremes, so the margin is the gap that noise opens between any two.
    noise = np.ptp(np.nan_to_num(means[1:] - means[0]), axis=1)
    points, margin = float(np.ptp(means[0])), float(inflation * np.percentile(noise, 95))
    return {
        "points": points,
        "margin": margin,
        "best": levels[means[0].argmax()],
        "worst": levels[means[0].argmin()],
        "moves": points > max(margin, threshold),
    }
