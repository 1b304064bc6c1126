"""Groups, their intervals and the tables of rows, against independent computations."""

import json
import re
import tracemalloc
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax
from sklearn.metrics import confusion_matrix, roc_auc_score

import moonshape
from benchmarks.known_answers import Setting, simulate_known
from moonshape.analysis.accuracy import accuracy_table
from moonshape.analysis.agreement import agreement, cross_run_pairs, mean_agreement
from moonshape.analysis.analyse import analyse_zoo
from moonshape.analysis.group_table import auc
from moonshape.analysis.levels import level_names
from moonshape.analysis.result_files import write_analysis
from moonshape.analysis.sentences import answers, headline
from moonshape.base.errors import InputError
from moonshape.config.analysis_keys import Analysis

pytestmark = pytest.mark.usefixtures("few_draws")


def analysed(zoo, **keys):
    return analyse_zoo(zoo, "zoo", Analysis(**keys))


@pytest.fixture(scope="module")
def zoo():
    made = simulate_known(Setting(gaps=(20, 8, 3), models=10, validation=100), seed=0)[0]
    return replace(made, sample=np.char.add("row", np.arange(800).astype(str)))


def test_each_groups_rates_and_intervals_are_the_textbook_ones(zoo):
    results = analysed(replace(zoo, own_names={"majority": "Male", "minority": "Female"}))
    assert "on the minority (Female)" in answers(results.summary)[0]
    for (model, group), found in results.groups.groupby(["model", "group"]):
        rows, index = (
            zoo.subpopulation == {"Male": "majority", "Female": "minority"}[group],
            zoo.model == model,
        )
        label, logits = zoo.label[rows], zoo.logits[index][0, rows]
        counts = confusion_matrix(label, logits.argmax(axis=1))
        assert list(found["rows"]) == [400, 200, 200] and list(found["class"][1:]) == ["no", "yes"]
        for row, hits in zip(found.itertuples(), [counts.trace(), *counts.diagonal()], strict=True):
            exact = stats.binomtest(hits, row.rows)
            assert [row.recall, row.low, row.high] == pytest.approx([exact.statistic, *exact.proportion_ci()])
            assert [row.false_positive_rate, row.false_negative_rate] == pytest.approx(
                counts[[0, 1], [1, 0]] / 200
            )
            assert row.auc == pytest.approx(roc_auc_score(label, logits[:, 1]))


def test_the_interval_of_auc_is_as_wide_as_a_bootstraps():
    rng = np.random.default_rng(0)
    positive = np.arange(300) % 3 == 0
    margin = np.round(rng.normal(size=300) + positive, 1)
    _, low, high = auc(margin, positive, np.arange(300))
    draws = rng.integers(300, size=(200, 300))
    areas = [stats.mannwhitneyu(margin[d][positive[d]], margin[d][~positive[d]]).statistic for d in draws]
    pairs = positive[draws].sum(axis=1) * (~positive[draws]).sum(axis=1)
    assert high - low == pytest.approx(2 * 1.96 * np.std(areas / pairs), rel=0.15)


def test_copies_of_rows_narrow_no_interval(zoo):
    rows = np.arange(800).repeat(4)
    copies = {key: getattr(zoo, key)[rows] for key in ("label", "subpopulation", "sample")}
    once, often = (
        analysed(each).summary for each in (zoo, replace(zoo, logits=zoo.logits[:, rows], **copies))
    )
    assert often["gap"] == pytest.approx(once["gap"], abs=0.1)
    assert often["recommended"]["gain"] == pytest.approx(once["recommended"]["gain"], abs=0.2)


def test_a_tiny_group_is_shown_and_changes_no_result():
    zoo = simulate_known(Setting(gaps=(2,), groups=3, validation=100), seed=0)[0]
    lone = np.array(["x", "y", "y", "z", "z", "z"])
    wrong = np.broadcast_to(np.float32([1, 0]), (40, 6, 2))

    def with_them(rows):
        label, subpopulation = np.r_[rows.label, 6 * [1]], np.r_[rows.subpopulation, lone]
        return replace(rows, logits=np.hstack([rows.logits, wrong]), label=label, subpopulation=subpopulation)

    plain, more = analysed(zoo), analysed(replace(with_them(zoo), validation=with_them(zoo.validation)))
    for key in ("finding", "gap", "metric", "linear", "verdict", "trend", "recommended"):
        assert more.summary[key] == plain.summary[key]
    assert [(each["group"], each["rows"]) for each in more.summary["tiny_groups"]] == [
        ("x", 1),
        ("y", 2),
        ("z", 3),
    ]
    shown = more.groups.query("group == 'z'")
    assert shown["tiny"].all() and list(shown[["rows", "recall"]].iloc[0]) == [3, 0]


