"""The analysis rules in one real `snakemake` call, on predictions and on accuracies alone."""

import pandas as pd
import pytest

from benchmarks.calibration import Scenario, simulate
from moonshape.analysis.results import load_study
from moonshape.notebook.diagnose import diagnose_zoo
from support import snakemake


def nearly(tree):
    if isinstance(tree, dict):
        return {key: nearly(branch) for key, branch in tree.items()}
    if isinstance(tree, list):
        return [nearly(branch) for branch in tree]
    return pytest.approx(tree, rel=1e-4) if isinstance(tree, float) else tree


def test_the_rules_give_the_librarys_results(tmp_path):
    zoo = simulate(Scenario(runs=20, rows=400, bend=8), seed=0)
    zoo.save(tmp_path / "zoo.npz")
    expected = diagnose_zoo(zoo, "full", bend_threshold=2)
    expected.accuracy[["majority_accuracy", "minority_accuracy"]].to_csv(tmp_path / "table.csv", index=False)
    shares = {"train_shares": {"majority": 0.9, "minority": 0.1}}
    studies = {
        "full": {"predictions": "zoo.npz", "bend_threshold": 2, **shares},
        "bare": {"accuracies": "table.csv", "test_size": 400, "title": "Published", **shares},
    }
    snakemake(
        tmp_path,
        "results/index.html",
        *(f"results/{name}/diagnosis.html" for name in studies),
        studies=studies,
    )

    full, bare = (load_study(tmp_path / "results" / name) for name in studies)
    # The resamples are float32 products, whose last digits depend on the number of threads.
    assert full.summary == nearly({"format_version": 1, **expected.summary})
    pd.testing.assert_frame_equal(full.accuracy, expected.accuracy)
    assert bare.summary["bend"]["estimate"] == pytest.approx(full.summary["bend"]["estimate"])
    assert list(bare.accuracy["id_accuracy"]) == pytest.approx(list(full.accuracy["id_accuracy"]))
    assert (bare.zoo, bare.agreement, bare.summary["choice"]["held_out"]) == (None, None, False)
    page = (bare.folder / "diagnosis.html").read_text(encoding="utf-8")
    assert "Only accuracies were given" in page and "each model counts as its own run" in page
    assert '<a href="bare/diagnosis.html">Published</a>' in (tmp_path / "results/index.html").read_text(
        "utf-8"
    )
    assert 'id="errors"' in (full.folder / "diagnosis.html").read_text(encoding="utf-8")
