"""What only a GPU can show."""

import numpy as np
import pytest
import torch

from moonshape.formats.task import Task
from moonshape.train import accelerate, learner
from moonshape.train.devices import Cpu, Gpu
from moonshape.train.pack import Pack
from moonshape.train.store import StoredRun
from runs import small_run

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

IRM = {"algorithm": "irm", "optimizer": "adam", "balanced_batches": True, "penalty": 5.0, "anneal_steps": 1}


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
    for host in (Cpu(), Gpu(0, None)):
        monkeypatch.chdir(tmp_path_factory.mktemp("host"))
        members = [StoredRun(Task("run", run, (1, 2)), subset) for run in runs]
        assert Pack(members, host, checkpoint_seconds=0).train() == []
        logits.append([member.dump()["logits"] for member in members])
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
    assert Pack([member], Gpu(0, None), checkpoint_seconds=45).train() == []
    assert "cannot be captured" in caplog.text
    assert np.isfinite(member.dump()["logits"]).all()
