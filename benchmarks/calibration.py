"""How often the answers and the verdict are right, on simulated zoos whose truth is known.

python -m benchmarks.calibration [--zoos 200] [--workers 2] [--only NAME ...]
"""

import argparse
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr

from benchmarks.known_answers import Setting, held, simulate_known
from moonshape.analysis import resampling
from moonshape.analysis.accuracy import accuracy_table
from moonshape.analysis.analyse import analyse_zoo
from moonshape.analysis.summary import summarise_accuracies
from moonshape.config.analysis_keys import Analysis
from moonshape.formats.predictions import MAJORITY, MINORITY, Zoo

DURATION_GAINS = np.array([0.0, 0.25, 0.4, 0.5])  # probits of majority accuracy, for a run's four models
RUN_SD, MODEL_SD = 0.08, 0.05  # probits of minority accuracy off the curve
# Shares of the variance in whether a model gets a row right: the row's own difficulty, the run, the model.
ROW, RUN, MODEL = 0.5, 0.25, 0.25

# The true minority probit, from the majority's and a strength that sets the bend.
SHAPES: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "parabola": lambda x, strength: 0.1 + 0.35 * (x - 0.9) + strength * (x - 0.9) ** 2,
    "flat, then rising": lambda x, strength: strength * np.maximum(x - 1.1, 0),
}


@dataclass(frozen=True)
class Scenario:
    runs: int
    rows: int  # on each side
    bend: float  # in points; 0 is a line on probit axes
    shape: str = "parabola"
    cluster_size: int = 1  # rows that share one difficulty
    accuracies_only: bool = False


SCENARIOS = {
    "line-12": Scenario(12, 400, 0),
    "line-125": Scenario(125, 400, 0),
    "line-clusters": Scenario(20, 400, 0, cluster_size=10),
    "bend3-125": Scenario(125, 400, 3),
    "bend6-20": Scenario(20, 400, 6),
    "bend6-125": Scenario(125, 400, 6),
    "bend6-accuracies": Scenario(125, 400, 6, accuracies_only=True),
    "flat-125": Scenario(125, 400, 6, shape="flat, then rising"),
}

SETTINGS = {
    "no-gap": Setting(),
    "no-gap-small": Setting(rows=25),
    "no-gap-20-groups": Setting(groups=20, rows=50),
    "no-gap-clusters": Setting(cluster_size=10),
    "no-gap-accuracies": Setting(models=200, accuracies_only=True),
    "at-threshold-20-groups": Setting(gaps=(3,), groups=20, rows=200),
    "cause-halves": Setting(gaps=(20, 8, 3), rows=500, scatter=2),
    "cause-validation": Setting(gaps=(20, 8, 3), rows=500, validation=100, scatter=2),
    "cause-small": Setting(gaps=(20, 8, 3), rows=50, validation=25, scatter=2),
    "cause-rare-label": Setting(gaps=(20, 8, 3), rows=500, scatter=2, rare_label=True),
    "cause-clusters": Setting(gaps=(20, 8, 3), rows=500, cluster_size=10, scatter=2),
    "cause-20-groups": Setting(gaps=(20, 8, 3), groups=20, rows=50, scatter=2),
    "useless-remedies": Setting(gaps=(10, 10, 10), rows=500),
    "gap-accuracies": Setting(gaps=(20, 8, 3), rows=500, scatter=2, accuracies_only=True),
}
INTERVALS = ["gap", "shortcut", "rarity", "remaining", "worst_group", "gain", "id_cost"]


def majority_probits(runs: int, rng: np.random.Generator) -> np.ndarray:
    """Runs x durations, for accuracies from about 0.45 to 0.97."""
    return (
        rng.uniform(-0.1, 1.4, (runs, 1)) + DURATION_GAINS + rng.normal(0, 0.05, (runs, len(DURATION_GAINS)))
    )


@cache
def strength_for(shape: str, bend: float) -> float:
    """The strength at which endless runs, free of all noise, have this bend."""
    x = majority_probits(20_000, np.random.default_rng(0)).ravel()

    def excess(strength: float) -> float:
        line, parabola = (ndtr(np.polyval(np.polyfit(x, SHAPES[shape](x, strength), d), x)) for d in (1, 2))
        return 100 * np.sqrt(np.mean((parabola - line) ** 2)) - bend

    return brentq(excess, 0, 2) if bend else 0.0


