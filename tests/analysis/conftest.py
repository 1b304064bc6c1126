import dataclasses

import numpy as np
import pytest

from benchmarks.calibration import Scenario, simulate
from moonshape.analysis import resampling
from moonshape.analysis.result_files import write_analysis
from moonshape.analysis.results import load_study
from moonshape.config.analysis_keys import Analysis
from moonshape.formats.predictions import Zoo
from moonshape.pages.index import write_index
from moonshape.pages.study import write_page


@pytest.fixture
def few_draws(monkeypatch):
    """For tests that do not look at an interval's exact ends."""
    monkeypatch.setattr(resampling, "DRAWS", 100)


@pytest.fixture(scope="session")
def zoo_of():
    """Makes a zoo from predicted class indices (models x rows)."""

    def make(predicted, label, subpopulation, **fields):
        predicted, label = np.asarray(predicted, int), np.asarray(label)
        classes = max(2, predicted.max(initial=0) + 1, label.max() + 1)
        names = np.array([f"m{index}" for index in range(len(predicted))], str)
        defaults = {
            "model": names,
            "run": names,
            "classes": np.array([f"c{index}" for index in range(classes)]),
            "train_share": np.array([0.9, 0.1]),
            "train_subpopulation": np.array(["majority", "minority"]),
        }
        logits = np.eye(classes, dtype=np.float32)[predicted]
        return Zoo(logits, label, np.asarray(subpopulation), **(defaults | fields))

    return make


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Does to a zoo what the rules do, and opens the study."""

    def build(zoo, **keys):
        folder, settings = tmp_path_factory.mktemp("results") / "zoo", Analysis(**keys)
        zoo.save(folder / "predictions.npz")
        write_analysis(folder / "predictions.npz", "zoo", settings)
        write_page(load_study(folder), folder / "diagnosis.html", trained=True)
        write_index([folder / "summary.json"], folder.parent / "index.html")
        return load_study(folder)

    return build


@pytest.fixture(scope="session")
def awkward_zoo():
    """A curved, partial zoo whose every text looks like markup or a formula."""
    zoo = simulate(Scenario(runs=30, rows=400, bend=8), seed=1)
    index = np.arange(len(zoo.model))
    return dataclasses.replace(
        zoo,
        model=np.char.add("<b>'$x_$ ", zoo.model),
        classes=np.array(["<b>", "=1+1"]),
        attribute=np.where((zoo.label == 0) == (zoo.subpopulation == "majority"), "$x_", "a/b"),
        settings={
            "<b>net": np.array(["<b>", "</script>", "=1+1"])[index // 4 % 3],
            "epochs": np.array([1, 5, 10, 25])[index % 4],
            "lr": np.geomspace(1e-5, 1e-2, 30)[index // 4],
        },
        diverged=np.array(["<b>lost"]),
        unfinished=7,
    )
