"""What release 0.1, commit e8796b4, stored and wrote."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import yaml
from safetensors.torch import load_file, save_file

from moonshape import load_study, plots, write_page
from moonshape.formats.predictions import Zoo
from projects import STUDY, ZOO, edit_table, times_trained, write_image, write_project
from support import ROOT, snakemake

STORED = Path(__file__).with_name("release-0.1")
STUDIES = yaml.safe_load((STORED / "study.yaml").read_text())["studies"]


def test_its_results_open(tmp_path):
    results = load_study(STORED / "results/digits")
    assert results.zoo.model.tolist() == results.accuracy.model.tolist()
    assert plots.samples(results, images=["digits"]).axes[0].images
    write_page(results, tmp_path / "page.html")


def test_its_runs_are_reused_and_its_store_stays_whole(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "project")
    zoo = "results/digits/predictions.npz"
    assert "Everything in the store is in use" in snakemake(folder, "prune")
    assert "no run would train" in snakemake(folder, zoo, "--dry-run", studies=STUDIES)
    snakemake(folder, zoo, studies=STUDIES)
    new, old = Zoo.load(folder / zoo), Zoo.load(STORED / zoo)
    assert times_trained(folder) == 0
    for part in ("logits", "model", "sample", "label", "subpopulation", "train_share"):
        assert np.array_equal(getattr(new, part), getattr(old, part))
    for file in STORED.glob("store/**/*.*"):
        assert (folder / file.relative_to(STORED)).read_bytes() == file.read_bytes()

    assert "Everything in the store is in use" in snakemake(folder, "prune")

    write_image(folder / "new/0.png", 0)
    output = snakemake(folder, zoo, "--dry-run", studies={"digits": STUDIES["digits"] | {"target": "new"}})
    assert "2 of 2 runs would train again: new rows need their weights, which release 0.1 did not" in output


@pytest.mark.slow
def test_a_folder_that_the_release_itself_built(tmp_path):
    """With starting weights and an export. Training again gives the release's logits, but for rounding."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", "e8796b4"], capture_output=True)
    if archive.returncode:
        pytest.skip("this copy has no git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "release", filter="data")
    (folder := tmp_path / "project").mkdir()
    write_project(folder)
    edit_table(folder, 39, split="validation")  # the release left such rows out
    (folder / "resources/weights").mkdir(parents=True)
    torch.manual_seed(0)
    save_file(
        timm.create_model("test_resnet").state_dict(), folder / "resources/weights/test_resnet.safetensors"
    )
    # At higher rates, batches of four rows blow a last bit up within two epochs.
    studies = {"own": STUDY | {"grid": STUDY["grid"] | {"pretrained": True, "lr": [0.0001, 0.0002]}}}
    (folder / "old.yaml").write_text(yaml.safe_dump({"run": "own", "studies": studies}))
    model = "results/own/models/test_resnet-lr0.0001-bs4-seed0-ep2/model.safetensors"
    command = [sys.executable, "-m", "snakemake", model, "-s", tmp_path / "release/Snakefile", "-c2"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "release/workflow"), "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([*command, "--configfile", "old.yaml"], cwd=folder, env=environment, check=True)
    logits, weights = Zoo.load(folder / ZOO).logits, load_file(folder / model)

    snakemake(folder, studies=studies)
    assert (folder / model).exists()
    assert "those rows are not used" in Zoo.load(folder / ZOO).caveats[0]
    snakemake(folder, model, studies=studies)
    assert times_trained(folder) == 0
    assert all(tensor.equal(weights[name]) for name, tensor in load_file(folder / model).items())
    assert np.array_equal(Zoo.load(folder / ZOO).logits, logits)

    shutil.rmtree(folder / "store")
    snakemake(folder, ZOO, studies=studies)
    assert times_trained(folder) == 2
    np.testing.assert_allclose(Zoo.load(folder / ZOO).logits, logits, atol=1e-4)
