"""What tests of several stages share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
REAL_DATA = Path(os.environ.get("MOONSHAPE_TEST_DATA", ROOT.parent / "shared" / "data"))


def real_data(name):
    """A file of real images or logits. They are not part of the repository."""
    path = REAL_DATA / name
    if not path.exists():
        pytest.skip(f"real data is absent: put {name} in the folder that MOONSHAPE_TEST_DATA names")
    return path


def digits_study(**grid):
    """A study whose run trains in about a second."""
    return {
        "dataset": "digits",
        "train": {"low": {"red": 45, "blue": 15}, "high": {"red": 15, "blue": 45}},
        "image_size": 16,
        "grid": {"architecture": "test_resnet", "pretrained": False, "lr": 0.01, "epochs": [1, 2]} | grid,
    }


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def snakemake_command(folder, *arguments, studies=None, overlay="overlay.yaml", **config):
    """A command that runs in `folder`. It trains on the CPU, where results repeat exactly.

    Given `studies`, it writes them to an overlay and selects them all.
    """
    command = ["env", "CUDA_VISIBLE_DEVICES=", sys.executable, "-m", "snakemake", *map(str, arguments)]
    command += ["--snakefile", str(ROOT / "Snakefile"), "--directory", str(folder)]
    if "--cores" not in arguments:
        command += ["--cores", "2"]
    if studies is not None:
        overlay = Path(folder) / overlay
        overlay.write_text(yaml.safe_dump({"run": list(studies), "studies": studies, **config}))
        command += ["--configfile", str(overlay)]
    return command


def snakemake(folder, *arguments, fails=False, **config):
    """Run the workflow and return all that it printed."""
    command = snakemake_command(folder, *arguments, **config)
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert bool(done.returncode) == fails, done.stdout
    return done.stdout