def test_several_attributes_are_reported_apart_and_together_and_age_in_ranges(zoo_of):
    rng = np.random.default_rng(0)
    label, sex, age = rng.integers(2, size=4000), rng.choice(["f", "m"], 4000), rng.integers(18, 90, 4000)
    right = rng.random(4000) < np.where((sex == "f") & (age >= 70), 0.5, 0.95)
    side = np.where(sex == "m", "majority", "minority")
    fields = {
        "attributes": {"sex": sex, "age": age.astype(str)},
        "own_names": {"majority": "m", "minority": "f"},
    }
    results = analysed(zoo_of([np.where(right, label, 1 - label)], label, side, **fields))
    assert results.groups.groupby("attribute")["group"].nunique().to_dict() == {
        "sex": 2,
        "age": 4,
        "sex & age": 8,
    }
    clearest = results.summary["differences"][0]
    assert clearest["attribute"] == "sex & age" and clearest["group"].startswith("f & age 7")
    assert {"sex", "age"} <= set(results.rows)


def test_one_group_behind_among_twenty_is_named():
    zoo = simulate_known(Setting(groups=20, rows=100), seed=0)[0]
    flipped = (zoo.subpopulation == "g07") & (np.arange(4000) % 3 == 0)
    found = analysed(replace(zoo, logits=np.where(flipped[:, None], -zoo.logits, zoo.logits))).summary
    assert found["finding"] == "gap" and headline(found).startswith("“g07” is")


def test_aligned_sides_are_named_by_their_cells(zoo):
    attribute = np.where((zoo.label == 0) == (zoo.subpopulation == "majority"), "land", "water")
    names = analysed(replace(zoo, attribute=attribute, validation=None)).summary["names"]
    assert names == {"majority": "no/land, yes/water", "minority": "no/water, yes/land"}


def test_names_that_hold_the_separator_keep_their_cells_apart(zoo_of):
    label, attribute = [0, 0, 1, 1], np.array(["c", "b|c", "c", "b|c"])
    zoo = zoo_of([[0, 1, 0, 1]], label, 2 * ["majority", "minority"], attribute=attribute)
    cells = accuracy_table(replace(zoo, classes=np.array(["a|b", "a"]))).filter(like="cell:").iloc[0]
    assert cells.to_dict() == {r"cell:a\|b|c": 1, r"cell:a\|b|b\|c": 0, "cell:a|c": 0, r"cell:a|b\|c": 1}


def test_rows_and_target_hold_the_recommended_models_predictions(built, zoo):
    results = built(replace(zoo, label=np.where(np.arange(800) % 10, zoo.label, -1)))
    logits = zoo.logits[zoo.model == results.summary["recommended"]["model"]][0]
    rows, target = (pd.read_csv(results.folder / name) for name in ("rows.csv", "target.csv"))
    assert list(target["sample"]) == list(zoo.sample[::10]) and len(rows) == 720
    assert target.filter(like="probability:").to_numpy() == pytest.approx(
        softmax(logits[::10], axis=1), abs=1e-6
    )
    both = pd.concat([rows, target]).set_index("sample").loc[zoo.sample]
    assert list(both["prediction"]) == list(zoo.classes[logits.argmax(axis=1)])
    assert both["share_wrong"]["row1"] == pytest.approx(
        np.mean(zoo.predicted[:, 1] != zoo.label[1]), abs=1e-6
    )

    zoo.save(results.folder / "predictions.npz")
    write_analysis(results.folder / "predictions.npz", "zoo", Analysis())
    assert not (results.folder / "target.csv").exists()


class TestComparison:
    def test_rows_are_joined_on_sample_and_paired(self, zoo_of):
        label, side, row = np.arange(2000) % 2, np.repeat(["majority", "minority"], 1000), np.arange(2000)
        order = np.random.default_rng(0).permutation(2000)
        first, second = (
            np.where(row % 1000 < np.where(row < 1000, 900, n), label, 1 - label) for n in (600, 620)
        )
        before = zoo_of([first], label, side, sample=row.astype(str))
        after = zoo_of([second[order]], label[order], side[order], sample=order.astype(str))
        found = moonshape.compare(analysed(before), analysed(after))
        margin = 196 * np.sqrt(0.02 * 0.98 / 1000)  # unpaired, it would be five times as wide
        assert list(found["minority"].values()) == pytest.approx([2, 2 - margin, 2 + margin], abs=0.06)
        assert (found["majority"]["estimate"], found["worst_group"]["estimate"], found["rows"]) == (
            0,
            2,
            2000,
        )

    def test_rows_that_chose_a_model_are_left_out(self, zoo):
        on_halves = analysed(replace(zoo, validation=None))
        assert not on_halves.summary["recommended"]["all_rows"]
        assert moonshape.compare(analysed(zoo), on_halves)["rows"] == 400

    def test_studies_that_cannot_be_paired_are_refused(self, zoo):
        for other, message in [
            (replace(zoo, sample=None), "no predictions with a `sample`"),
            (replace(zoo, sample=np.char.add(zoo.sample, "x")), "share no test rows"),
            (replace(zoo, label=1 - zoo.label), "label these rows differently"),
        ]:
            with pytest.raises(InputError, match=message):
                moonshape.compare(analysed(zoo), analysed(other))


