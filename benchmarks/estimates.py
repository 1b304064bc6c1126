"""The error of each label-free estimate, on any zoos whose rows have labels.

python -m benchmarks.estimates results/*/predictions.npz
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from moonshape.estimate.check import trials
from moonshape.estimate.methods import NAMES, OURS, estimate_all
from moonshape.estimate.ours import moonshape
from moonshape.formats.predictions import Zoo

AS_IS, LATENT = "ID accuracy", "without subpopulations"


def measure(zoo: Zoo, draws: int) -> dict[str, str]:
    """Each column's text: mean absolute error (signed bias) in points, and the intervals' coverage."""
    errors, margins, sizes = defaultdict(list), defaultdict(list), []
    for seed in range(draws):
        for trial in trials(zoo, seed):
            estimates = estimate_all(trial.evidence).by_method
            if OURS in estimates:
                estimates[LATENT] = moonshape(trial.evidence.without_subpopulations())
            errors[AS_IS].append(100 * (trial.evidence.id_accuracy - trial.truth))
            for method, found in estimates.items():
                errors[method].append(100 * (found.value - trial.truth))
                if found.margin is not None:
                    margins[method].append(100 * found.margin)
            sizes.append(len(trial.evidence.label))
    cells = {name: f"{np.abs(error).mean():.2f} ({np.mean(error):+.1f})" for name, error in errors.items()}
    covered = [f"{np.mean(np.abs(errors[name]) <= m):.0%} ±{np.mean(m):.1f}" for name, m in margins.items()]
    return {"labelled": f"{max(sizes, default=0):,}", **cells, "intervals: with, without": ", ".join(covered)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoos", nargs="+", type=Path, help="predictions.npz files that the workflow wrote")
    parser.add_argument("--draws", type=int, default=10, help="splits of the rows; each has three targets")
    arguments = parser.parse_args()
    columns = ["labelled", AS_IS, *NAMES, LATENT, "intervals: with, without"]
    print("| zoo | " + " | ".join(columns) + " |\n|" + "---|" * (len(columns) + 1))
    for path in arguments.zoos:
        cells = measure(Zoo.load(path), arguments.draws)
        row = [path.resolve().parent.name, *(cells.get(column) or "-" for column in columns)]
        print("| " + " | ".join(row) + " |", flush=True)


if __name__ == "__main__":
    main()
