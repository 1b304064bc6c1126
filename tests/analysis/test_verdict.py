from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from benchmarks.calibration import SCENARIOS, Scenario, simulate, summary, tally
from moonshape.analysis.summary import summarise_accuracies
from moonshape.config.analysis_keys import Analysis
from moonshape.notebook.diagnose import diagnose_zoo
from support import real_data


def width(found):
    return found["curvature"]["high"] - found["curvature"]["low"]


def from_probits(x, y, test_size=2000, **keys):
    names = np.arange(len(x)).astype(str)
    table = pd.DataFrame(
        {"model": names, "run": names, "majority_accuracy": ndtr(x), "minority_accuracy": ndtr(y)}
    )
    return summarise_accuracies("zoo", table, test_size, False, Analysis(**keys))


@pytest.mark.parametrize(
    ("name", "figures", "bend", "verdict"),
    [
        ("cifar4-v1", [0.1526, 0.2890, 0.7123, 0.7482, 0.5992], [6.5, 3.6, 8.0], "curved"),
        ("cifar4-v2", [0.5278, 0.6385, 0.3023, 0.7367, 0.5990], [2.8, 1.1, 3.9], "inconclusive"),
        ("cifar4-weak", [0.8972, 0.9263, 0.2301, 0.7236, 0.6597], [1.3, 0.2, 2.2], "straight"),
    ],
)
def test_real_zoos_give_the_reference_figures(zoo_of, name, figures, bend, verdict):
    real = np.load(real_data(f"zoo/{name}.npz"))
    zoo = zoo_of(real["logits"].argmax(axis=2), real["label"], real["subpopulation"], run=real["run"])
    found = diagnose_zoo(zoo).summary
    fits = [found["linear"]["r2"], found["probit"]["r2"], found["curvature"]["estimate"]]
    assert [*fits, *found["agreement"]["mean"].values()] == pytest.approx(figures, abs=5e-5)
    assert found["agreement"]["pairs"] == 3040
    assert found["bend"]["estimate"] == pytest.approx(bend[0], abs=0.05)
    assert [found["bend"]["low"], found["bend"]["high"]] == pytest.approx(bend[1:], abs=0.3)
    assert found["verdict"] == verdict
    assert verdict == "curved" or found["turning_point"] is None


@pytest.mark.usefixtures("few_draws")
def test_simulated_lines_are_not_curved_and_bends_are():
    line, bend = (
        tally(scenario, [summary(scenario, seed) for seed in range(20)])
        for scenario in (SCENARIOS["line-12"], SCENARIOS["bend6-125"])
    )
    assert line["curved"] <= 1 and line["turning"] <= 1
    assert bend["curved"] >= 18 and bend["covered"] >= 17


@pytest.mark.usefixtures("few_draws")
class TestShapes:
    x = np.linspace(-0.1, 1.9, 60)
    noise = np.random.default_rng(0).normal(0, 0.03, 60)

    def test_the_turning_point_is_where_the_minority_stops_falling(self):
        found = from_probits(self.x, 0.7 * (self.x - 0.6) ** 2 + self.noise)
        assert found["turning_point"] == pytest.approx(ndtr(0.6), abs=0.01)
        assert "stronger models" in found["meaning"]

    def test_a_slow_rise_before_a_steep_one_has_no_turning_point_though_the_parabola_dips(self):
        found = from_probits(self.x, 0.05 * self.x + 1.5 * np.maximum(self.x - 1.2, 0) + self.noise)
        assert found["verdict"] == "curved" and found["dip"] and found["turning_point"] is None

    def test_an_arch_turns_at_its_peak(self):
        found = from_probits(self.x, 1 - 0.7 * (self.x - 1) ** 2 + self.noise)
        assert found["verdict"] == "curved" and found["turning_point"] == pytest.approx(ndtr(1), abs=0.02)
        assert found["peak"] and not found["dip"] and "it falls" in found["meaning"]

    @pytest.mark.parametrize(
        ("slope", "words"), [(1, "better on the minority"), (-1, "worse"), (0, "says little")]
    )
    def test_a_straight_verdict_says_which_way_the_line_goes(self, slope, words):
        found = from_probits(self.x, slope * self.x / 2 + self.noise)
        assert found["verdict"] == "straight" and words in found["meaning"]

    def test_the_threshold_is_a_setting(self):
        assert from_probits(self.x, 0.7 * (self.x - 0.6) ** 2, bend_threshold=20)["verdict"] == "straight"

    def test_a_small_test_set_widens_the_interval_from_accuracies(self):
        unknown, large, small = (
            width(from_probits(self.x, self.x / 2 + self.noise, n)) for n in (None, 2000, 200)
        )
        assert unknown < large < small / 2


