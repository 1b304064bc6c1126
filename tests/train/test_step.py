"""The shared training step, against plain PyTorch."""

import os
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import timm
import torch
from torch.nn.functional import cross_entropy

from moonshape.algorithms.algorithm import Batch
from moonshape.algorithms.lesson import Lesson
from moonshape.devices import winograd
from moonshape.devices.host import Lane
from moonshape.devices.small_maps import CHANNELS_A_SIDE, LARGEST, SmallMapConv2d, use_matrix_products
from moonshape.formats.subset import Selection
from moonshape.formats.task import RECIPE_VERSION
from moonshape.train import accelerate, optimiser
from moonshape.train.accelerate import fastest_step
from moonshape.train.batches import draw_epoch
from runs import ReplayLane, learner_of, small_run, subset_of

DOMAINBED = {"optimizer": "adam", "balanced_batches": True, "freeze_batchnorm": True, "backbone_lr": 1e-3}
DOMAINBED |= {"head_lr": 1e-3, "weight_decay": 1e-3}
RECIPES = {
    "sgd": {},
    "irm": DOMAINBED | {"algorithm": "irm", "penalty": 50.0, "anneal_steps": 2},
    "vrex": DOMAINBED | {"algorithm": "vrex", "penalty": 10.0, "anneal_steps": 2},
    "groupdro": DOMAINBED | {"algorithm": "groupdro", "penalty": 0.5},
}


def by_definition(algorithm, logits, labels, penalty, q):
    """An objective as its paper states it. `logits` and `labels` are lists, one entry an environment."""
    losses = torch.stack([cross_entropy(z, y) for z, y in zip(logits, labels, strict=True)])
    if algorithm == "irm":
        scale = torch.ones((), requires_grad=True, dtype=losses.dtype)

        def slope(z, y):
            return torch.autograd.grad(cross_entropy(z * scale, y), scale, create_graph=True)[0]

        products = [
            slope(z[::2], y[::2]) * slope(z[1::2], y[1::2]) for z, y in zip(logits, labels, strict=True)
        ]
        return losses.mean() + penalty * sum(products) / len(products)
    if algorithm == "vrex":
        return losses.mean() + penalty * ((losses - losses.mean()) ** 2).mean()
    if algorithm == "groupdro":
        q *= torch.exp(penalty * losses.detach())
        q /= q.sum()
        return torch.dot(q, losses)
    return losses.mean()


def epoch_of(run, subset, epoch):
    return draw_epoch(Lesson(run, subset), None, subset.aspect, epoch)


def take_steps(learner, count, step=None):
    losses = []
    for number in range(count):
        learner.prepare(number)
        (step or learner.step)()
        losses.append(learner.loss.item())
    return losses


@pytest.mark.parametrize("algorithm", ["erm", "balanced", "irm", "vrex", "groupdro"])
@pytest.mark.parametrize(("environments", "rows", "classes"), [(2, 8, 2), (3, 7, 5)])
def test_loss_and_gradient_match_the_definition(algorithm, environments, rows, classes):
    torch.manual_seed(0)
    examples = subset_of(np.arange(30) % classes, np.arange(30) % environments, 30)
    rule = Lesson(small_run(algorithm=algorithm, penalty=0.75), examples).algorithm
    state = {name: torch.tensor(value).double() for name, value in (rule.state() | {"penalty": 0.75}).items()}
    q = torch.ones(environments).double()
    for _ in range(3):
        logits = (3 * torch.randn(environments, rows, classes).double()).requires_grad_()
        labels = torch.randint(classes, (environments, rows))
        ours = rule.loss(Batch(logits.flatten(0, 1), labels.flatten(), row=None), state)
        defined = by_definition(algorithm, logits, labels, 0.75, q)
        torch.testing.assert_close(ours, defined)
        torch.testing.assert_close(torch.autograd.grad(ours, logits), torch.autograd.grad(defined, logits))


