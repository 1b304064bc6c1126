"""Whole `snakemake` calls of this checkout, and of another if one is named.

python -m benchmarks.calls [default] [accuracies] [zoo] [large-zoo] [simulation] [dry-run] [--beside FOLDER]

`git worktree add FOLDER e8796b4` gives release 0.1, which runs in this environment.
"""

import argparse
import json
import os
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from benchmarks.calibration import DURATION_GAINS, Scenario, simulate
from benchmarks.timing import timed
from moonshape.base.install import ROOT

TABLES, TABLE_SIZES = 13, [30, 100, 300, 1200]


def configured(folder: Path, studies: dict[str, Any]) -> list[Any]:
    (folder / "study.json").write_text(json.dumps({"run": list(studies), "studies": studies}))
    return ["--configfile", "study.json"]


def accuracies(folder: Path, _checkout: Path) -> list[Any]:
    """Tables of models that lie on a curve, with two grid keys."""
    random = np.random.default_rng(0)
    for number in range(TABLES):
        skill = random.normal(0.8, 0.4, models := random.choice(TABLE_SIZES))
        columns = {
            "majority_accuracy": ndtr(skill),
            "minority_accuracy": ndtr(skill**2 / 2 + random.normal(-0.3, 0.1, models)),
            "lr": random.choice([0.1, 0.01, 0.001], models),
            "architecture": random.choice(list("abcd"), models),
        }
        table = pd.DataFrame(columns).round(4).add_prefix("m", axis=0)
        table.to_csv(folder / f"{number}.csv", index_label="model")
    return configured(folder, {f"t{n}": {"accuracies": f"{n}.csv", "test_size": 2000} for n in range(TABLES)})


def zoo(models: int, rows: int, folder: Path, _checkout: Path) -> list[Any]:
    """Simulated predictions with two classes, two attributes and the paper's grid keys."""
    zoo = simulate(Scenario(models // len(DURATION_GAINS), rows // 2, bend=6), seed=0)
    run, duration = np.divmod(np.arange(len(zoo.model)), len(DURATION_GAINS))
    settings = {
        "architecture": np.array(list("abcde"))[run % 5],
        "lr": np.array([1e-4, 5e-4, 1e-3, 5e-3, 1e-2])[run // 5 % 5],
        "batch_size": 8 * 2 ** (run // 25 % 5),
        "seed": run // 125,
        "epochs": np.array([1, 5, 10, 25])[duration],
    }
    attribute = np.where((zoo.label == 0) == (zoo.subpopulation == zoo.majority), "land", "water")
    replace(zoo, settings=settings, attribute=attribute).save(folder / "zoo.npz")
    return configured(folder, {"zoo": {"predictions": "zoo.npz"}})


# Each prepares a folder for a checkout, and returns Snakemake's arguments.
WORKS: dict[str, Callable[[Path, Path], list[Any]]] = {
    "default": lambda *_: [],
    "accuracies": accuracies,
    "zoo": partial(zoo, 500, 4000),
    "large-zoo": partial(zoo, 5000, 40_000),
    "simulation": lambda _, checkout: ["--configfile", checkout / "studies" / "simulation.yaml"],
    "dry-run": lambda _, checkout: ["--dry-run", "--configfile", checkout / "studies" / "paper.yaml"],
}


def measured(work: str, checkout: Path) -> np.ndarray:
    """Seconds, seconds of CPU time and peak megabytes, in a new folder. It prints when results came."""
    with TemporaryDirectory() as name:
        folder, environment = Path(name), os.environ | {"PYTHONPATH": str(checkout / "workflow")}
        command = [sys.executable, "-m", "snakemake", "--cores", "8", "--snakefile", checkout / "Snakefile"]
        command += WORKS[work](folder, checkout)
        before, started = _cpu_seconds(), time.time()
        call = timed(command, cwd=folder, env=environment)
        for file in ("predictions.npz", "summary.json", "estimates.json", "diagnosis.html"):
            if (result := folder / "results" / "zoo" / file).exists():
                print(f"{file} after {result.stat().st_mtime - started:.1f} s", file=sys.stderr)
    return np.array([call.seconds, _cpu_seconds() - before, call.megabytes])


def _cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("works", nargs="*", default=list(WORKS))
    parser.add_argument("--beside", type=Path, help="another checkout")
    options = parser.parse_args()
    print("| Work | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|")
    for work in options.works:
        ours = measured(work, ROOT)
        cells = [f"{value:,.1f}" for value in ours]
        if options.beside:
            other = measured(work, options.beside.resolve())
            cells = [f"{a:,.1f} of {b:,.1f}: {a / b:.0%}" for a, b in zip(ours, other, strict=True)]
        print(f"| {work} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
