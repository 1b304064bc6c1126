"""The search and the inference on generated features, whose groups are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score

from moonshape.formats.rows import Rows
from moonshape.hidden.hidden_groups import hidden_groups
from moonshape.hidden.inference import held_out_recall, infer
from moonshape.hidden.planes import discriminants
from moonshape.hidden.search import MAX_CELLS

TRAIN, TEST = 1500, 1000


def drawn(seed, shortcut=1.0, train=TRAIN):
    """Features, labels and the minority. Ten columns show the label, and ten the attribute."""
    random = np.random.default_rng(seed)
    label = random.integers(2, size=train + TEST)
    minority = random.random(len(label)) < np.repeat([0.1, 0.5], [train, TEST])
    x = random.normal(size=(len(label), 24))
    x[:, :10] += 0.4 * (2 * label[:, None] - 1)
    x[:, 10:20] += shortcut * (2 * (label ^ minority)[:, None] - 1)
    return x, label, minority


def search(x, label, test=TEST, **columns):
    blank = np.full(len(x), "")
    fields = dict.fromkeys(["sample", "attribute", "subpopulation", "cluster"], blank) | columns
    split = np.repeat(["train", "test"], [len(x) - test, test])
    classes = [str(each) for each in range(label.max() + 1)]
    ids = np.arange(len(x)).astype("S")
    rows = Rows(ids=ids, split=split, label=label, attributes={}, classes=classes, **fields)
    return hidden_groups(rows, x.__getitem__)


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_minority_is_found(seed):
    x, label, minority = drawn(seed)
    found = search(x, label)
    assert sorted(group["label"] for group in found.groups) == ["0", "1"]
    assert roc_auc_score(minority[TRAIN:], found.score[TRAIN:]) > 0.98
    assert np.mean(found.member == minority) > 0.92
    assert np.array_equal(found.member, found.score > 0)
    for group in found.groups:
        assert minority[np.array(group["typical"], int)].all()
        assert not minority[np.array(group["others"], int)].any()


def test_the_hard_end_of_a_class_is_no_group():
    claims = [bool(search(*drawn(seed, shortcut=0, train=700)[:2]).groups) for seed in range(20)]
    assert sum(claims) <= 1


@pytest.mark.parametrize("wrong", [0.03, 0.1, 0.25])
def test_wrong_labels_are_no_group(wrong):
    x, label, _ = drawn(0, shortcut=0)
    x[:, :10] += 0.4 * (2 * label[:, None] - 1)  # far apart, so that the wrong ones stand out
    assert not search(x, label ^ (np.random.default_rng(1).random(len(x)) < wrong)).groups


def test_a_group_is_found_behind_wrong_labels_and_without_them():
    x, label, minority = drawn(0, train=3000)
    x[:, :10] += 0.3 * (2 * label[:, None] - 1)
    flipped = np.random.default_rng(1).random(len(x)) < 0.08
    found = search(x, label ^ flipped)
    assert minority[found.member].mean() > 0.8
    assert flipped[found.member].mean() < 0.1


def test_copies_in_a_cluster_are_no_evidence():
    x, label, _ = drawn(0, shortcut=0, train=200)
    rows = np.r_[np.repeat(np.arange(200), 10), np.arange(200, len(x))]
    assert not search(x[rows], label[rows], cluster=rows.astype(str)).groups


def test_test_rows_have_no_say():
    x, label, _ = drawn(0)
    before = search(x, label)
    x[TRAIN:], label[TRAIN:] = 100, 0
    assert np.array_equal(search(x, label).score[:TRAIN], before.score[:TRAIN])


def test_given_attributes_leave_only_a_worse_group_within_them_to_find():
    x, label, minority = drawn(0, train=3000)
    assert not search(x, label, attribute=(label ^ minority).astype(str)).groups
    unrelated = np.random.default_rng(1).choice(["f", "m"], len(x))
    found = search(x, label, attribute=unrelated)
    assert {group["within"] for group in found.groups} == {"f", "m"}
    assert minority[found.member].mean() > 0.9


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 120), min_size=2, max_size=14), st.integers(1, 4), st.booleans())
def test_any_classes_give_finite_scores(sizes, columns, is_constant):
    random = np.random.default_rng(0)
    label = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = random.normal(size=(len(label), columns)) * (not is_constant)
    found = search(x, label, test=1)
    assert np.isfinite(found.score).all()
    assert found.searched <= MAX_CELLS


def test_the_discriminant_is_scikit_learns():
    x, label, _ = drawn(0)
    means = np.array([x[label == each].mean(axis=0) for each in (0, 1)])
    ours = discriminants(x.T @ x, means, np.bincount(label), means[1:] - means[:1])
    np.testing.assert_allclose(ours, LinearDiscriminantAnalysis(solver="lsqr").fit(x, label).coef_, atol=0.01)


def test_a_few_attributes_give_the_rest_and_say_how_well():
    x, label, minority = drawn(0)
    attribute, fitted = label ^ minority, np.arange(len(x)) < TRAIN
    some = np.where(np.arange(len(x)) < 200, attribute, -1)
    assert np.mean(infer(x, label, some, fitted).argmax(axis=1)[TRAIN:] == attribute[TRAIN:]) > 0.97
    assert held_out_recall(x[fitted], label[fitted], some[fitted], np.arange(2)) > 0.9
    unseen = drawn(0, shortcut=0)[0]
    assert held_out_recall(unseen[fitted], label[fitted], some[fitted], np.arange(2)) < 0.65


def test_the_search_is_the_same_on_any_number_of_cores():
    x, label, _ = drawn(0)
    with parallel_config("threading", n_jobs=5):
        side_by_side = search(x, label)
    in_turn = search(x, label)
    assert side_by_side.groups == in_turn.groups != []
    assert np.array_equal(side_by_side.score, in_turn.score)