@pytest.mark.parametrize(
    "changes",
    [
        *RECIPES.values(),
        {"architecture": "test_efficientnet"},
        {"architecture": "resnet10t", "image_size": 64},
    ],
    ids=[*RECIPES, "efficientnet", "resnet10t"],
)
def test_the_fast_step_equals_a_plain_step(subset, changes):
    run = small_run(**changes, force_fp32=True)
    learner = learner_of(run, subset)
    plain = timm.create_model(run.architecture, num_classes=2)
    plain.load_state_dict(learner.network.state_dict())
    plain.train(not run.freeze_batchnorm)
    head = list(plain.get_classifier().parameters())
    backbone = [parameter for parameter in plain.parameters() if not any(parameter is p for p in head)]

    def new_optimizer():
        groups = [{"params": backbone, "lr": run.backbone_lr}, {"params": head, "lr": run.head_lr}]
        if run.optimizer == "adam":
            return torch.optim.Adam(groups, weight_decay=run.weight_decay)
        return torch.optim.SGD(groups, momentum=0.9, nesterov=True, weight_decay=1e-4)

    own = dict(run.hyperparameters)
    optimizer, q, losses = new_optimizer(), torch.ones(2), []
    (rows, views), (more_rows, more_views) = (epoch_of(run, subset, epoch) for epoch in (0, 1))
    for step, (batch, view) in enumerate(zip([*rows, *more_rows][:3], [*views, *more_views], strict=False)):
        images = learner.renderer(torch.tensor(subset.images[batch]), torch.tensor(view)).contiguous()
        logits, labels = (part.split(8) for part in (plain(images), torch.tensor(subset.label[batch])))
        if step == own.get("anneal_steps"):
            optimizer = new_optimizer()
        penalty = 1.0 if step < own.get("anneal_steps", 0) else own.get("penalty")
        loss = by_definition(run.algorithm, logits, labels, penalty, q)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    assert take_steps(learner, 3) == pytest.approx(losses, rel=2e-3)
    torch.testing.assert_close(learner.network.state_dict(), plain.state_dict(), atol=2e-4, rtol=1e-3)


def test_bf16_stays_close_to_fp32(subset):
    run = small_run(architecture="resnet18", image_size=64, backbone_lr=1e-4, head_lr=1e-4)
    exact, mixed = learner_of(run, subset), learner_of(run, subset)
    exact.bf16, mixed.bf16 = False, True
    losses = take_steps(exact, 2), take_steps(mixed, 2)
    assert losses[0] != losses[1]
    assert losses[0] == pytest.approx(losses[1], rel=0.05)