def simulate(scenario: Scenario, seed: int) -> Zoo:
    rng = np.random.default_rng(seed)
    runs, rows = scenario.runs, scenario.rows
    x = majority_probits(runs, rng)
    y = SHAPES[scenario.shape](x, strength_for(scenario.shape, scenario.bend))
    y = y + rng.normal(0, RUN_SD, (runs, 1)) + rng.normal(0, MODEL_SD, x.shape)
    cluster = np.arange(2 * rows) // scenario.cluster_size
    difficulty = (
        np.sqrt(ROW) * rng.standard_normal(2 * rows, np.float32)[cluster]
        + np.sqrt(RUN) * rng.standard_normal((runs, 1, 2 * rows), np.float32)
        + np.sqrt(MODEL) * rng.standard_normal((*x.shape, 2 * rows), np.float32)
    )
    margin = (np.stack([x, y], axis=-1).repeat(rows, axis=-1) - difficulty).reshape(x.size, -1)
    label = np.arange(2 * rows) % 2
    logit = (margin * (2 * label - 1)).astype(np.float32)
    run, duration = np.indices(x.shape).reshape(2, -1)
    return Zoo(
        logits=np.stack([-logit, logit], axis=-1),
        label=label,
        subpopulation=np.repeat([MAJORITY, MINORITY], rows),
        model=np.array([f"run{r}-{d}" for r, d in zip(run, duration, strict=True)]),
        run=np.array([f"run{r}" for r in run]),
        classes=np.array(["no", "yes"]),
        train_share=np.array([0.9, 0.1]),
        train_subpopulation=np.array([MAJORITY, MINORITY]),
        cluster=cluster.astype(str) if scenario.cluster_size > 1 else None,
    )


def summarise(zoo: Zoo, accuracies_only: bool) -> dict[str, Any]:
    if accuracies_only:
        return summarise_accuracies("zoo", accuracy_table(zoo), len(zoo.label) // 2, True, Analysis())
    return analyse_zoo(zoo, "zoo", Analysis()).summary


def summary(scenario: Scenario, seed: int) -> dict[str, Any]:
    return summarise(simulate(scenario, seed), scenario.accuracies_only)


def outcome(setting: Setting, seed: int) -> dict[str, bool]:
    """For one zoo: whether a gap is found, and whether each interval holds the truth."""
    zoo, truth = simulate_known(setting, seed)
    with patch.object(resampling, "DRAWS", resampling.DRAWS_AT_ONCE):  # only the trend and the curve use more
        found = summarise(zoo, setting.accuracies_only)
    return {"found": found["finding"] == "gap"} | held(found, zoo, truth)


def tally(scenario: Scenario, summaries: list[dict[str, Any]]) -> Counter[str]:
    counts = Counter(found["verdict"] for found in summaries)
    bends = [found["bend"] for found in summaries if found["bend"]["low"] is not None]
    counts["covered"] = sum(bend["low"] <= scenario.bend <= bend["high"] for bend in bends)
    counts["turning"] = sum(found["turning_point"] is not None for found in summaries)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zoos", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=[*SETTINGS, *SCENARIOS], default=[*SETTINGS, *SCENARIOS])
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    seeds = range(arguments.zoos)
    with ProcessPoolExecutor(arguments.workers) as pool:
        _heading("Scenario", "Finds a gap", *INTERVALS)
        for name in filter(SETTINGS.get, arguments.only):
            means = pd.DataFrame(pool.map(partial(outcome, SETTINGS[name]), seeds)).mean()
            _row(name, *(f"{means[key]:.1%}" if key in means else "" for key in ["found", *INTERVALS]))
        print()
        _heading(
            "Scenario", "Curved", "Straight", "Inconclusive", "Interval holds the true bend", "Turning point"
        )
        for name in filter(SCENARIOS.get, arguments.only):
            scenario = SCENARIOS[name]
            counts = tally(scenario, list(pool.map(partial(summary, scenario), seeds)))
            keys = ("curved", "straight", "inconclusive", "covered", "turning")
            shares = {key: f"{counts[key] / arguments.zoos:.1%}" for key in keys}
            if not scenario.bend:
                shares["covered"] = "n/a"  # a root mean square is never zero
            _row(name, *shares.values())


def _heading(*names: str) -> None:
    _row(*names)
    _row(*["---"] * len(names))


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
