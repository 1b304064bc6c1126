"""Heads on frozen features, against scikit-learn and plain PyTorch."""

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from moonshape.algorithms.algorithm import Batch
from moonshape.algorithms.algorithm_registry import ALGORITHMS
from moonshape.algorithms.lesson import Lesson
from moonshape.config.training_keys import DEFAULTS
from moonshape.devices.host import Cpu
from moonshape.formats.task import Backbone, Task
from moonshape.heads import fitting
from moonshape.heads.projection import Projection
from moonshape.heads.quick_zoo import fit_groups
from moonshape.train import scorer
from moonshape.train.embedding import embed
from runs import small_run, subset_of


def head(name="erm", steps=(2048,), **keys):
    own = {key: rule.default for key, rule in ALGORITHMS[name].hyperparameters.items()}
    settings = {"frozen": True, "batch_size": 0, "head_lr": 2.0, "weight_decay": 1e-5} | own | keys
    return Task(
        name, small_run(algorithm=name, balanced_batches=ALGORITHMS[name].balanced, **settings), steps, True
    )


def fit(rows, features, *groups):
    training = {name: x[: rows.n_train] for name, x in features.items()}
    return fit_groups(groups, training, lambda task: Lesson(task.run, rows), Cpu())


def gaussians(n_train, classes=2, width=20, scales=1.0, separation=3.0, prior=None, aligned=0.9):
    """The label moves all features a little, and the attribute moves the first a lot."""
    random, count = np.random.default_rng(0), n_train + 3000
    label = random.choice(classes, count, p=prior)
    is_aligned = random.random(count) < np.where(np.arange(count) < n_train, aligned, 0.5)
    attribute = np.where(is_aligned, label % 2, 1 - label % 2)
    means = random.normal(size=(classes, width))
    means *= separation / np.linalg.norm(means[0] - means[1])
    features = means[label] + random.normal(size=(count, width))
    features[:, 0] += 6 * attribute
    return subset_of(label, attribute, n_train), (features * scales + 7).astype(np.float32)


def test_the_components_are_scikit_learns():
    _, features = gaussians(500, scales=np.linspace(1, 5, 20))
    ours, theirs = Projection.principal(features, 2)(features), PCA().fit_transform(features.astype(float))
    np.testing.assert_allclose(abs(ours), abs(theirs) / np.sqrt(theirs.var(0).sum()), atol=1e-4)


def test_joined_sets_weigh_the_same_whatever_their_scale():
    sets = [gaussians(200)[1], np.random.default_rng(1).normal(size=(3200, 5)).astype(np.float32)]

    def joined(scale):
        scaled = [sets[0], scale * sets[1]]
        return Projection.joined([Projection.principal(x, 2) for x in scaled], scaled, 2)(np.hstack(scaled))

    np.testing.assert_allclose(joined(1)[:, :2], joined(1000)[:, :2], atol=1e-3)


@pytest.mark.parametrize("name", ["erm", "cells", "reweight", "irm", "vrex", "groupdro"])
def test_batched_steps_equal_a_plain_loop(name):
    rows, features = gaussians(300)
    own = {"penalty": 3.0, "anneal_steps": 4} if name in ("irm", "vrex") else {}
    tasks = [head(name, (9,), head_lr=rate, weight_decay=0.01, **own) for rate in (0.1, 0.5)]
    (ours,) = fit(rows, {"x": features}, (("x",), tasks))

    projection = Projection.principal(features[:300], 2).half_whitened()
    inputs = torch.tensor(
        np.column_stack([np.full(300, projection.intercept), projection(features[:300])])
    ).float()
    lesson = Lesson(tasks[1].run, rows)
    rule, random = lesson.algorithm, lesson.run.random("order", 0)
    target, _, offset = map(torch.tensor, rule.outputs())
    start = lesson.run.random("weights", 0).normal(0, fitting.START_SD, (21, len(offset)))
    weight, bias = (
        torch.tensor(start[1:]).float().requires_grad_(),
        torch.zeros(len(offset), requires_grad=True),
    )
    state, history = {key: torch.tensor(value).float() for key, value in rule.state().items()}, []
    batches = np.concatenate([lesson.epoch(lesson.weights(), random) for _ in range(3)])
    for step, batch in enumerate(torch.tensor(batches[:9])):
        if step == 0 or rule.restarts(step):
            optimizer = torch.optim.SGD(
                [{"params": weight, "weight_decay": 0.01}, {"params": bias}], 0.5, 0.9
            )
        state |= {key: torch.tensor(value) for key, value in rule.schedule(step).items()}
        logits = inputs[batch, 1:] @ weight + inputs[batch, :1] * bias + offset.float()
        optimizer.zero_grad()
        rule.loss(Batch(logits, target[batch], batch), state).backward()
        optimizer.step()
        history.append(weight.detach().numpy().T.copy())
    polynomial = [step * (step + 1) * (step + 2) for step in range(1, 10)]
    np.testing.assert_allclose(ours.weight[1], np.average(history, 0, polynomial), atol=1e-4)


