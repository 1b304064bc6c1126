from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, roc_curve

from moonshape.analysis.measures import id_weights
from moonshape.analysis.theorem import TwoByTwo
from moonshape.formats.predictions import Zoo

SHARES = st.lists(st.integers(1, 100), min_size=4, max_size=4).map(
    lambda counts: np.divide(counts, sum(counts))
)


def two_by_two(shares, seed, independent):
    """Five models on 30 rows a cell. If `independent`, both cells of a label hold the same inputs."""
    label, attribute = np.array([0, 0, 1, 1]), np.array(["p", "q", "p", "q"])
    logits = np.random.default_rng(seed).normal(size=(5, 4, 30, 2)) + np.eye(2)[label][:, None]
    logits = logits[:, [0, 0, 2, 2] if independent else slice(None)].reshape(5, 120, 2)
    names = np.array(list("abcde"))
    return Zoo(
        *(logits, label.repeat(30), attribute.repeat(30), names, names, np.array(["no", "yes"])),
        *(shares, attribute, label, attribute),
        attribute=attribute.repeat(30),
    )


@given(SHARES, st.integers(0, 1000))
def test_the_theorem_is_exact_where_its_assumption_holds(shares, seed):
    zoo = two_by_two(shares, seed, independent=True)
    table = TwoByTwo.of(zoo)
    for cells in table.cell_accuracy(zoo.predicted), table.threshold_sweep(zoo.logits[0]):
        assert table.predicted_gap(cells) == pytest.approx(table.measured_gap(cells), abs=1e-12)
        assert table.assumed_accuracies(cells) == pytest.approx(table.accuracies(cells), abs=1e-12)


@given(SHARES, st.integers(0, 1000))
def test_the_measured_gap_weights_rows_to_the_training_shares(shares, seed):
    zoo = two_by_two(shares, seed, independent=False)
    weights, table = shares.repeat(30), TwoByTwo.of(zoo)
    p, q = (
        accuracy_score(zoo.label[rows], zoo.predicted[0, rows], sample_weight=weights[rows])
        for rows in (zoo.attribute == "p", zoo.attribute == "q")
    )
    assert table.measured_gap(table.cell_accuracy(zoo.predicted))[0] == pytest.approx(abs(p - q))


def test_a_worked_example_and_one_that_breaks_the_assumption():
    table = TwoByTwo.of(two_by_two(np.array([0.35, 0.15, 0.25, 0.25]), 0, independent=True))
    assert table.attributes == ["q", "p"]
    assert table.correlation == pytest.approx(0.2)
    assert table.predicted_gap(np.array([[0.6, 0.6], [0.9, 0.9]])) == pytest.approx(0.25 / 0.24 * 0.2 * 0.3)
    worse_on_q = np.array([[0.5, 1.0], [0.5, 1.0]])
    assert table.measured_gap(worse_on_q) == pytest.approx(0.5)
    assert table.predicted_gap(worse_on_q) == pytest.approx(0.25 / 0.24 * 0.2 * 0.1)


def test_the_threshold_sweep_lies_on_the_roc_curve(zoo):
    table = TwoByTwo.of(zoo)
    tnr, tpr = table.recalls(table.threshold_sweep(zoo.logits[0])).T
    curve = roc_curve(zoo.label, zoo.logits[0, :, 1], sample_weight=id_weights(zoo), drop_intermediate=False)
    assert np.hypot(1 - tnr[:, None] - curve[0], tpr[:, None] - curve[1]).min(axis=1).max() < 1e-9
    assert [tnr[0], tpr[0], tnr[-1], tpr[-1]] == pytest.approx([0, 1, 1, 0])


def test_other_zoos_have_no_table(zoo):
    assert TwoByTwo.of(replace(zoo, attribute=None)) is None
    assert TwoByTwo.of(replace(zoo, classes=np.array(list("abc")))) is None
    untested = (zoo.label == 0) & (zoo.subpopulation == "minority")
    assert TwoByTwo.of(replace(zoo, label=np.where(untested, -1, zoo.label))) is None
