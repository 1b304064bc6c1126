"""`accuracy.csv`: one row a model."""

import numpy as np
import pandas as pd

from moonshape.analysis.measures import (
    Metric,
    cell_measures,
    choose_metric,
    correct_rows,
    main_measures,
    recall_measures,
    units,
)
from moonshape.base.errors import InputError, suggestion
from moonshape.formats.predictions import MAJORITY, MINORITY, Zoo

PLAIN = "erm"  # the algorithm that is no remedy
MAX_ALGORITHMS = 50  # a column with more values holds names of models
NAMES = ["model", "run"]
SIDES = ["majority_accuracy", "minority_accuracy"]
SCORES = [*SIDES, "id_accuracy", "ood_accuracy", "worst_group_accuracy"]
DETAILS = ("subpopulation:", "cell:", "recall:")


def accuracy_table(zoo: Zoo, metric: Metric | None = None) -> pd.DataFrame:
    """Each model's names, grid keys and scores on the labelled rows."""
    correct = correct_rows(zoo)
    unit, each_cell = units(zoo), cell_measures(zoo)
    main, cells, recalls = (
        {name: measure.score(correct) for name, measure in measures.items()}
        for measures in (
            main_measures(zoo, choose_metric(zoo, metric)),
            each_cell,
            recall_measures(zoo),
        )
    )
    counted = [cells[name] for name, cell in each_cell.items() if not cell.is_tiny(unit)] or [*cells.values()]
    worst = {"worst_group_accuracy": np.min(counted, axis=0)} if cells else {}
    settings = {key: values for key, values in zoo.settings.items() if _is_grid_key(key)}
    return pd.DataFrame({"model": zoo.model, "run": zoo.run} | settings | main | cells | worst | recalls)


def table_from_accuracies(imported: pd.DataFrame, train_shares: dict[str, float] | None) -> pd.DataFrame:
    """The table that two accuracies a model allow. ID accuracy needs the training shares."""
    table = imported.assign(run=imported.get("run", imported["model"]))
    table = table[[*NAMES, *grid_keys(table), *SIDES]]
    majority, minority = (table[side] for side in SIDES)
    share = _majority_share(train_shares) if train_shares else np.nan
    return table.assign(
        id_accuracy=share * majority + (1 - share) * minority, ood_accuracy=(majority + minority) / 2
    )


def trained_by(table: pd.DataFrame, algorithm: str) -> np.ndarray:
    """A mask of the models of this algorithm."""
    if "algorithm" not in table:
        return np.zeros(len(table), bool)
    return (table["algorithm"].astype(str).str.lower() == algorithm).to_numpy()


def each_algorithm(table: pd.DataFrame) -> list[np.ndarray]:
    """A mask of each algorithm's models, where there are several to compare."""
    names = table.get("algorithm", pd.Series()).dropna().unique()
    return [(table["algorithm"] == name).to_numpy(bool) for name in names if 1 < len(names) <= MAX_ALGORITHMS]


def algorithm_of(table: pd.DataFrame, model: int) -> str | None:
    name = table["algorithm"].iloc[model] if "algorithm" in table else None
    return None if pd.isna(name) else str(name)


def baseline(table: pd.DataFrame) -> np.ndarray:
    """A mask of the models that the finding, trend and curve describe: those of `erm`, or else all."""
    plain = trained_by(table, PLAIN)
    return plain if plain.any() else ~plain


def grid_keys(table: pd.DataFrame) -> list[str]:
    """The columns that hold settings."""
    return [column for column in table.columns if _is_grid_key(column)]


def varied_keys(table: pd.DataFrame) -> list[str]:
    """The grid keys that tell models apart, without the effective learning rates that only repeat `lr`."""
    repeats = {"backbone_lr", "head_lr"} if "lr" in table else set()
    return [key for key in grid_keys(table) if key not in repeats and table[key].nunique(dropna=False) > 1]


def _is_grid_key(column: str) -> bool:
    return column not in NAMES + SCORES and not column.startswith(DETAILS)


def _majority_share(shares: dict[str, float]) -> float:
    sides = [MAJORITY, MINORITY]
    for name in shares.keys() - sides:
        raise InputError(f"train_shares: unknown subpopulation '{name}'. {suggestion(name, sides)}")
    if len(shares) < len(sides):
        raise InputError("train_shares: give both majority and minority.")
    return shares[MAJORITY] / sum(shares.values())