def test_a_head_does_not_depend_on_the_others(monkeypatch):
    rows, features = gaussians(300)
    features = {"narrow": features[:, :8], "wide": features}
    task = head(steps=(50,))
    (alone,) = fit(rows, {"narrow": features["narrow"]}, (("narrow",), [task]))
    others = [(("wide",), [head("reweight", (50,))]), (("narrow", "wide"), [head("cells", (50,))])]
    for entries in (2**22, 1):
        monkeypatch.setattr(fitting, "STEP_ENTRIES", entries)
        *_, together = fit(rows, features, *others, (("narrow",), [head(steps=(50,), seed=1), task]))
        np.testing.assert_allclose(together.weight[1], alone.weight[0], atol=1e-5)


@pytest.mark.parametrize(
    "keys",
    [
        {"n_train": 2000},
        {"n_train": 40, "separation": 6},
        {"n_train": 2000, "scales": 1e4},
        {"n_train": 2000, "scales": np.geomspace(1, 1e-2, 20)},
        {"n_train": 2000, "width": 2},
        {"n_train": 4000, "prior": [0.97, 0.03]},
        {"n_train": 6000, "classes": 40, "width": 64, "separation": 5},
    ],
    ids=["plain", "tiny", "large units", "faint features", "two features", "rare label", "40 classes"],
)
def test_the_default_grid_spans_weak_to_converged_heads_on_any_data(keys):
    rows, features = gaussians(**keys, aligned=0.5)
    tasks = [head(steps=tuple(DEFAULTS[True]["steps"]), head_lr=rate) for rate in DEFAULTS[True]["lr"]]
    (heads,) = fit(rows, {"x": features}, (("x",), tasks))
    test, standard = rows.scored, (features - features.mean(0)) / features.std(0)
    accuracy = (np.argmax([*heads.logits(features[test])], 2) == rows.label[test]).mean(1)
    reference = LogisticRegression(max_iter=1000).fit(standard[: rows.n_train], rows.label[: rows.n_train])
    converged, chance = reference.score(standard[test], rows.label[test]), 1 / len(rows.classes)
    assert accuracy.max() > converged - 0.01
    assert accuracy.min() < (chance + converged) / 2


def test_reweight_converges_to_the_weighted_logistic_regression():
    rows, features = gaussians(3000, separation=2)
    (heads,) = fit(rows, {"x": features}, (("x",), [head("reweight", head_lr=0.5, batch_size=256)]))
    weights = Lesson(head("reweight").run, rows).weights()
    reference = LogisticRegression(C=1e4, max_iter=1000).fit(features[:3000], rows.label[:3000], weights)
    margin = np.diff(next(heads.logits(features)))[:, 0]
    assert abs(margin - reference.decision_function(features)).mean() < 0.05


@pytest.mark.parametrize("name", ["decorrelate", "reweight", "cells", "jtt", "dfr"])
def test_the_remedies_mend_a_shortcut(name):
    rows, features = gaussians(3000, separation=2)
    minority = rows.scored[rows.label[rows.scored] != rows.attribute[rows.scored].astype(int)]
    fitted = fit(rows, {"x": features}, (("x",), [head(steps=(500,))]), (("x",), [head(name, (500,))]))
    erm, remedy = (
        (next(each.logits(features[minority])).argmax(1) == rows.label[minority]).mean() for each in fitted
    )
    assert remedy > erm + 0.15


def test_a_head_as_one_layer_gives_its_logits():
    rows, features = gaussians(300)
    (heads,) = fit(rows, {"x": features}, (("x",), [head(steps=(5, 50))]))
    weight, bias = heads.layer(1)
    np.testing.assert_allclose(features @ weight.T + bias, *heads.logits(features, slice(1, 2)), atol=1e-4)


def test_a_backbone_sees_each_image_once(subset, monkeypatch):
    seen, forward = [], scorer.Scorer.__call__
    monkeypatch.setattr(
        scorer.Scorer, "__call__", lambda self, x, a: seen.append(len(x)) or forward(self, x, a)
    )
    backbone = Backbone("test_resnet", "test_resnet", 16, None)

    def features(rows):
        some = subset_of(
            subset.label[rows], subset.attribute[rows], 2, subset.images[rows], subset.aspect[rows]
        )
        return embed(backbone, some, some, "cpu").values.get(some.ids)

    first, second = features([0, 1, 2, 2]), features([5, 2, 1, 6, 5])
    assert seen == [3, 2]
    assert np.array_equal(first[[2, 1]], second[1:3])
    assert not np.array_equal(second[0], second[3])
