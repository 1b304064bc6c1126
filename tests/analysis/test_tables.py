"""accuracy.csv and agreement.npz, against direct computations."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, recall_score

from moonshape.analysis.accuracy import accuracy_table, table_from_accuracies
from moonshape.analysis.agreement import agreement, read_agreement, write_agreement
from moonshape.analysis.measures import choose_metric, id_weights
from moonshape.base.errors import InputError

seeds = st.integers(0, 1000)


@given(seeds, st.integers(2, 5))
def test_every_subpopulation_is_scored_on_its_labelled_rows(zoo_of, seed, count):
    rng = np.random.default_rng(seed)
    names = np.array(["majority", "minority"] if count == 2 else list("edcba")[:count])
    subpopulation, label = rng.choice(names, 300), rng.integers(-1, 3, 300)
    predicted, shares = rng.integers(3, size=(4, 300)), rng.dirichlet(np.ones(count))
    zoo = zoo_of(
        predicted, label, subpopulation, majority=names[0], train_subpopulation=names, train_share=shares
    )
    with patch("moonshape.analysis.measures.BLOCK", 7):
        table = accuracy_table(zoo)
    each = np.array(
        [(predicted == label)[:, (subpopulation == n) & (label >= 0)].mean(axis=1) for n in names]
    )
    expected = {
        "majority_accuracy": each[0],
        "minority_accuracy": each[1:].mean(axis=0),
        "id_accuracy": shares @ each,
        "ood_accuracy": each.mean(axis=0),
    } | {f"subpopulation:{name}": scores for name, scores in zip(names, each, strict=True) if count > 2}
    assert set(table.filter(regex="accuracy|subpopulation")) == set(expected)
    for column, scores in expected.items():
        assert table[column].to_numpy() == pytest.approx(scores)


def test_id_accuracy_weights_the_cells_by_their_training_shares(zoo_of):
    # Two rows a cell: c0|x, c1|y (the majority), then c0|y, c1|x. The model scores 1, 0.5, 0 and 0.5.
    zoo = zoo_of(
        [[0, 0, 1, 0, 1, 1, 1, 0]],
        np.repeat([0, 1, 0, 1], 2),
        np.repeat(["majority", "minority"], 4),
        attribute=np.repeat(list("xyyx"), 2),
        train_label=np.array([0, 1, 0, 1]),
        train_attribute=np.array(list("xyyx")),
        train_subpopulation=np.repeat(["majority", "minority"], 2),
        train_share=np.array([0.7, 0.2, 0.06, 0.04]),
    )
    row = accuracy_table(zoo).iloc[0]
    assert row.filter(like="cell:").to_dict() == {
        "cell:c0|x": 1,
        "cell:c0|y": 0,
        "cell:c1|x": 0.5,
        "cell:c1|y": 0.5,
    }
    assert (row["id_accuracy"], row["worst_group_accuracy"]) == (0.82, 0)
    assert id_weights(zoo) == pytest.approx(np.repeat([0.35, 0.1, 0.03, 0.02], 2))
    balanced = accuracy_table(zoo, "balanced_accuracy").iloc[0]
    assert balanced["id_accuracy"] == pytest.approx((0.7 / 0.76 + 0.5) / 2)


def test_rare_labels_are_scored_by_balanced_accuracy_and_recall(zoo_of):
    rng = np.random.default_rng(0)
    label, predicted = rng.choice(3, 400, p=[0.85, 0.1, 0.05]), rng.integers(3, size=(1, 400))
    row = accuracy_table(zoo_of(predicted, label, np.repeat(["majority", "minority"], 200))).iloc[0]
    for side, rows in {"majority": slice(200), "minority": slice(200, None)}.items():
        pair = label[rows], predicted[0, rows]
        assert row[f"{side}_accuracy"] == pytest.approx(balanced_accuracy_score(*pair))
        assert list(row.filter(like=f"recall:{side}")) == pytest.approx(recall_score(*pair, average=None))


@pytest.mark.parametrize(("common", "metric"), [(75, "accuracy"), (76, "balanced_accuracy")])
def test_the_metric_changes_above_three_quarters_of_one_subpopulation(zoo_of, common, metric):
    label = np.r_[np.arange(100) % 2, np.arange(100) < common]
    zoo = zoo_of([label], label, np.repeat(["majority", "minority"], 100))
    assert (choose_metric(zoo), choose_metric(zoo, "accuracy")) == (metric, "accuracy")


def test_two_accuracies_give_id_accuracy_only_with_training_shares():
    imported = pd.DataFrame({"model": ["a"], "majority_accuracy": 0.9, "minority_accuracy": 0.5, "lr": 1})
    row = table_from_accuracies(imported, {"majority": 3, "minority": 1}).iloc[0]
    assert list(row) == ["a", "a", 1, 0.9, 0.5, pytest.approx(0.8), 0.7]
    assert table_from_accuracies(imported, None)["id_accuracy"].isna().all()
    with pytest.raises(InputError, match="Did you mean 'minority'"):
        table_from_accuracies(imported, {"majority": 3, "minorty": 1})


@given(
    seeds, st.integers(1, 9), st.integers(1, 60), st.sampled_from([1, 2, 7, 128, 1000]), st.integers(1, 500)
)
def test_agreement_in_blocks_is_that_of_a_direct_comparison(seed, models, rows, classes, block):
    rng = np.random.default_rng(seed)
    predicted = rng.integers(max(0, classes - 4), classes, (models, rows)).astype(
        np.min_scalar_type(-classes)
    )
    with patch("moonshape.analysis.agreement.BLOCK_ENTRIES", block):
        assert agreement(predicted) == pytest.approx((predicted[:, None] == predicted).mean(axis=2))


def test_a_subpopulation_may_have_any_name(zoo_of, tmp_path):
    names = ["model", "file", "a/b", "subpopulation:model"]
    zoo = zoo_of([[0, 0, 0, 0], [0, 1, 0, 1]], [0, 0, 0, 0], names, majority="model")
    write_agreement(tmp_path / "agreement.npz", zoo)
    matrices = read_agreement(tmp_path / "agreement.npz")
    assert [matrices[name][0, 1] for name in names] == [1, 0, 1, 0]
    assert list(np.load(tmp_path / "agreement.npz")["model"]) == ["m0", "m1"]
