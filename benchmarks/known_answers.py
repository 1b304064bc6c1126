"""Simulated zoos whose true gap, cause and gain are known, and whether a summary gets them right."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from moonshape.formats.predictions import MAJORITY, MINORITY, Zoo

# Shares of the variance in whether a model gets a row right: the row's own difficulty, and the model.
ROW, MODEL = 0.6, 0.4


@dataclass(frozen=True)
class Setting:
    """A zoo with two classes. Its models run from weak to a crowd of nearly equal ones, as real zoos do."""

    gaps: tuple[float, ...] = (0,)  # in points, for `erm` and then for `decorrelate` and `reweight`
    groups: int = 2
    rows: int = 200  # of each class in each group
    models: int = 40  # of each algorithm
    validation: int = 0  # rows of each class in each group
    cluster_size: int = 1  # rows that share one difficulty
    scatter: float = (
        0  # points by which a model's minority differs from its algorithm's: a standard deviation
    )
    rare_label: bool = False  # the second class keeps a fifth of its rows, so scores are balanced
    accuracies_only: bool = False


ALGORITHMS = ["erm", "decorrelate", "reweight"]
MAJORITY_SHARE = 0.8  # of training


def simulate_known(setting: Setting, seed: int) -> tuple[Zoo, np.ndarray]:
    """A zoo, and its models' true accuracies: models x (majority, minority). Both classes fare alike."""
    rng = np.random.default_rng(seed)
    algorithm = np.arange(len(setting.gaps)).repeat(setting.models)
    strength = np.minimum(rng.uniform(0.6, 1.2, len(algorithm)), rng.normal(0.9, 0.004, len(algorithm)))
    gap = np.array(setting.gaps)[algorithm] / 100
    majority = strength + (gap - gap[0]) / 5  # a remedy costs the majority a little
    minority = majority - gap + rng.normal(0, setting.scatter / 100, len(gap))
    truth = np.column_stack([majority, minority]).clip(0.01, 0.99)
    names = np.array(
        [MAJORITY, MINORITY] if setting.groups == 2 else [f"g{n:02}" for n in range(setting.groups)]
    )
    shares = np.r_[MAJORITY_SHARE, np.full(len(names) - 1, (1 - MAJORITY_SHARE) / (len(names) - 1))]
    models = np.array([f"{ALGORITHMS[each]}-{number}" for number, each in enumerate(algorithm)])

    def rows(count: int) -> Zoo:
        group, label, number = np.indices((setting.groups, 2, count)).reshape(3, -1)
        if setting.rare_label:
            group, label = (values[(label == 0) | (number % 5 == 0)] for values in (group, label))
        cluster = np.arange(len(label)) // setting.cluster_size
        difficulty = np.sqrt(ROW) * rng.standard_normal(len(label), np.float32)[cluster]
        difficulty = difficulty + np.sqrt(MODEL) * rng.standard_normal((len(models), len(label)), np.float32)
        logit = ((ndtri(truth)[:, np.sign(group)] - difficulty) * (2 * label - 1)).astype(np.float32)
        return Zoo(
            logits=np.stack([-logit, logit], axis=-1),
            label=label,
            subpopulation=names[group],
            model=models,
            run=models,
            classes=np.array(["no", "yes"]),
            train_share=shares,
            train_subpopulation=names,
            majority=str(names[0]),
            cluster=cluster.astype(str) if setting.cluster_size > 1 else None,
            settings={"algorithm": np.array(ALGORITHMS)[algorithm]},
        )

    test = rows(setting.rows)
    return replace(test, validation=rows(setting.validation) if setting.validation else None), truth


def held(summary: dict[str, Any], zoo: Zoo, truth: np.ndarray) -> dict[str, bool]:
    """Whether each interval holds the truth about the models that the summary names."""
    true = dict(zip(zoo.model, truth, strict=True))
    usual, best = (true[summary[role]["model"]] for role in ("id_pick", "recommended"))
    shares = np.array([MAJORITY_SHARE, 1 - MAJORITY_SHARE])
    pairs = {
        "gap": (summary["gap"], 100 * (usual[0] - usual[1])),
        "worst_group": (summary["recommended"]["worst_group"], best.min()),
        "gain": (summary["recommended"]["gain"], 100 * (best.min() - usual.min())),
    }
    if summary["id_pick"]["id"]:
        pairs["id_cost"] = summary["recommended"]["id_cost"], 100 * shares @ (usual - best)
    if cause := summary["cause"]:
        gaps = np.array([100 * (true[model][0] - true[model][1]) for model in cause["models"].values()])
        parts = zip(["shortcut", "rarity", "remaining"], -np.diff(gaps, append=0), strict=True)
        pairs |= {name: (cause[name], value) for name, value in parts}
    return {
        name: found["low"] - 1e-9 <= value <= found["high"] + 1e-9 for name, (found, value) in pairs.items()
    }
