"""A table study of UCI Adult by sex, beside Fairlearn's mitigators on gradient boosting.

python -m benchmarks.fairness FILE   # with the columns income, sex and split

All train on the published training rows without sex as an input. Scores are on all published test rows,
though half of them chose moonshape's recommended model.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import EqualizedOdds, ExponentiatedGradient
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.timing import study_call
from moonshape import load_study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    file = parser.parse_args().table.resolve()
    table = pd.read_csv(file)
    is_train, sex, label = table.pop("split") == "train", table.pop("sex"), table.pop("income") == ">50K"
    inputs = pd.get_dummies(table).astype(float)
    x, y, a = inputs[is_train], label[is_train].astype(int), sex[is_train]

    def report(name: str, seconds: float, accuracy: float, worst: float) -> None:
        print(f"| {name} | {seconds:.0f} | {100 * accuracy:.1f} | {100 * worst:.1f} |", flush=True)

    def boosting() -> Any:
        return HistGradientBoostingClassifier(random_state=0)

    print("| Method | Seconds | Accuracy | Worst cell |\n|---|---|---|---|")
    with TemporaryDirectory() as folder:
        call = study_call(
            Path(folder), {"table": str(file), "columns": {"label": "income", "attribute": "sex"}}
        )
        results = load_study(Path(folder, "results", "study"))
        assert results.zoo
        accuracy = pd.Series((results.zoo.predicted == results.zoo.label).mean(axis=1), results.zoo.model)
    scores, best = results.accuracy.set_index("model"), results.summary["recommended"]
    plain = accuracy[scores.algorithm == "erm"].idxmax()
    for role, model in {"its most accurate `erm` model": plain, "recommended": best["model"]}.items():
        report(f"moonshape: {role}", call.seconds, accuracy[model], scores.worst_group_accuracy[model])
    held_out = best["worst_group"]["estimate"]

    odds = {
        "constraints": "equalized_odds",
        "objective": "balanced_accuracy_score",
        "predict_method": "predict_proba",
    }
    test, test_sex = inputs[~is_train], sex[~is_train]
    methods: dict[str, Callable[[], Any]] = {
        "gradient boosting": lambda: boosting().fit(x, y).predict(test),
        "ExponentiatedGradient, equalised odds": lambda: (
            ExponentiatedGradient(boosting(), EqualizedOdds())
            .fit(x, y, sensitive_features=a)
            .predict(test, random_state=0)
        ),
        "ThresholdOptimizer, which needs each test row's sex": lambda: (
            ThresholdOptimizer(estimator=boosting(), **odds)
            .fit(x, y, sensitive_features=a)
            .predict(test, sensitive_features=test_sex, random_state=0)
        ),
    }
    for name, predict in methods.items():
        started = time.perf_counter()
        right = label[~is_train] == predict()
        report(name, time.perf_counter() - started, right.mean(), right.groupby([label, sex]).mean().min())
    print(f"On the half that did not choose it, the recommended model's worst cell is {100 * held_out:.1f}.")


if __name__ == "__main__":
    main()
