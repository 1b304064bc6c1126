"""Each algorithm against its definition, and on whole networks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from moonshape.algorithms.algorithm_registry import ALGORITHMS
from moonshape.algorithms.lesson import Lesson
from moonshape.base.errors import InputError
from moonshape.formats.linear_heads import class_logits
from moonshape.formats.task import Task
from moonshape.train.complete import complete
from runs import goal_of, learner_of, small_run, subset_of

TABLES = st.tuples(st.integers(2, 3), st.integers(2, 3)).flatmap(
    lambda shape: st.lists(
        st.integers(1, 60), min_size=shape[0] * shape[1], max_size=shape[0] * shape[1]
    ).map(lambda counts: np.reshape(counts, shape))
)


def lesson_on(counts, algorithm, **keys):
    """Rows with these counts of labels x attributes, shuffled."""
    cell = np.random.default_rng(0).permutation(np.repeat(np.arange(np.size(counts)), np.ravel(counts)))
    label, attribute = np.unravel_index(cell, np.shape(counts))
    return Lesson(
        small_run(algorithm=algorithm, batch_size=1, **keys), subset_of(label, attribute, len(cell))
    )


def joint(lesson, weights):
    table = pd.crosstab(lesson.rows.label, lesson.rows.attribute, weights, aggfunc="sum").fillna(0).to_numpy()
    return table / table.sum()


@given(TABLES)
def test_decorrelate_keeps_both_margins_and_makes_them_independent(counts):
    lesson, shares = lesson_on(counts, "decorrelate"), counts / counts.sum()
    assert joint(lesson, lesson.weights()) == pytest.approx(np.outer(shares.sum(1), shares.sum(0)))


@given(TABLES)
def test_reweight_evens_out_each_labels_attributes_and_rare_labels_too(counts):
    lesson, labels = lesson_on(counts, "reweight"), counts.sum(1) / counts.sum()
    if labels.min() < 0.5 / len(labels):
        labels = np.full(len(labels), 1 / len(labels))
    expected = np.outer(labels, np.ones(counts.shape[1]) / counts.shape[1])
    assert joint(lesson, lesson.weights()) == pytest.approx(expected)


def test_reweight_does_not_starve_a_label_that_lacks_an_attribute():
    lesson = lesson_on([[40, 10], [50, 0]], "reweight")
    assert joint(lesson, lesson.weights()) == pytest.approx(np.array([[0.25, 0.25], [0.5, 0]]))


@given(TABLES)
def test_dfr_takes_equally_many_rows_of_each_cell_and_others_for_each_copy(counts):
    lesson = lesson_on(counts, "dfr")
    weights = [lesson.weights(copy) for copy in range(10)]
    assert set(weights[0]) <= {0, 1}
    assert joint(lesson, weights[0]) * weights[0].sum() == pytest.approx(np.full(counts.shape, counts.min()))
    assert counts.max() < counts.min() + 3 or len({each.tobytes() for each in weights}) > 1


def test_jtt_upweights_the_earlier_runs_errors():
    lesson = lesson_on([[5, 5], [5, 5]], "jtt", upweight=7.0, first_steps=3)
    lesson.earlier_logits = np.tile([1.0, 0.0], (20, 1))
    assert lesson.weights().tolist() == np.where(lesson.rows.label == 1, 7, 1).tolist()
    earlier = lesson.earlier_task(Task("run", lesson.run, (9,)))
    assert (earlier.run, earlier.durations, earlier.in_steps) == (small_run(batch_size=1), (3,), True)


@given(TABLES)
def test_cells_divides_each_cells_probability_by_its_share_and_sums(counts):
    lesson = lesson_on(counts, "cells")
    target, of_class, offset = lesson.algorithm.outputs()
    cells = list(zip(lesson.rows.label, lesson.rows.attribute, strict=True))
    assert len(set(zip(cells, target, strict=True))) == len(set(target)) == counts.size
    assert (of_class[target] == lesson.rows.label).all()
    outputs = np.random.default_rng(0).normal(size=(5, counts.size))
    divided = torch.tensor(outputs + offset).softmax(1).numpy() / (np.bincount(target) / len(target))
    expected = np.stack([divided[:, of_class == label].sum(1) for label in range(len(counts))], 1)
    found = torch.tensor(class_logits(outputs, of_class)).softmax(1).numpy()
    assert found == pytest.approx(expected / expected.sum(1, keepdims=True))


@given(st.lists(st.sampled_from([0, 0.3, 1, 25]), min_size=4, max_size=40).filter(any), st.integers(0, 99))
def test_an_epoch_draws_each_row_its_expected_number_of_times(weights, seed):
    lesson, weights = lesson_on([[len(weights) - 3, 1], [1, 1]], "erm"), np.array(weights, float)
    drawn = np.bincount(lesson.epoch(weights, np.random.default_rng(seed)).ravel(), minlength=len(weights))
    assert drawn.sum() == len(weights)
    assert (abs(drawn - weights / weights.mean()) < 1 + 1e-9).all()
    assert not drawn[weights == 0].any()


def test_an_algorithm_that_needs_attributes_says_so():
    rows = subset_of([0, 1, 0, 1], [""] * 4, 4)
    with pytest.raises(InputError, match="cells needs each training row's attribute"):
        Lesson(small_run(algorithm="cells"), rows).digest()


@pytest.fixture(scope="module")
def shortcut():
    """Red tells the label faintly. Blue shows the attribute plainly, and is the label in 90% of training."""
    random = np.random.default_rng(0)
    label = np.arange(800) % 2
    attribute = np.where(random.random(800) < np.where(np.arange(800) < 400, 0.9, 0.5), label, 1 - label)
    colour = np.stack(
        [110 + 30 * label + random.normal(0, 15, 800), np.full(800, 120), 60 + 120 * attribute], 1
    )
    images = (colour[:, None, None] + random.normal(0, 5, (800, 4, 4, 3))).clip(0, 255).astype(np.uint8)
    return subset_of(label, attribute, 400, images, n_validation=200)


@pytest.fixture
def network(tmp_path):
    source = "from torch import nn\n\ndef make(num_classes):\n"
    source += "    return nn.Sequential(nn.Flatten(), nn.Linear(48, 16), nn.Linear(16, num_classes))\n"
    (tmp_path / "two_layers.py").write_text(source)
    return {"architecture": "two_layers:make", "image_size": 4, "augment": "none", "batch_size": 32}


def trained(name, subset, **keys):
    own = {key: rule.default for key, rule in ALGORITHMS[name].hyperparameters.items()}
    run = small_run(algorithm=name, balanced_batches=ALGORITHMS[name].balanced, head_lr=0.01, **own | keys)
    return complete([Task(name, run, (10,))], subset, goal_of(subset), "cpu")[0]


def minority_accuracy(run):
    rows = run.subset.scored[:200]
    right = run.logits(run.stops[0], run.subset.ids[rows]).argmax(1) == run.subset.label[rows]
    return right[run.subset.label[rows] != run.subset.attribute[rows].astype(int)].mean()


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_trains_a_whole_network_and_the_remedies_help(shortcut, network, name):
    gain = minority_accuracy(trained(name, shortcut, **network)) - minority_accuracy(
        trained("erm", shortcut, **network)
    )
    assert gain > 0.15 if name in ("decorrelate", "reweight", "cells", "jtt", "dfr") else np.isfinite(gain)


def test_dfr_changes_only_the_last_layer_and_fits_it_on_half_of_the_validation_rows(shortcut, network):
    dfr, erm = trained("dfr", shortcut, **network), trained("erm", shortcut, **network)
    ours, theirs = (run.models(run.stops[0])[0].weights() for run in (dfr, erm))
    assert {name for name in ours if not np.array_equal(ours[name], theirs[name])} == {"2.weight", "2.bias"}
    assert set(shortcut.split[dfr.lesson.chosen]) == {"validation"}
    assert 70 < len(dfr.lesson.chosen) < 130
    fewer = replace(shortcut, split=np.where(np.arange(800) >= 780, "test", shortcut.split))
    assert trained("dfr", fewer, **network).folder != dfr.folder
    no_minority = np.where(
        (np.arange(800) >= 600) & (shortcut.attribute != shortcut.label.astype(str)), "test", shortcut.split
    )
    assert len(Lesson(dfr.task.run, replace(shortcut, split=no_minority)).chosen) == 400
    assert erm.log_file.read_text().count("trains from") == 1


SPY = """
from moonshape import Algorithm, Need

class Spy(Algorithm):
    needs = {Need.ATTRIBUTES, Need.ENVIRONMENTS, Need.FEATURES}
    batches = []

    def loss(self, batch, state):
        self.batches.append(batch)
        return batch.losses().mean()
"""


def test_an_algorithm_sees_each_rows_index_groups_and_features(shortcut, network, tmp_path):
    (tmp_path / "spy.py").write_text(SPY)
    learner = learner_of(
        small_run(algorithm="spy:Spy", **network | {"backbone_lr": 0, "head_lr": 0}), shortcut
    )
    learner.prepare(0)
    learner.step()
    (batch,) = learner.algorithm.batches
    assert batch.target.tolist() == shortcut.label[batch.row].tolist()
    assert batch.environment.tolist() == shortcut.subpopulation[batch.row].astype(int).tolist()
    assert (batch.attribute == 0).tolist() == (
        shortcut.attribute[batch.row] == shortcut.attribute[0]
    ).tolist()
    torch.testing.assert_close(learner.network[2](batch.features), batch.logits)