@given(st.integers(0, 1000), st.integers(2, 12), st.integers(2, 6))
def test_mean_agreement_is_that_of_the_matrices(zoo_of, seed, models, classes):
    rng = np.random.default_rng(seed)
    predicted, run = rng.integers(classes, size=(models, 40)), np.r_[0, 1, rng.integers(4, size=models - 2)]
    zoo = zoo_of(predicted, np.zeros(40, int), np.repeat(["majority", "minority"], 20), run=run.astype(str))
    with patch("moonshape.analysis.agreement.BLOCK_ENTRIES", 200):
        found = mean_agreement(zoo)
    assert found["pairs"] == cross_run_pairs(run).sum()
    assert found["mean"]["minority"] == pytest.approx(
        agreement(predicted[:, 20:])[cross_run_pairs(run)].mean()
    )


def test_agreement_of_many_models_and_subpopulations_stays_within_its_bound(built):
    zoo = simulate_known(Setting(groups=50, rows=10, models=600), seed=0)[0]
    with patch("moonshape.analysis.agreement.MAX_ENTRIES", 50 * 100**2):
        results = built(zoo)
        tracemalloc.start()
        analysed(zoo).agreement  # noqa: B018
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 50 * 600**2 * 4 / 3
    models = results.agreement_models
    assert list(np.load(results.folder / "agreement.npz")["model"]) == list(zoo.model[models])
    assert results.agreement["g00"] == pytest.approx(agreement(zoo.predicted[models, :20]))
    assert len(models) == 100 and moonshape.plots.agreement_matrix(results).axes


@pytest.mark.parametrize(
    ("values", "most", "names"),
    [
        ([20261101.0, 1e-5, np.nan], None, ["1e-05", "20261101"]),
        ([0.1000001, 0.1000002], None, ["0.1000001", "0.1000002"]),
        (range(1, 21), 12, ["1 to 5", "6 to 10", "11 to 15", "16 to 20"]),
        (list("bbaacd"), 3, ["a", "b", "(others)"]),
    ],
)
def test_levels_have_names_that_differ(values, most, names):
    assert list(level_names(pd.Series(values), most).cat.categories) == names


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_any_small_zoo_gives_answers_and_a_page(zoo_of, tmp_path_factory, seed):
    results = analysed(ragged_zoo(zoo_of, seed))
    json.dumps(results.summary, allow_nan=False)
    moonshape.write_page(results, tmp_path_factory.getbasetemp() / "ragged.html")
    summary = results.summary
    assert len(answers(summary)) == 5 and not re.search(r"\bnan|None(?! can)", " ".join(answers(summary)))
    if cause := summary["cause"]:
        parts = sum(cause[key]["estimate"] for key in ("shortcut", "rarity", "remaining"))
        assert parts == pytest.approx(summary["gap"]["estimate"], abs=1e-6)


def ragged_zoo(zoo_of, seed):
    """Groups, classes and clusters of very unequal sizes, of which some are absent."""
    rng = np.random.default_rng(seed)
    models, classes, groups = rng.choice([1, 3, 12]), rng.choice([2, 2, 5]), rng.choice([2, 2, 4])
    names = np.array(["majority", "minority"] if groups == 2 else list("abcd"))
    skill, clusters, has_attribute = (
        rng.choice([0, 0.5, 0.9, 1], (models, 1)),
        rng.choice([0, 3, 40]),
        rng.random() < 0.5,
    )
    common = {
        "majority": str(names[0]),
        "train_subpopulation": names,
        "train_share": rng.dirichlet(np.ones(groups)),
    }
    common |= {"classes": np.arange(classes).astype(str)}
    common |= {"settings": {"algorithm": np.resize(["erm", "decorrelate", "reweight"], models)}}

    def rows(**fields):
        count = rng.choice([5, 60, 400])
        label = rng.choice(classes + 1, count, p=rng.dirichlet(np.ones(classes + 1))) - 1
        side = rng.choice(names, count, p=rng.dirichlet(2 * np.ones(groups)))
        predicted = np.where(
            rng.random((models, count)) < skill, label.clip(0), rng.integers(classes, size=count)
        )
        fields["cluster"] = rng.integers(clusters, size=count).astype(str) if clusters else None
        fields["attribute"] = (
            rng.choice(["x", "y", "z", ""], count, p=[0.6, 0.3, 0.07, 0.03]) if has_attribute else None
        )
        return replace(zoo_of(predicted, label, side, **common, **fields), logits=np.eye(classes)[predicted])

    return rows(validation=rows() if rng.random() < 0.5 else None)
