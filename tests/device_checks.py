"""What a device must get right. Each check takes a host, and raises if it fails.

tests/train/test_cuda.py and benchmarks/gpu.py both run them, so they need no pytest.
"""

import io
import logging
import os
from contextlib import chdir, contextmanager
from tempfile import TemporaryDirectory
from unittest import SkipTest
from unittest.mock import patch

import numpy as np
import torch

from moonshape.algorithms.algorithm import Algorithm
from moonshape.algorithms.lesson import Lesson
from moonshape.base.logs import log
from moonshape.devices.host import Cpu
from moonshape.formats.subset import Selection
from moonshape.formats.task import Task
from moonshape.heads.quick_zoo import fit_groups
from moonshape.train import compiling
from moonshape.train.accelerate import CAPTURED, COMPILED, EAGER, fastest_step
from moonshape.train.batches import Images
from moonshape.train.checkpoints import Checkpoints
from moonshape.train.learner import Learner
from moonshape.train.network import build_backbone
from moonshape.train.pack import Pack
from moonshape.train.scorer import Scorer
from runs import bright_subset, claimed, goal_of, interrupt, small_run, stored_logits

IRM = {"algorithm": "irm", "optimizer": "adam", "balanced_batches": True, "penalty": 5.0, "anneal_steps": 1}
SUBSET = bright_subset()
ATOL = 2e-3  # of fp32 logits after ten gentle steps


@contextmanager
def logged():
    handler, level = logging.StreamHandler(text := io.StringIO()), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield text
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def trained(host, changes, interrupted_at=0):
    """A pack's logits, the form of each run's last step, and the log."""
    runs = [small_run(force_fp32=True, backbone_lr=1e-4, head_lr=1e-3, **change) for change in changes]
    tasks = [Task(f"run{index}", run, (1, 2)) for index, run in enumerate(runs)]
    with TemporaryDirectory() as folder, chdir(folder), logged() as text:
        if interrupted_at:
            interrupt(tasks[0], SUBSET, interrupted_at, host)
        members, goal = [claimed(task, SUBSET) for task in tasks], goal_of(SUBSET)
        failed = Pack(
            {member: goal.missing(member) for member in members}, goal, host, Checkpoints(0)
        ).train()
        assert not failed, text.getvalue()
        logits = list(map(stored_logits, members))
        forms = [member.used[member.stops[-1]].record["trained_with"]["step"] for member in members]
    return logits, forms, text.getvalue()


def matches_the_cpu(host, changes, form, **keys):
    logits, forms, text = trained(host, changes, **keys)
    assert forms == [form] * len(changes), f"It trained as {forms}.\n{text}"
    np.testing.assert_allclose(logits, trained(Cpu(), changes)[0], atol=ATOL)
    return text


def features_and_heads_match_the_cpu(host):
    found = []
    for each in (Cpu(), host):
        torch.backends.cudnn.allow_tf32 = False
        scorer = Scorer(build_backbone("test_resnet", 16, None, 0), 16, "none", each)
        features = scorer.outputs([Selection(SUBSET, np.arange(SUBSET.n_train))])
        runs = [small_run(frozen=True, head_lr=0.5, **keys) for keys in ({}, IRM)]
        groups = [(("x",), [Task("head", run, (20,), True)]) for run in runs]
        heads = fit_groups(groups, {"x": features}, lambda task: Lesson(task.run, SUBSET), each)
        found.append((features, [np.array([*group.logits(features)]) for group in heads]))
    np.testing.assert_allclose(found[1][0], found[0][0], atol=ATOL)
    np.testing.assert_allclose(found[1][1], found[0][1], atol=10 * ATOL)


def a_captured_pack_matches_the_cpu(host):
    matches_the_cpu(host, [{}, {"seed": 1}, IRM], CAPTURED)


def a_streamed_pack_matches_the_cpu(host):
    with patch.object(host, "holds", return_value=False):
        matches_the_cpu(host, [{}, IRM], CAPTURED)


def a_resumed_run_matches_the_cpu(host):
    assert "resumes at step 3" in matches_the_cpu(host, [{}], CAPTURED, interrupted_at=3)


def a_step_that_cannot_be_captured_trains_eagerly(host):
    def reads_on_the_host(_, batch, state):
        return batch.losses().mean() * bool(batch.logits.isfinite().all())

    with patch.object(Algorithm, "loss", reads_on_the_host):
        assert "the captured step failed" in matches_the_cpu(host, [{}], EAGER)
    matches_the_cpu(host, [{}], CAPTURED)  # the device is none the worse


def a_captured_step_that_differs_trains_eagerly(host):
    prepare = Learner.prepare

    def keeps_the_batch_in_python(learner, step):
        prepare(learner, step)
        learner.batches.cursor = learner.batches.cursor.clone()  # a graph goes on reading the earlier one
        cursors.append(learner.batches.cursor)

    cursors = []  # kept, so that no address comes twice
    with patch.object(Learner, "prepare", keeps_the_batch_in_python):
        assert "the captured step differs from the eager one" in matches_the_cpu(host, [{}], EAGER)


def real_networks_pass_their_own_check(host):
    """In the precision that they would train in."""
    size = 224 if host.device.type == "cuda" else 32
    for architecture in ["mobilenetv3_small_100", "resnet18", "test_vit"]:
        lesson, lane = (
            Lesson(small_run(architecture=architecture, image_size=size, backbone_lr=1e-4), SUBSET),
            host.lane(),
        )
        with lane(), logged() as text:
            learner = Learner(lesson, None, Images(SUBSET, host.device, True), host)
            assert fastest_step(architecture, learner, lane, 0, False)[1] == CAPTURED, text.getvalue()
        host.free_memory()


def scoring_goes_on_in_little_memory(host):
    if host.device.type != "cuda":
        raise SkipTest("a CPU's memory has no such limit")
    torch.backends.cudnn.allow_tf32 = False
    scorer = Scorer(build_backbone("resnet18", 224, None, 0), 224, "none", host)
    rows = [Selection(SUBSET, np.arange(64) % SUBSET.n_train)]
    expected = scorer.outputs(rows)
    host.free_memory()
    limit = torch.cuda.memory_reserved() + 200e6  # the first layer's output alone is 205 MB
    torch.cuda.set_per_process_memory_fraction(
        limit / torch.cuda.get_device_properties(host.device).total_memory
    )
    try:
        found = scorer.outputs(rows)
    finally:
        host.occupy()
    assert scorer.rows_at_once < 64
    np.testing.assert_allclose(found, expected, atol=ATOL, rtol=ATOL)


def a_compiled_pack_matches_the_cpu(host):
    from torch._dynamo.utils import counters

    counters.clear()
    with patch.dict(os.environ, {compiling.SETTING: "always"}):
        text = matches_the_cpu(host, [{}, {"seed": 1}], f"{COMPILED} from step 3")
    if "busy or unavailable" not in text:  # in exclusive mode no other process can compile
        assert text.count("Another process compiled") == 1, text
        cache = counters["inductor"]
        assert cache["fxgraph_cache_hit"] and not cache["fxgraph_cache_miss"], f"It compiled again: {cache}"


CHECKS = [
    features_and_heads_match_the_cpu,
    a_captured_pack_matches_the_cpu,
    a_streamed_pack_matches_the_cpu,
    a_resumed_run_matches_the_cpu,
    a_captured_step_that_differs_trains_eagerly,
    real_networks_pass_their_own_check,
    scoring_goes_on_in_little_memory,
    a_compiled_pack_matches_the_cpu,
    a_step_that_cannot_be_captured_trains_eagerly,
]