def test_precision_follows_the_architecture_and_can_be_forced(subset, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    assert learner_of(small_run(architecture="resnet18"), subset).bf16
    assert not learner_of(small_run(architecture="resnet18", force_fp32=True), subset).bf16
    assert not learner_of(small_run(architecture="mobilenetv3_small_100"), subset).bf16


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("resident", [True, False])
def test_a_replayed_step_equals_an_eager_one(subset, recipe, resident):
    """Across epochs and the penalty's change, and with no trace of the warm-up."""
    run = small_run(**RECIPES[recipe])
    eager, replayed = learner_of(run, subset), learner_of(run, subset, resident)
    step, form = fastest_step("run", replayed, ReplayLane(), 0, compiles=False)
    assert form == accelerate.CAPTURED
    assert take_steps(replayed, 7, step) == take_steps(eager, 7)
    np.testing.assert_equal(replayed.state(), eager.state())


def test_the_forward_pass_compiles_as_one_graph(subset, monkeypatch):
    whole = torch.compile(accelerate.forward, backend="aot_eager", fullgraph=True)
    monkeypatch.setattr(torch, "compile", lambda *_, **__: whole)
    eager, compiled = learner_of(small_run(), subset), learner_of(small_run(), subset)
    step, _ = fastest_step("run", compiled, Lane(), 0, compiles=True)
    assert compiled.forward is whole
    assert take_steps(compiled, 3, step) == pytest.approx(take_steps(eager, 3), rel=1e-4)


# If this fails, training has changed: raise RECIPE_VERSION, then record the new values under it.
# Those of version 1 come from commit e8796b4.
GOLDEN = {
    1: {
        "sgd": [0.680933883, 0.402880103, 0.968964101],
        "irm": [0.71942302, 0.695203177, 0.691767073],
        "vrex": [0.682400982, 0.684767359, 0.640514841],
        "groupdro": [0.716640257, 0.683457778, 0.675776623],
    }
}


@pytest.fixture
def in_float64(monkeypatch):
    """Training magnifies rounding error: in float32, processors differ in the seventh loss's third digit."""
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def has_golden_losses(recipe, subset):
    losses = take_steps(learner_of(small_run(**RECIPES[recipe]), subset), 7)
    return losses[::3] == pytest.approx(GOLDEN[RECIPE_VERSION][recipe], rel=1e-6)


@pytest.mark.parametrize("recipe", RECIPES)
def test_golden_losses(subset, in_float64, recipe):
    assert has_golden_losses(recipe, subset)


@pytest.mark.parametrize("change", [{"momentum": 0.899}, {"weight_decay": 0}], ids=str)
def test_golden_losses_catch_a_slightly_changed_recipe(subset, in_float64, monkeypatch, change):
    monkeypatch.setattr(optimiser, "SGD", optimiser.SGD | change)
    assert not has_golden_losses("sgd", subset)


@pytest.mark.parametrize(
    "architecture", ["test_vit", "test_convnext", "test_nfnet", "regnety_002", "ghostnet_050"]
)
def test_other_families_train_without_random_numbers(subset, architecture):
    learner = learner_of(small_run(architecture=architecture, image_size=32), subset)
    before = torch.get_rng_state()
    assert np.isfinite(take_steps(learner, 2)).all()
    assert torch.equal(torch.get_rng_state(), before)
    assert learner.classifier.logits([Selection.scored(subset)]).shape == (12, 2)


WITHOUT_THE_COMPILER = """
import sys
from runs import goal_of, small_run, subset_of
from moonshape.formats.task import Task
from moonshape.train.complete import complete
subset = subset_of([0, 1] * 8, [0] * 16, 12)
complete([Task("run", small_run(), (1,))], subset, goal_of(subset), "cpu")
assert not {"torch._dynamo", "torch._dynamo.utils", "sympy"} & sys.modules.keys()
assert sys.modules["torchvision.ops.roi_align"].is_compile_supported("cpu")
"""


def test_training_on_a_cpu_does_not_import_the_compiler():
    """If a new torchvision fails this, read its imports of torch._dynamo, and raise lean_timm.LAST_READ."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", WITHOUT_THE_COMPILER], env=environment, check=True)


def test_an_epoch_visits_each_row_once_and_drops_the_last_batch(subset):
    rows, _ = epoch_of(small_run(batch_size=12), subset, 0)
    assert rows.shape == (3, 12)
    assert len(set(rows.ravel())) == 36
    assert rows.max() < subset.n_train


def test_balanced_batches_hold_each_environment_in_turn(subset):
    rows, _ = epoch_of(small_run(balanced_batches=True), subset, 0)
    assert (subset.subpopulation[rows] == ["0"] * 8 + ["1"] * 8).all()


def test_sibling_runs_share_no_random_stream(subset):
    first, second = small_run(), small_run(head_lr=0.06)
    for ours, theirs in zip(epoch_of(first, subset, 0), epoch_of(second, subset, 0), strict=True):
        assert (ours != theirs).any()
    assert not torch.equal(*(learner_of(run, subset).network.fc.weight for run in (first, second)))


@pytest.mark.parametrize("layout", [(3, 4, 1), (CHANNELS_A_SIDE * LARGEST, 2, 1), (3, 3, 3)], ids=str)
def test_a_small_maps_matrix_product_equals_its_convolution(layout):
    channels, outputs, groups = layout
    maps = [(1, 1), (1, 2), (2, 2), (3, 2), (4, 4), (3, 7), (9, 9)]
    for number, (size, stride, padding, sides) in enumerate(product([1, 2, 3, 5], [1, 2], range(3), maps)):
        if min(sides) + 2 * padding >= size > padding:
            layer = torch.nn.Conv2d(channels, outputs, size, stride, padding, 1, groups, number % 2).double()
            assert_same_as_the_convolution(layer, torch.randn(2, channels, *sides).double().requires_grad_())


@pytest.mark.parametrize(("side", "count", "bias"), [(4, 32, False), (8, 8, True)])
def test_winograds_method_equals_the_convolution(side, count, bias):
    layer = torch.nn.Conv2d(winograd.LEAST_CHANNELS, 5, 3, padding=1, bias=bias).double()
    images = torch.randn(count, layer.in_channels, side, side).double().requires_grad_()
    assert winograd.suits(layer, images)
    assert_same_as_the_convolution(layer, images)
    exact = torch.nn.functional.conv2d(images, layer.weight, layer.bias, padding=1)
    assert (layer.float()(images.float()) - exact).norm() < 1e-5 * exact.norm()


@pytest.mark.parametrize(("stride", "side"), [(1, 2), (2, 3), (2, 4)])
def test_the_padded_patches_of_bf16_equal_the_convolution(stride, side):
    layer = torch.nn.Conv2d(CHANNELS_A_SIDE * 2, 4, 3, stride, 1).double()
    images = torch.randn(2, layer.in_channels, side, side).double().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):  # it picks that path, and leaves float64 as it is
        assert_same_as_the_convolution(layer, images)


def test_a_map_without_a_batch_is_convolved_as_it_was():
    layer = torch.nn.Conv2d(3, 4, 3, padding=1).double()
    assert_same_as_the_convolution(layer, torch.randn(3, 2, 2).double().requires_grad_())


def assert_same_as_the_convolution(layer, images):
    def output_and_gradients():
        output = layer(images)
        inputs = [images, *layer.parameters()]
        first = torch.autograd.grad(output.square().sum(), inputs, create_graph=True)
        return output, first, torch.autograd.grad(sum(part.square().sum() for part in first), inputs)

    expected = output_and_gradients()
    use_matrix_products(layer)
    assert isinstance(layer, SmallMapConv2d)
    torch.testing.assert_close(output_and_gradients(), expected)
