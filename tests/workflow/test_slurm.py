"""`snakemake --profile slurm` on a real scheduler."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml

from moonshape.cli import init
from moonshape.formats.predictions import Zoo
from support import ROOT, digits_study, snakemake, wait_for

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif("MOONSHAPE_TEST_CLUSTER" not in os.environ, reason="runs only under .ci/with-slurm"),
]

# The test cluster has no accounting, so no sacct.
SUBMIT = [sys.executable, "-m", "snakemake", "--profile", "slurm", "--slurm-status-command", "squeue"]
SUBMIT += ["--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"]


def project(folder, study):
    (folder / "config.yaml").write_text(yaml.safe_dump({"run": "digits", "studies": {"digits": study}}))


def submit(folder, *arguments):
    environment = os.environ | {"MOONSHAPE_CHECKPOINT_SECONDS": "0.2"}
    with (folder / "output.txt").open("w") as output:
        return subprocess.Popen(
            [*SUBMIT, *arguments], cwd=folder, env=environment, stdout=output, stderr=output
        )


def slurm_jobs(folder):
    """What was asked for each job from this folder, oldest first."""
    lines = subprocess.check_output(["scontrol", "show", "job", "--oneliner"], text=True).splitlines()
    jobs = [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines]
    return sorted(
        (job for job in jobs if job.get("WorkDir") == str(folder)), key=lambda job: int(job["JobId"])
    )


def test_only_training_asks_for_a_gpu_and_fails_without_one(tmp_path):
    """From a clone, with the profile as it ships. The cluster's GPUs are fake."""
    shutil.copytree(
        ROOT, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "results", "store")
    )
    project(tmp_path, digits_study())
    assert submit(tmp_path, "--retries", "1").wait(600) != 0
    subset, first, retry = slurm_jobs(tmp_path)
    assert "rule_subset" in subset["Comment"]
    assert "gpu" not in str(subset.values()).replace(str(tmp_path), "")
    assert "rule_train" in first["Comment"]
    assert first["TresPerJob"] == retry["TresPerJob"] == "gres:gpu:1"
    assert retry["TimeLimit"] > first["TimeLimit"]
    assert int(retry["MinMemoryNode"][:-1]) > int(first["MinMemoryNode"][:-1])
    assert "was given a GPU" in next(tmp_path.glob("logs/digits/train/*.log")).read_text()
    assert not list(tmp_path.glob("store/runs/*/step-*"))


def test_a_cancelled_job_resumes_and_gets_the_local_numbers(tmp_path):
    """From `moonshape init`, on a cluster without GPUs."""
    local, cluster = tmp_path / "local", tmp_path / "cluster"
    study = digits_study(epochs=[1, 2, 150])
    init(cluster)
    project(cluster, study)
    profile = cluster / "slurm" / "config.yaml"
    profile.write_text(profile.read_text().replace("gpu: 1", "gpu: 0"))

    workflow = submit(cluster)
    wait_for(lambda: list(cluster.glob("store/runs/*/checkpoint-*.npz")) or workflow.poll() is not None)
    subprocess.run(["scancel", slurm_jobs(cluster)[-1]["JobId"]], check=True)
    assert workflow.wait(600) == 0, (cluster / "output.txt").read_text()
    assert "resumes at step" in next(cluster.glob("logs/digits/train/*.log")).read_text()
    assert [job["JobState"] for job in slurm_jobs(cluster)] == ["COMPLETED", "CANCELLED", "COMPLETED"]
    assert not any("TresPerJob" in job for job in slurm_jobs(cluster))
    assert (cluster / "results/digits/figures/moon.png").exists()

    local.mkdir()
    snakemake(local, "results/digits/predictions.npz", studies={"digits": study})
    assert np.array_equal(
        *(Zoo.load(side / "results/digits/predictions.npz").logits for side in (local, cluster))
    )
