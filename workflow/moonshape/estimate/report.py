"""The `estimate` rule's work, from a zoo to `estimates.csv`, `estimates.json` and a figure."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from moonshape.base.files import write_json
from moonshape.base.logs import log
from moonshape.base.sheets import write_csv
from moonshape.estimate import chart
from moonshape.estimate.check import trials
from moonshape.estimate.evidence import Evidence
from moonshape.estimate.methods import Estimates, estimate_all
from moonshape.figures.sheet import save
from moonshape.formats.predictions import Zoo

COLUMNS = ["model", "method", "estimate", "low", "high"]


@dataclass(frozen=True)
class Report:
    mode: Literal["target", "check", "none"]
    table: pd.DataFrame
    notes: list[str]
    scope: str | None = None  # which rows the table is about
    errors: list[dict[str, Any]] = field(default_factory=list)


def report(zoo: Zoo) -> Report:
    """Estimate accuracy on the unlabelled rows or, where there are none, check the methods on hidden ones."""
    if not len(zoo.model) or (zoo.label < 0).all():
        return _nothing("the study has no models, or no labelled rows")
    if (zoo.label >= 0).all():
        return _check(zoo)
    evidence = Evidence.of(zoo)
    estimates = estimate_all(evidence)
    table = _table(zoo, estimates)
    return Report("none" if table.empty else "target", table, estimates.notes, _scope(evidence))


def write_estimates(source: str, table: str, summary: str, png: str) -> None:
    zoo = Zoo.load(source)
    found = report(zoo)
    for note in found.notes:
        log.info("%s", note)
    write_csv(table, found.table)
    write_json(
        summary, {"mode": found.mode, "scope": found.scope, "notes": found.notes, "errors": found.errors}
    )
    save(chart.draw(found.table, pd.DataFrame(found.errors), zoo.unfinished), png)


def _check(zoo: Zoo) -> Report:
    results = [(trial, estimate_all(trial.evidence)) for trial in trials(zoo, seed=0)]
    if not results:
        return _nothing("the rows do not divide into a labelled part and a target")
    errors = [
        {"method": method, "minority_share": trial.minority_share, **_error(estimate.value, trial.truth)}
        for trial, estimates in results
        for method, estimate in estimates.by_method.items()
    ]
    trial, estimates = results[len(results) // 2]
    table = _table(zoo, estimates).assign(truth=np.tile(trial.truth, len(estimates.by_method)))
    if not errors:
        return Report("none", table[COLUMNS], estimates.notes)
    return Report("check", table, estimates.notes, _scope(trial.evidence, trial.minority_share), errors)


def _scope(evidence: Evidence, minority_share: float | None = None) -> str:
    mixture = f", {minority_share:.0%} of them from the minority" if minority_share else ""
    return (
        f"Each model's estimates come from {len(evidence.label):,} labelled rows, "
        f"for a target of {evidence.target_size:,} rows{mixture}."
    )


def _error(estimate: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    points = 100 * (estimate - truth)
    return {"mae": float(np.abs(points).mean()), "bias": float(points.mean())}


def _table(zoo: Zoo, estimates: Estimates) -> pd.DataFrame:
    parts = []
    for method, found in estimates.by_method.items():
        margin = np.nan if found.margin is None else found.margin
        bounds = {"low": np.maximum(found.value - margin, 0), "high": np.minimum(found.value + margin, 1)}
        parts.append(pd.DataFrame({"model": zoo.model, "method": method, "estimate": found.value, **bounds}))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=COLUMNS)


def _nothing(reason: str) -> Report:
    return Report("none", pd.DataFrame(columns=COLUMNS), [f"No estimates: {reason}."])