def test_copies_of_a_runs_models_or_of_a_clusters_rows_add_no_certainty():
    zoo = simulate(Scenario(runs=100, rows=400, bend=3), seed=0)
    once = diagnose_zoo(zoo).summary
    models, rows = np.arange(len(zoo.model)).repeat(2), np.arange(800).repeat(5)
    more_models = replace(
        zoo, logits=zoo.logits[models], run=zoo.run[models], model=np.arange(800).astype(str)
    )
    more_rows = replace(
        zoo, logits=zoo.logits[:, rows], label=zoo.label[rows], subpopulation=zoo.subpopulation[rows]
    )
    clustered = diagnose_zoo(replace(more_rows, cluster=rows.astype(str))).summary
    assert width(diagnose_zoo(more_models).summary) == pytest.approx(width(once))
    assert width(clustered) == pytest.approx(width(once), rel=0.15)
    assert width(diagnose_zoo(more_rows).summary) < 0.85 * width(once)
    assert clustered["test_size"]["majority"] == {
        "rows": 2000,
        "units": 400,
        "effective": pytest.approx(400, rel=0.1),
    }


def degenerate_zoos():
    zoo = simulate(Scenario(runs=12, rows=200, bend=0), seed=0)
    label, side = zoo.label, zoo.subpopulation

    def models(index):
        return replace(zoo, logits=zoo.logits[index], model=zoo.model[index], run=zoo.run[index])

    def labelled(keep):
        return replace(zoo, label=np.where(keep, label, -1))

    def scoring(correct):
        return replace(zoo, logits=np.eye(2)[np.broadcast_to(np.where(correct, label, 1 - label), (48, 400))])

    row, model = np.arange(400) % 200, np.arange(48)[:, None]
    return {
        "no model": (models(slice(0)), "Too few runs: 0"),
        "one model": (models(slice(1)), "Too few runs: 1"),
        "seven runs": (models(slice(28)), "Too few runs: 7"),
        "constant accuracy": (scoring(row < 150), "Too narrow a range"),
        "all right": (scoring(True), "Too narrow a range"),
        "all wrong": (scoring(False), "Too narrow a range"),
        "a narrow range": (scoring(row < 150 + model // 8), "Too narrow a range"),
        "two accuracies": (scoring(row < 100 + 90 * (model % 2)), "takes only 2 values"),
        "one row a side": (labelled(row < 1), "Too few test rows in the majority: 1"),
        "four rows a side": (labelled(row < 4), "Too few test rows in the majority: 4"),
        "one row of a class": (labelled((label == 0) | (row == 1)), "rare class"),
        "no minority": (labelled(side == "majority"), "No labelled test row belongs to the minority"),
        "no label": (labelled(False), "No labelled test row belongs to the majority"),
        "one cluster a side": (replace(zoo, cluster=side), "Too few test clusters in the majority: 1"),
    }


@pytest.mark.usefixtures("few_draws")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("zoo", "reason"), degenerate_zoos().values(), ids=degenerate_zoos())
def test_a_degenerate_zoo_is_inconclusive_with_a_reason(built, zoo, reason):
    results = built(zoo)
    found, page = results.summary, (results.folder / "diagnosis.html").read_text(encoding="utf-8")
    assert (found["verdict"], found["bend"]["low"], found["turning_point"]) == ("inconclusive", None, None)
    assert reason in found["reason"] and reason in page


@pytest.mark.usefixtures("few_draws")
def test_a_class_may_be_missing_from_a_subpopulation():
    zoo = simulate(Scenario(runs=12, rows=400, bend=0), seed=0)
    zoo = replace(zoo, label=np.where((zoo.subpopulation == "minority") & (zoo.label == 1), -1, zoo.label))
    results = diagnose_zoo(zoo)
    assert list(results.accuracy["minority_accuracy"]) == list(results.accuracy["recall:minority|no"])
    assert results.summary["constant_guess"] == {
        "label": "no",
        "majority_accuracy": 0.5,
        "minority_accuracy": 1,
    }
    assert results.summary["bend"]["high"] > 0
