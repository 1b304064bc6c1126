"""The finding, the trend, the cause and the remedy, on zoos whose truth is known."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from benchmarks.calibration import SETTINGS, outcome
from benchmarks.known_answers import Setting, simulate_known
from moonshape.analysis.analyse import analyse_accuracies, analyse_zoo
from moonshape.analysis.sentences import answers, headline
from moonshape.config.analysis_keys import Analysis
from support import real_data

pytestmark = pytest.mark.usefixtures("few_draws")

LABEL, SIDE, ROW = np.arange(2000) % 2, np.repeat(["majority", "minority"], 1000), np.arange(2000) % 1000
IS_MAJORITY = SIDE == "majority"


def summary_of(zoo, **keys):
    return analyse_zoo(zoo, "zoo", Analysis(**keys)).summary


def predictions(*correct):
    return np.where(correct, LABEL, 1 - LABEL)


def scoring(majority, minority):
    return 1000 * np.where(IS_MAJORITY, majority, minority) > ROW


def of_table(majority, minority, test_size=2000, **keys):
    table = pd.DataFrame({"majority_accuracy": majority, "minority_accuracy": minority})
    table.insert(0, "model", table.index.astype(str))
    return analyse_accuracies(table, "table", Analysis(**keys), test_size=test_size).summary


def case(name):
    table = pd.read_csv(real_data(f"../cases/{name}.csv"))
    return table[table["model"] != "Mean"] if "model" in table else table


class TestFinding:
    @pytest.mark.parametrize(
        ("minority", "finding"), [(0.8, "gap"), (0.96, "unclear"), (0.988, "no-gap"), (0.99, "no-gap")]
    )
    def test_the_interval_must_lie_beyond_or_within_the_threshold(self, zoo_of, minority, finding):
        found = summary_of(zoo_of(predictions(scoring(0.99, minority)), LABEL, SIDE))
        assert found["finding"] == finding
        assert found["gap"]["estimate"] == pytest.approx(100 * (0.99 - minority))

    def test_the_threshold_is_a_setting(self, zoo_of):
        zoo = zoo_of(predictions(scoring(0.99, 0.8)), LABEL, SIDE)
        assert summary_of(zoo, gap_threshold=30)["finding"] == "no-gap"

    def test_equal_accuracy_with_unequal_errors_is_a_gap(self, zoo_of):
        right = np.where((LABEL == 0) == IS_MAJORITY, ROW < 700, ROW < 900)
        found = summary_of(
            zoo_of(predictions(right), LABEL, SIDE, own_names={"majority": "M", "minority": "F"})
        )
        assert (found["finding"], found["gap"]["estimate"]) == ("gap", 0)
        assert headline(found) in [
            f"“{a}” is 20 points behind on the class “{b}”" for a, b in [("M", "c0"), ("F", "c1")]
        ]

    def test_a_minority_at_chance_is_said_to_be(self, zoo_of):
        found = summary_of(zoo_of(predictions(scoring(0.8, 0.49)), LABEL, SIDE))
        assert "at or below chance, which is 50%" in answers(found)[0]
        assert "chance, which is 25%" in answers(of_table([0.9], [0.2], chance=0.25))[0]

    def test_beside_remedies_the_finding_and_the_curve_are_those_of_erm(self):
        zoo, _ = simulate_known(Setting(gaps=(20, 0, 0), validation=200), seed=0)
        parts = {"logits": zoo.logits[:40], "model": zoo.model[:40], "run": zoo.run[:40], "settings": {}}
        validation = replace(zoo.validation, **parts | {"logits": zoo.validation.logits[:40]})
        both, alone = summary_of(zoo), summary_of(replace(zoo, validation=validation, **parts))
        for key in ("finding", "gap", "trend", "verdict", "linear", "id_pick"):
            assert both[key] == alone[key]
        assert (both["n_models"], both["n_baseline"]) == (120, 40)
        assert both["recommended"]["algorithm"] != "erm"

    def test_without_a_test_size_only_a_large_gap_is_found(self):
        large, small = of_table([0.9], [0.5], None), of_table([0.9], [0.82], None)
        assert (large["finding"], small["finding"], large["gap"]["low"]) == ("gap", "unclear", None)
        assert "test_size" in answers(small)[0]


class TestTrend:
    x = np.linspace(0.6, 0.96, 60)
    noise = np.random.default_rng(0).normal(0, 0.004, 60)

    @pytest.mark.parametrize(
        ("slope", "trend", "words"),
        [(2, "rises", "faster"), (0.4, "rises", "more slowly"), (0, "flat", "stays"), (-1, "falls", "worse")],
    )
    def test_it_is_the_slope_among_the_stronger_models(self, slope, trend, words):
        found = of_table(self.x, 0.5 + np.where(self.x > 0.78, slope, 1) * (self.x - 0.78) + self.noise)
        assert found["trend"] == trend and words in answers(found)[1]
        assert found["slope"]["estimate"] == pytest.approx(slope, abs=0.05)

    def test_the_strongest_models_may_leave_the_line(self):
        x = np.linspace(0, 1.5, 100)
        on_line, off_line = (of_table(ndtr(x), ndtr(x - 1 + jump * (x > 1.35))) for jump in (0, 0.6))
        assert on_line["departure"] is None and on_line["spread"] is None
        assert off_line["departure"]["estimate"] == pytest.approx(18, abs=1)
        assert "leave the line" in answers(off_line)[1]

    def test_a_peak_with_one_long_flank_is_found_where_it_is(self):
        found = of_table(self.x, 0.8 - 1.5 * abs(self.x - 0.7) + self.noise)
        assert found["turning_point"] == pytest.approx(0.7, abs=0.02) and found["trend"] == "falls"

    def test_repeated_rows_are_not_more_runs(self):
        y = self.x / 2 + 5 * self.noise
        once, often = of_table(self.x, y), of_table(self.x.repeat(30), y.repeat(30))
        assert (often["n_models"], often["n_runs"], often["n_repeated_runs"]) == (1800, 60, 1740)
        for key in ("curvature", "gap"):
            assert often[key] == pytest.approx(once[key])


class TestCause:
    def zoo(self, zoo_of, minorities, **fields):
        names = np.array(["erm", "decorrelate", "reweight"])
        right = [scoring(0.95, minority) for minority in minorities]
        return zoo_of(predictions(*right), LABEL, SIDE, settings={"algorithm": names}, **fields)

    @pytest.mark.parametrize(
        ("minorities", "parts", "words"),
        [
            ((0.7, 0.92, 0.93), (22, 1, 2), ["Mostly a shortcut", "rebalance"]),
            ((0.7, 0.7, 0.9), (0, 20, 5), ["Mostly rarity", "too little of “night”"]),
            ((0.7, 0.7, 0.7), (0, 0, 25), ["Mostly neither", "look at"]),
        ],
    )
    def test_the_parts_add_up_to_the_gap(self, zoo_of, minorities, parts, words):
        found = summary_of(self.zoo(zoo_of, minorities, own_names={"majority": "day", "minority": "night"}))
        estimates = [found["cause"][key]["estimate"] for key in ("shortcut", "rarity", "remaining")]
        assert estimates == pytest.approx(parts) and sum(estimates) == pytest.approx(found["gap"]["estimate"])
        assert all(each in answers(found)[2] for each in words)

    def test_what_remains_is_not_called_most_while_a_shortcut_may_be(self, zoo_of):
        found = summary_of(self.zoo(zoo_of, (0.7, 0.7, 0.7)))
        found["cause"]["shortcut"]["high"] = 13
        assert answers(found)[2].startswith("Partly neither")
        assert "do not rule out that a shortcut is most" in answers(found)[2]

    def test_a_better_architecture_is_not_taken_for_a_shortcut(self, zoo_of):
        settings = {
            "algorithm": np.repeat(["erm", "decorrelate", "reweight"], 2),
            "architecture": np.tile(["a", "b"], 3),
        }
        right = 3 * [scoring(0.99, 0.7), scoring(0.9, 0.89)]
        cause = summary_of(zoo_of(predictions(*right), LABEL, SIDE, settings=settings))["cause"]
        assert (cause["shortcut"]["estimate"], cause["rarity"]["estimate"]) == (0, 0)

    def test_without_those_algorithms_it_is_null_and_the_answer_says_why(self, zoo_of):
        found = summary_of(zoo_of(predictions(scoring(0.9, 0.7)), LABEL, SIDE))
        assert found["cause"] is None and "`decorrelate`" in answers(found)[2]


class TestRemedy:
    def test_validation_rows_choose_and_test_rows_report(self, zoo_of):
        validation = zoo_of(
            predictions(scoring(0.99, 0.6), scoring(0.9, 0.9), scoring(0.5, 0.5)), LABEL, SIDE
        )
        test = predictions(scoring(0.98, 0.5), scoring(0.9, 0.8), scoring(1, 1))
        found = summary_of(zoo_of(test, LABEL, SIDE, validation=validation))
        best = found["recommended"]
        assert (found["chosen_on"], found["id_pick"]["model"], best["model"]) == ("validation", "m0", "m1")
        estimates = [best[key]["estimate"] for key in ("worst_group", "gain", "id_cost")]
        assert estimates == pytest.approx([0.8, 30, 0.9 * 8 - 0.1 * 30])
        assert "30.0 points" in answers(found)[3] and "usual pick's 50%" in answers(found)[3]

    def test_validation_rows_that_lack_the_minority_do_not_choose(self, zoo_of):
        predicted = predictions(scoring(0.99, 0.6), scoring(0.9, 0.9))
        validation = zoo_of(predicted[:, :1005], LABEL[:1005], SIDE[:1005])
        found = summary_of(zoo_of(predicted, LABEL, SIDE, validation=validation))
        assert (found["chosen_on"], found["recommended"]["model"]) == ("halves", "m1")

    def test_it_is_said_when_nothing_beats_the_usual_pick(self, zoo_of):
        found = summary_of(zoo_of(predictions(scoring(0.9, 0.8), scoring(0.7, 0.6)), LABEL, SIDE))
        assert found["recommended"]["gain"] == {"estimate": 0, "low": 0, "high": 0}
        assert "no other model beats it" in answers(found)[3]

    def test_the_best_of_many_equal_models_shows_no_gain(self, zoo_of):
        rng = np.random.default_rng(0)
        found = [
            summary_of(zoo_of(predictions(*rng.random((100, 2000)) < 0.7), LABEL, SIDE)) for _ in range(8)
        ]
        assert np.mean([each["recommended"]["minority"]["estimate"] for each in found]) < 0.712
        assert all(each["recommended"]["gain"]["low"] <= 0 for each in found)

    def test_the_costs_interval_includes_the_luck_of_the_choice(self, zoo_of):
        # Two models tie on ID accuracy, so the cost is nothing or 36 points by luck alone.
        right = [scoring(0.94, 0.54), scoring(0.9, 0.9)]
        cost = summary_of(zoo_of(predictions(*right), LABEL, SIDE))["choice"]["minority_cost"]
        assert cost["low"] <= 0 and cost["high"] >= 33

    def test_the_order_of_rows_that_have_ids_changes_no_estimate(self):
        zoo = replace(simulate_known(Setting(gaps=(20, 8, 3)), seed=0)[0], sample=np.arange(800).astype(str))
        order = np.random.default_rng(0).permutation(800)
        rows = {key: getattr(zoo, key)[order] for key in ("label", "subpopulation", "sample")}
        first, second = summary_of(zoo), summary_of(replace(zoo, logits=zoo.logits[:, order], **rows))
        assert first["recommended"]["model"] == second["recommended"]["model"]
        assert first["gap"]["estimate"] == pytest.approx(second["gap"]["estimate"])


@pytest.mark.parametrize("name", ["no-gap-20-groups", "cause-small"])
def test_gaps_are_seldom_invented_and_intervals_hold_the_truth(name):
    rates = pd.DataFrame([outcome(SETTINGS[name], seed) for seed in range(20)]).mean()
    assert rates.pop("found") <= 0.05 or name == "cause-small"
    assert rates.min() >= 0.9


def test_the_sentences_need_no_numerical_library():
    code = "import sys, moonshape.analysis.sentences; print({'numpy', 'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


class TestGeneratedCases:
    def of(self, name):
        table = case(name)
        return of_table(table["majority_accuracy"], table["minority_accuracy"])

    def test_a_collapse_and_an_inverse_line_are_falling_gaps(self):
        collapse, inverse = self.of("collapse"), self.of("inverse")
        assert [(each["finding"], each["trend"]) for each in (collapse, inverse)] == 2 * [("gap", "falls")]
        assert collapse["turning_point"] == pytest.approx(0.7, abs=0.02) and "peaks" in answers(collapse)[1]

    def test_a_straight_line_far_behind_is_a_gap(self):
        found = self.of("far-behind")
        assert (found["verdict"], headline(found)) == ("straight", "The minority is 77 points behind")

    def test_equal_models_that_differ_widely_are_pointed_out(self):
        found = self.of("spread")
        assert (found["spread"]["low"], found["spread"]["high"]) == pytest.approx((0.05, 0.55), abs=0.02)
        assert found["trend"] == "unclear" and "no guide" in answers(found)[1]

    def test_equal_accuracy_hides_unequal_false_positive_rates(self, zoo_of):
        table = case("equal-accuracy")
        side = np.where(table["subpopulation"] == "a", "majority", "minority")
        results = analyse_zoo(zoo_of(table[["m0", "m1", "m2"]].T, table["label"], side), "case", Analysis())
        assert (results.summary["finding"], results.summary["id_pick"]["model"]) == ("gap", "m2")
        assert list(results.groups["false_positive_rate"].unique()) == pytest.approx([0.30, 0.13], abs=0.005)
