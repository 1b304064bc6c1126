"""From a study's runs to its zoo."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from moonshape.base.errors import InputError, some
from moonshape.base.files import read_json
from moonshape.base.logs import log
from moonshape.base.sheets import read_csv
from moonshape.formats.predictions import Zoo
from moonshape.formats.subset import Subset
from moonshape.planning.plan import Plan
from moonshape.train.dumps import read_dump
from moonshape.train.store import Arrays, StoredRun

MANIFEST = ("path", "split", "label", "attribute", "subpopulation", "cluster")


def gather_study(plan: Plan, results: Path, dump_files: list[str] | None) -> Zoo:
    """Without dump files, take what the store holds so far."""
    if not (results / "subset.json").exists():
        raise InputError(f"{results.name} has not started yet.")
    subset = Subset.open(results / "subset")
    runs = {name: StoredRun(task, subset) for name, task in plan.tasks.items()}
    if dump_files is None:
        dumps = {name: run.dump() for name, run in runs.items()}
    else:
        receipts = [results / "jobs" / f"{plan.job_of[name]}.json" for name in runs]
        dumps = dict(zip(runs, map(read_dump, runs.values(), dump_files, receipts), strict=True))
    manifest = read_csv(results / "manifest.csv", text=MANIFEST).fillna("")
    return gather(plan, dumps, subset, manifest, read_json(results / "subset.json"))


def gather(
    plan: Plan, dumps: dict[str, Arrays], subset: Subset, manifest: pd.DataFrame, record: dict[str, Any]
) -> Zoo:
    """One zoo of every finished model that did not diverge."""
    kept, diverged = [], []
    for name, task in plan.tasks.items():
        unit = "steps" if task.in_steps else "epochs"
        for duration, logits in zip(dumps[name]["duration"], dumps[name]["logits"], strict=True):
            if np.isfinite(logits).all():
                kept.append((task.model_name(duration), name, logits, plan.settings[name] | {unit: duration}))
            else:
                diverged.append(task.model_name(duration))
    if diverged:
        log.warning("%d models diverged, and are left out of the fits: %s", len(diverged), some(diverged))
    if not kept:
        raise InputError("Every model diverged: lower grid.lr." if diverged else "No model has finished yet.")
    models, runs, logits, points = zip(*kept, strict=True)
    settings = pd.DataFrame(points)
    return Zoo(
        logits=np.stack(logits),
        model=np.array(models),
        run=np.array(runs),
        settings={key: np.array(settings[key].tolist()) for key in settings},
        majority=record["majority"],
        diverged=np.array(diverged, str),
        unfinished=sum(len(task.durations) for task in plan.tasks.values()) - len(kept) - len(diverged),
        train_size=subset.n_train,
        **_test_rows(subset, manifest),
        **_training_shares(subset, manifest, record["train_shares"]),
    )


def _test_rows(subset: Subset, manifest: pd.DataFrame) -> Arrays:
    test = manifest[subset.n_train :]
    return {
        "label": subset.label[subset.n_train :],
        "classes": np.array(subset.classes),
        "sample": test["path"].to_numpy(str),
        **{key: test[key].to_numpy(str) for key in ("subpopulation", "attribute", "cluster") if key in test},
    }


def _training_shares(subset: Subset, manifest: pd.DataFrame, assumed: dict[str, float] | None) -> Arrays:
    """Each cell's share. Where training rows have no attribute, each subpopulation's is `assumed`."""
    if assumed:
        return {
            "train_share": np.array(list(assumed.values())),
            "train_subpopulation": np.array(list(assumed)),
        }
    train = manifest[: subset.n_train].assign(label=subset.label[: subset.n_train])
    cells = (
        train.value_counts(["label", "attribute", "subpopulation"], normalize=True).sort_index().reset_index()
    )
    return {
        "train_share": cells["proportion"].to_numpy(),
        "train_label": cells["label"].to_numpy(),
        "train_attribute": cells["attribute"].to_numpy(str),
        "train_subpopulation": cells["subpopulation"].to_numpy(str),
    }
