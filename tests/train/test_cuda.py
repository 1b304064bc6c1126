"""What only a GPU can show."""

import numpy as np
import pytest
import torch

from moonshape.algorithms.lesson import Lesson
from moonshape.devices.cuda import Gpu
from moonshape.devices.host import Cpu
from moonshape.formats.subset import Selection
from moonshape.formats.task import Task
from moonshape.heads.quick_zoo import fit_groups
from moonshape.store.stored_run import StoredRun
from moonshape.train import accelerate, learner
from moonshape.train.network import build_backbone
from moonshape.train.pack import Pack
from moonshape.train.scorer import Scorer
from runs import goal_of, small_run

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

IRM = {"algorithm": "irm", "optimizer": "adam", "balanced_batches": True, "penalty": 5.0, "anneal_steps": 1}


def trained(members, host):
    for member in members:
        member.claim(member.description)
    return Pack(
        {member: list(member.stops) for member in members}, goal_of(members[0].subset), host, 0
    ).train()


def logits_of(run):
    return np.array([run.logits(step, goal_of(run.subset).ids) for step in run.stops])


def test_heads_and_features_match_the_cpu(subset):
    found = []
    for host in (Cpu(), Gpu(0, None).occupy()):
        torch.backends.cudnn.allow_tf32 = False
        scorer = Scorer(build_backbone("test_resnet", 16, None, 0), 16, "none", host)
        features = scorer.outputs([Selection(subset, np.arange(subset.n_train))])
        runs = [small_run(frozen=True, head_lr=0.5, **keys) for keys in ({}, IRM)]
        groups = [(("x",), [Task("head", run, (20,), True)]) for run in runs]
        heads = fit_groups(groups, {"x": features}, lambda task: Lesson(task.run, subset), host)
        found.append([each.logits(features) for each in heads])
    np.testing.assert_allclose(*found, atol=2e-2)


@pytest.mark.parametrize("compiles", [False, True])
@pytest.mark.parametrize("resident", [False, True])
def test_a_graphed_pack_matches_the_cpu(subset, tmp_path_factory, monkeypatch, caplog, compiles, resident):
    caplog.set_level("INFO")
    monkeypatch.setattr(accelerate, "COMPILE_SECONDS", 0 if compiles else 1e9)
    monkeypatch.setattr(Gpu, "holds", lambda *_: resident)
    runs = [
        small_run(force_fp32=True, backbone_lr=1e-4, head_lr=1e-3, **changes)
        for changes in ({}, {"seed": 1}, IRM)
    ]
    logits = []
    for host in (Cpu(), Gpu(0, None).occupy()):
        monkeypatch.chdir(tmp_path_factory.mktemp("host"))
        members = [StoredRun(Task("run", run, (1, 2)), subset) for run in runs]
        assert trained(members, host) == []
        logits.append([logits_of(member) for member in members])
    assert caplog.text.count("captured as one CUDA graph") == len(runs) * (1 + compiles)
    assert "eagerly" not in caplog.text
    np.testing.assert_allclose(*logits, atol=2e-3)


def test_a_step_that_cannot_be_captured_trains_eagerly(subset, monkeypatch, caplog):
    forward = learner.forward

    def reads_on_the_host(*arguments):
        logits = forward(*arguments)
        return logits * bool(logits.isfinite().all())

    monkeypatch.setattr(learner, "forward", reads_on_the_host)
    member = StoredRun(Task("run", small_run(), (1,)), subset)
    assert trained([member], Gpu(0, None).occupy()) == []
    assert "cannot be captured" in caplog.text
    assert np.isfinite(logits_of(member)).all()
