"""Kills, damage and failing runs, through whole `snakemake` calls."""

import json
import os
import shutil
import signal
import subprocess

import numpy as np
import psutil
import pytest

from moonshape.formats.predictions import Zoo
from support import digits_study, snakemake, snakemake_command, wait_for

ZOO = "results/digits/predictions.npz"
STUDIES = {"digits": digits_study(epochs=[1, 60])}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    snakemake(folder, ZOO, studies=STUDIES)
    return folder


def assert_same_logits(*folders):
    assert np.array_equal(*(Zoo.load(folder / ZOO).logits for folder in folders))


@pytest.mark.parametrize("victim", ["job", "snakemake", "both"])
def test_after_kill_9_the_same_command_carries_on(finished, tmp_path, monkeypatch, victim):
    monkeypatch.setenv("MOONSHAPE_CHECKPOINT_SECONDS", "0.2")
    command = snakemake_command(tmp_path, ZOO, studies=STUDIES)
    workflow = psutil.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL)
    wait_for(lambda: list(tmp_path.glob("store/runs/*/checkpoint.npz")))
    if victim == "both":
        os.killpg(workflow.pid, signal.SIGKILL)
    else:
        (workflow if victim == "snakemake" else workflow.children(recursive=True)[-1]).kill()
    assert workflow.wait() != 0
    snakemake(tmp_path, ZOO, studies=STUDIES)
    if victim != "snakemake":  # there, the orphaned job finishes the run
        assert "resumes at step" in next(tmp_path.glob("logs/digits/train/*.log")).read_text()
    assert_same_logits(finished, tmp_path)


def test_a_living_snakemake_keeps_its_lock_and_allows_partial_figures(tmp_path):
    studies = {"digits": digits_study(epochs=[1, 100_000])}
    command = snakemake_command(tmp_path, ZOO, studies=studies)
    workflow = subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: list(tmp_path.glob("store/runs/*/step-*")))
        assert "cannot be locked" in snakemake(tmp_path, ZOO, studies=studies, fails=True)
        snakemake(tmp_path, "partial", studies=studies)
        assert Zoo.load(tmp_path / "results/digits/partial/predictions.npz").unfinished == 1
    finally:
        os.killpg(workflow.pid, signal.SIGKILL)
        workflow.wait()


def test_a_damaged_dump_is_named_and_rebuilt(finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "copy")
    (dump,) = folder.glob("results/digits/runs/*.npz")
    dump.write_bytes(dump.read_bytes()[:100])
    assert f"{dump.name} is damaged" in snakemake(folder, ZOO, studies=STUDIES)
    assert_same_logits(finished, folder)
    assert "Nothing to be done" in snakemake(folder, ZOO, studies=STUDIES)


def test_a_model_damaged_in_the_store_too_is_trained_again(finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "copy")
    for file in [*folder.glob("results/digits/runs/*.npz"), *folder.glob("store/runs/*/step-7.npz")]:
        file.write_bytes(file.read_bytes()[:100])
    assert "step-7.npz is damaged" in snakemake(folder, ZOO, studies=STUDIES, fails=True)
    snakemake(folder, ZOO, studies=STUDIES)
    assert_same_logits(finished, folder)


def test_old_logits_never_meet_a_new_subset(finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "copy")
    studies = {"digits": STUDIES["digits"] | {"split_seed": 1}}
    snakemake(folder, "results/digits/manifest.csv", studies=studies)
    for file in [
        file for stage in ("jobs", "train", "runs", "dump") for file in folder.glob(f"*/digits/{stage}/*")
    ]:
        file.touch()
    assert "The store lacks" in snakemake(folder, ZOO, studies=studies, fails=True)


def test_failed_and_diverged_runs_stop_nothing_and_partial_figures_say_so(tmp_path):
    studies = {"digits": digits_study(lr=[0.01, 1e30], batch_size=[16, 4096]) | {"runs_per_job": 2}}
    output = snakemake(tmp_path, studies=studies, fails=True)
    assert "batch_size 4096 is more than the 120 training images" in output
    assert not (tmp_path / ZOO).exists()

    output = snakemake(tmp_path, "partial", studies=studies)
    assert "rule train" not in output
    partial = tmp_path / "results/digits/partial"
    zoo = Zoo.load(partial / "predictions.npz")
    assert (len(zoo.model), len(zoo.diverged), zoo.unfinished) == (2, 2, 4)
    assert json.loads((partial / "summary.json").read_text())["n_models"] == 2
    assert "partial" in (partial / "diagnosis.html").read_text().split("<script")[0].lower()
    assert (partial / "figures/moon.png").exists()
