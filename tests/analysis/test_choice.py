"""The model choice, and the grid keys that move a model."""

from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from moonshape.analysis.choice import pareto_front
from moonshape.analysis.resampling import halves
from moonshape.analysis.summary import summarise_accuracies
from moonshape.config.analysis_keys import Analysis
from moonshape.notebook.diagnose import diagnose_zoo

pytestmark = pytest.mark.usefixtures("few_draws")

LABEL, SIDE, ROW = np.arange(800) % 2, np.repeat(["majority", "minority"], 400), np.arange(800) % 400


def predictions(*correct):
    return np.where(correct, LABEL, 1 - LABEL)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=12))
def test_the_pareto_front_is_every_model_that_none_dominates(points):
    table = pd.DataFrame(points, columns=["majority_accuracy", "minority_accuracy"], dtype=float)
    beaten = [any(a >= x and b >= y and (a, b) != (x, y) for a, b in points) for x, y in points]
    assert sorted(pareto_front(table.assign(model=table.index))) == [
        i for i, lost in enumerate(beaten) if not lost
    ]


@given(st.integers(0, 1000))
def test_halves_are_stratified_and_keep_clusters_whole(zoo_of, seed):
    rng = np.random.default_rng(seed)
    label, cluster = rng.integers(-1, 3, 800), rng.choice(["", *map(str, range(60))], 800)
    rows = pd.DataFrame({"label": label, "side": SIDE, "cluster": cluster})
    rows["plain"] = halves(zoo_of([LABEL], label, SIDE), rng)
    rows["clustered"] = halves(zoo_of([LABEL], label, SIDE, cluster=cluster), rng)
    assert not rows.query("label < 0")[["plain", "clustered"]].any(axis=None)
    strata = rows.query("label >= 0").groupby(["label", "side"])["plain"]
    assert (abs(strata.sum() - strata.size() / 2) <= 0.5).all()
    assert (rows.query("label >= 0 and cluster != ''").groupby("cluster")["clustered"].nunique() == 1).all()
    assert 0.3 < rows.query("label >= 0")["clustered"].mean() < 0.7


def test_each_criterion_picks_its_model_and_the_cost_is_their_gap(zoo_of):
    majority = SIDE == "majority"
    by_id = majority | (ROW < 160)
    by_minority = np.where(majority, (LABEL == 0) | (ROW < 80), ROW < 380)
    by_worst_group = ROW < 300
    attribute = np.where(majority == (LABEL == 0), "x", "y")
    zoo = zoo_of(predictions(by_id, by_minority, by_worst_group), LABEL, SIDE, attribute=attribute)
    choice = diagnose_zoo(zoo).summary["choice"]
    picks = {pick["by"]: pick["model"] for pick in choice["picks"]}
    assert picks == {"id_accuracy": "m0", "minority_accuracy": "m1", "worst_group_accuracy": "m2"}
    cost = choice["minority_cost"]
    assert cost["low"] < 55 < cost["high"]
    assert cost["high"] - cost["low"] == pytest.approx(100 * 2 * 1.96 * np.sqrt(0.55 * 0.45 / 400), rel=0.1)


def test_a_model_is_chosen_on_one_half_and_scored_on_the_other(zoo_of):
    first = ROW < 200
    zoo = zoo_of(predictions(ROW % 10 < 8, first), LABEL, SIDE)
    with patch("moonshape.analysis.picks.halves", return_value=first):
        picks = diagnose_zoo(zoo).summary["choice"]["picks"]
    assert [(pick["model"], pick["minority_accuracy"]) for pick in picks] == 3 * [("m1", 0)]


def moving_keys(seed, lrs, seeds, effect):
    rng = np.random.default_rng(seed)
    grid = product(["big", "small"], range(lrs), range(seeds), [1, 2, 3])
    table = pd.DataFrame(grid, columns=["net", "lr", "seed", "epochs"])
    run = np.arange(len(table)) // 3
    x = 0.4 * table["lr"] + 0.2 * table["epochs"] + rng.normal(0, 0.15, run[-1] + 1)[run] - 0.3
    y = 0.3 * x**2 + effect * (table["net"] == "big") + rng.normal(0, 0.1, run[-1] + 1)[run]
    table = table.assign(
        model=table.index.astype(str),
        run=run.astype(str),
        parameters=np.where(table["net"] == "big", 50, 5),
        head_lr=table["lr"] / 10,
        majority_accuracy=ndtr(x),
        minority_accuracy=ndtr(y),
    )
    effects = summarise_accuracies("zoo", table, 2000, True, Analysis())["key_effects"]
    return [{each["key"]: each[way] for each in effects if each[way]["moves"]} for way in ("along", "off")]


def test_keys_are_told_apart_by_the_way_they_move_a_model():
    along, off = moving_keys(0, lrs=4, seeds=4, effect=0.3)
    assert (set(along), set(off)) == ({"lr", "epochs"}, {"net", "parameters"})
    assert (off["net"]["best"], along["lr"]["best"], along["lr"]["worst"]) == ("big", "3", "0")
    # 0.3 probits are 11 points at these accuracies.
    assert off["net"]["points"] == pytest.approx(off["parameters"]["points"]) == pytest.approx(11, abs=2.5)


def test_an_idle_key_seldom_seems_to_move_the_models_of_a_small_grid():
    found = [moving_keys(seed, lrs=3, seeds=2, effect=0) for seed in range(25)]
    assert np.mean([key in keys for both in found for keys in both for key in ("net", "seed")]) <= 0.08
