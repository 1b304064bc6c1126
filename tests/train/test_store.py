"""Durations, resuming, damage, packs and memory."""

import errno
import os
import shutil
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import torch

from moonshape.base.errors import InputError
from moonshape.formats import task as task_module
from moonshape.formats.task import Run, Task
from moonshape.train.batches import Images
from moonshape.train.devices import Cpu, Seats, claim_device
from moonshape.train.job import train
from moonshape.train.learner import Learner
from moonshape.train.pack import Pack
from moonshape.train.store import StoredRun, prune
from moonshape.train.trainer import Trainer
from runs import ReplayHost, small_run


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def task_of(*durations, name="run", **changes):
    return Task(name, small_run(**changes), durations)


def logits_of(task, subset):
    return train([task], subset, "study")[0].dump()["logits"]


def afresh(task, subset):
    shutil.rmtree("store", ignore_errors=True)
    return logits_of(task, subset)


def interrupt(task, subset, steps):
    trainer = Trainer(StoredRun(task, subset), Images(subset, Cpu.device, False), Cpu(), checkpoint_seconds=0)
    for _ in range(steps):
        trainer.advance()
    trainer.stored.wait_for_checkpoint()
    return trainer.stored


def test_a_5_epoch_snapshot_equals_a_5_epoch_run(subset):
    longer = afresh(task_of(1, 5, 7), subset)
    assert np.array_equal(longer[1], afresh(task_of(5), subset)[0])
    assert not np.array_equal(longer[1], longer[2])


def test_one_more_duration_leaves_existing_models_as_they_are(subset):
    (stored,) = train([task_of(1, 3)], subset, "study")
    before = {file: file.stat().st_mtime_ns for file in stored.folder.glob("step-*")}
    extended = logits_of(task_of(1, 2, 3), subset)
    assert len(before) == 2
    assert before == {file: file.stat().st_mtime_ns for file in before}
    assert np.array_equal(extended, afresh(task_of(1, 2, 3), subset))


@pytest.mark.parametrize("steps", [3, 5, 8])
@pytest.mark.parametrize(
    "changes", [{}, {"algorithm": "groupdro", "penalty": 0.1, "optimizer": "adam", "balanced_batches": True}]
)
def test_a_resumed_run_equals_an_uninterrupted_one(subset, caplog, steps, changes):
    caplog.set_level("INFO")
    task = task_of(1, 5, **changes)
    stored = interrupt(task, subset, steps)
    resumed = logits_of(task, subset)
    assert f"resumes at step {steps}" in caplog.text
    assert not stored.checkpoint.exists()
    assert np.array_equal(resumed, afresh(task, subset))


def test_a_checkpoint_past_a_new_duration_is_not_used_for_it(subset):
    interrupt(task_of(3), subset, 8)
    assert np.array_equal(logits_of(task_of(1, 3), subset), afresh(task_of(1, 3), subset))


@pytest.mark.parametrize("name", ["checkpoint.npz", "step-5.npz"])
@pytest.mark.parametrize("damage", ["cut", "emptied", "flipped"])
def test_a_damaged_file_is_named_and_rebuilt(subset, caplog, name, damage):
    file = interrupt(task_of(1, 2), subset, 7).folder / name
    content = bytearray(file.read_bytes())
    content[content.index(b"'<f4'") + 125] ^= 0xFF  # in the first array of floats
    file.write_bytes({"cut": file.read_bytes()[:-50], "emptied": b"", "flipped": content}[damage])
    rebuilt = logits_of(task_of(1, 2), subset)
    assert f"{file} is damaged" in caplog.text
    assert np.array_equal(rebuilt, afresh(task_of(1, 2), subset))


def test_a_full_disk_leaves_nothing_that_looks_finished(subset, monkeypatch):
    def half_written(path, **_):
        Path(path).write_bytes(b"PK")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(np, "savez", half_written)
    with pytest.raises(InputError, match="These runs failed"):
        train([task_of(1)], subset, "study")
    assert not list(Path("store").rglob("*.npz"))


def test_a_passing_read_error_is_not_taken_for_damage(subset, monkeypatch):
    (stored,) = train([task_of(1)], subset, "study")

    def stale_handle(_):
        raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))

    monkeypatch.setattr(np, "load", stale_handle)
    with pytest.raises(OSError, match="Stale"):
        stored.missing()
    assert (stored.folder / "step-5.npz").exists()


