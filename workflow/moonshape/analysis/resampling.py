"""Other zoos and test sets that could have been drawn. Runs stay whole, and so do clusters of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import pandas as pd

from moonshape.analysis.measures import Measure, units
from moonshape.formats.predictions import Zoo

SEED = 0
DRAWS = 1000
DRAWS_AT_ONCE = 100
MAX_POINTS = 5_000_000  # in all redraws together


@dataclass(frozen=True)
class Points:
    """Each model's two accuracies, in the study itself or in one redraw of it."""

    majority: np.ndarray
    minority: np.ndarray
    model: np.ndarray  # each point's row in the accuracy table


def draw_count(models: int) -> int:
    """`DRAWS`, or as few as 200 for so many models that their redraws would fill the memory."""
    return min(DRAWS, DRAWS_AT_ONCE * max(2, MAX_POINTS // DRAWS_AT_ONCE // max(models, 1)))


def row_counts(zoo: Zoo, rng: np.random.Generator, draws: int = DRAWS_AT_ONCE) -> Iterator[np.ndarray]:
    """Bayesian bootstrap weights, in blocks of draws x rows. No weight is zero, so a rare class stays in."""
    unit = units(zoo)
    for _ in range(draws // DRAWS_AT_ONCE):
        yield rng.standard_exponential((DRAWS_AT_ONCE, unit.max(initial=0) + 1), np.float32)[:, unit]


def redraw_rows(zoo: Zoo, correct: np.ndarray, sides: list[Measure], rng: np.random.Generator) -> np.ndarray:
    """Scores on redrawn test sets: sides x draws x models."""
    blocks = row_counts(zoo, rng, draw_count(correct.shape[1]))
    return np.concatenate([[side.rescore(correct, counts) for side in sides] for counts in blocks], axis=1)


def redraw_accuracies(accuracies: np.ndarray, size: int | None, rng: np.random.Generator) -> np.ndarray:
    """As `redraw_rows`, from accuracies alone (sides x models) on `size` rows a side.

    All models meet the same rows, and get the easiest ones right. That is the noise that they share;
    the noise of each on its own already scatters the runs.
    """
    draws = draw_count(accuracies.shape[1])
    if size is None:
        return np.repeat(accuracies[:, None], draws, axis=1)
    redrawn = []
    for side in accuracies:
        levels, level = np.unique(side, return_inverse=True)
        rows_between = rng.multinomial(size, np.diff(levels, prepend=0, append=1), draws)
        redrawn.append(rows_between.cumsum(axis=1)[:, level] / size)
    return np.array(redrawn)


def independent_runs(run: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Number each model's run. Runs whose models have the same `outputs` (models x anything) are one."""
    output = pd.Series(
        pd.factorize(np.array([blake2b(row.tobytes()).digest() for row in outputs], object))[0]
    )
    return pd.factorize(pd.Series(run).map(output.groupby(run).agg(frozenset)))[0]


def redraw_runs(run: np.ndarray, scores: np.ndarray, rng: np.random.Generator) -> list[Points]:
    """For each redrawn test set in `scores`, as many runs as there are, drawn with replacement."""
    index, names = pd.factorize(run)
    draws = []
    for majority, minority in zip(*scores, strict=True):
        times = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
        model = np.repeat(np.arange(len(index)), times[index])
        draws.append(Points(majority[model], minority[model], model))
    return draws


def same_runs(scores: np.ndarray) -> list[Points]:
    """The study's own models on each redrawn test set in `scores`."""
    return [Points(x, y, np.arange(len(x))) for x, y in zip(*scores, strict=True)]


def halves(zoo: Zoo, rng: np.random.Generator) -> np.ndarray:
    """A mask of half the labelled rows, stratified by subpopulation, label and attribute."""
    rows = pd.DataFrame({"subpopulation": zoo.subpopulation, "label": zoo.label})
    if zoo.attribute is not None:
        rows["attribute"] = zoo.attribute
    stratum = rows.groupby(list(rows.columns))["label"]
    rows = rows.assign(stratum=stratum.ngroup(), size=stratum.transform("size"), unit=units(zoo))
    # A cluster that spans strata is dealt with its rarest one.
    each = rows[rows["label"] >= 0].sort_values("size", kind="stable").drop_duplicates("unit")
    dealt = each.sample(frac=1, random_state=rng).sort_values("stratum", kind="stable")["unit"]
    return rows["unit"].isin(dealt.iloc[::2]).to_numpy() & (zoo.label >= 0)


def interval(estimate: float | None, redrawn: np.ndarray | None) -> dict[str, float | None]:
    """An estimate with the middle 95% of its redrawn values, widened if need be to hold the estimate."""
    if estimate is None or redrawn is None:
        return {"estimate": estimate, "low": None, "high": None}
    low, high = np.percentile(redrawn, [2.5, 97.5]).tolist()
    return {"estimate": estimate, "low": min(low, estimate), "high": max(high, estimate)}