def test_a_diverged_run_is_recorded_and_stops_early(subset):
    task = task_of(1, 100_000, backbone_lr=1e30, head_lr=1e30)
    assert not np.isfinite(logits_of(task, subset)).any()
    assert StoredRun(task, subset).missing() == []


def test_a_batch_larger_than_the_data_is_refused(subset, caplog):
    with pytest.raises(InputError, match="These runs failed: run"):
        train([task_of(1, batch_size=64)], subset, "study")
    assert "batch_size 64 is more than the 40 training images" in caplog.text


def test_every_setting_the_data_and_the_recipe_version_change_the_key(subset, monkeypatch):
    run = small_run()
    keys = [replace(run, **{field.name: "other"}).key(subset) for field in fields(Run)]
    keys += [run.key(subset), run.key(replace(subset, digest="other"))]
    monkeypatch.setattr(task_module, "RECIPE_VERSION", task_module.RECIPE_VERSION + 1)
    keys.append(run.key(subset))
    assert len(set(keys)) == len(keys)


def test_prune_keeps_what_any_study_uses(subset):
    used, shared, unused = train([task_of(1, seed=seed) for seed in range(3)], subset, "ours")
    train([shared.task], subset, "theirs")
    assert list(prune("ours", {used.folder.name})) == [unused.folder]
    assert [run.missing() for run in (used, shared, unused)] == [[], [], [5]]


def pack_of(subset, host, count=3):
    members = [StoredRun(task_of(1, 2, name=f"run{seed}", seed=seed), subset) for seed in range(count)]
    return members, Pack(members, host, checkpoint_seconds=0)


def assert_as_if_alone(members, subset):
    packed = [member.dump()["logits"] for member in members]
    np.testing.assert_equal(packed, [afresh(member.task, subset) for member in members])


def fail_steps(monkeypatch, error, when):
    prepare = Learner.prepare

    def failing(learner, step):
        if when(learner, step):
            raise error
        prepare(learner, step)

    monkeypatch.setattr(Learner, "prepare", failing)


def test_a_result_does_not_depend_on_pack_mates(subset):
    members, pack = pack_of(subset, ReplayHost())
    assert pack.train() == []
    assert_as_if_alone(members, subset)


def test_one_members_failure_loses_nothing_of_the_others(subset, monkeypatch):
    fail_steps(monkeypatch, RuntimeError("broken"), lambda learner, step: learner.run.seed == 1 and step == 7)
    members, pack = pack_of(subset, ReplayHost())
    assert pack.train() == [members[1]]
    assert [member.missing() for member in members] == [[], [10], []]


@pytest.mark.parametrize("from_step", [0, 4])
def test_running_out_of_memory_shrinks_the_pack(subset, monkeypatch, from_step):
    members, pack = pack_of(subset, ReplayHost())

    def overfull(learner, step):
        return (
            step >= from_step and len({learner, *(trainer.learner for trainer in pack.active.values())}) > 2
        )

    fail_steps(monkeypatch, torch.OutOfMemoryError(), overfull)
    assert pack.train() == []
    assert pack.width == 2
    assert_as_if_alone(members, subset)


def test_running_out_of_memory_alone_streams_the_images(subset, monkeypatch):
    fail_steps(monkeypatch, torch.OutOfMemoryError(), lambda learner, _: learner.images.resident is not None)
    members, pack = pack_of(subset, ReplayHost(), 1)
    assert pack.train() == []
    assert pack.streams
    assert_as_if_alone(members, subset)


def test_a_run_that_never_fits_fails_with_its_batch_size_unchanged(subset, monkeypatch, caplog):
    fail_steps(monkeypatch, torch.OutOfMemoryError(), lambda *_: True)
    members, pack = pack_of(subset, ReplayHost(), 1)
    assert pack.train() == members
    assert "run0 does not fit" in caplog.text


def test_jobs_spread_over_the_cards_before_they_share_one(tmp_path):
    seats = [Seats(["a", "b"], tmp_path) for _ in range(4)]
    assert [seat.card for seat in seats] == [0, 1, 0, 1]
    del seats[2]  # that job ends
    seats[0].take_all()
    del seats[1]
    assert Seats(["a", "b"], tmp_path).card == 1


def test_a_granted_gpu_that_cannot_be_used_is_an_error():
    with pytest.raises(InputError, match="was given a GPU"):
        claim_device(granted_gpu=True)
