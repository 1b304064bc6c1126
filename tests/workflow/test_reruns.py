"""What trains after a change. Each test starts from its own copy of one finished study."""

import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from moonshape.config.load import merged
from moonshape.formats.predictions import Zoo
from support import ROOT, snakemake

ZOO = "results/own/predictions.npz"
STUDY = {
    "images": "table.csv",
    "image_size": 16,
    "runs_per_job": 2,
    "grid": {
        "architecture": "test_resnet",
        "pretrained": False,
        "lr": [0.01, 0.03],
        "batch_size": 4,
        "epochs": [1, 2],
    },
}


def write_image(path, seed):
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (20, 20, 3), np.uint8)).save(path)


def models(folder):
    return {file.relative_to(folder): file.stat().st_mtime_ns for file in folder.glob("store/runs/*/step-*")}


def build(folder, *arguments, **changes):
    """Run the workflow, and return the runs that stored a model and how many models they stored."""
    before = models(folder)
    output = snakemake(folder, ZOO, *arguments, studies={"own": merged(STUDY, changes)})
    after = models(folder)
    assert before.items() <= after.items(), "a finished model was changed or lost"
    new = after.keys() - before.keys()
    build.output = output
    return len({file.parent for file in new}), len(new)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    cells = [("cat", "in")] * 3 + [("dog", "out")] * 3 + [("cat", "out"), ("dog", "in")]
    rows = [(*cell, split) for split in ("train", "train", "train", "test", "test") for cell in cells]
    table = pd.DataFrame(rows, columns=["label", "attribute", "split"])
    table.assign(path=[f"{index}.png" for index in table.index]).to_csv(folder / "table.csv", index=False)
    for index in table.index:
        write_image(folder / f"{index}.png", index)
    assert build(folder) == (2, 4)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "a moved project")


def test_a_second_call_does_nothing_wherever_the_project_lies(folder):
    assert build(folder, "--cores", "5") == (0, 0)
    assert "Nothing to be done" in build.output


def test_touching_every_file_trains_nothing(folder):
    for file in sorted(folder.rglob("*"), reverse=True):
        os.utime(file)
    assert build(folder) == (0, 0)


def test_changed_code_trains_nothing_until_the_recipe_version_rises(folder, tmp_path, monkeypatch):
    library = shutil.copytree(ROOT / "workflow", tmp_path / "workflow") / "moonshape"
    monkeypatch.setenv("PYTHONPATH", str(library.parent))
    for file in library.rglob("*.py"):
        file.write_text(file.read_text() + "\n# refactored\n")
    assert build(folder) == (0, 0)
    task = library / "formats" / "task.py"
    task.write_text(re.sub(r"RECIPE_VERSION = \d+", "RECIPE_VERSION = 999", task.read_text()))
    assert build(folder) == (2, 4)


def test_a_smaller_grid_or_other_packs_train_nothing(folder):
    assert build(folder, runs_per_job=1, bend_threshold=5, grid={"lr": [0.03], "epochs": [2]}) == (0, 0)
    assert Zoo.load(folder / ZOO).model.tolist() == ["test_resnet-scratch-lr0.03-bs4-seed0-ep2"]


def test_one_more_learning_rate_trains_only_the_new_run(folder):
    build(folder, runs_per_job=1)
    assert build(folder, "--dry-run", runs_per_job=1, grid={"lr": [0.003, 0.01, 0.03]}) == (0, 0)
    (job,) = re.findall(r"rule train:.*?reason: (.*?)\n", build.output, re.DOTALL)
    assert "lr0.003" in job
    assert build(folder, grid={"lr": [0.003, 0.01, 0.03]}) == (1, 2)


def test_one_more_architecture_and_seed_train_only_the_new_runs(folder):
    grid = {"architecture": ["test_resnet", "test_byobnet"], "seed": [0, 1], "lr": 0.01}
    assert build(folder, grid=grid) == (3, 6)


def test_one_more_duration_adds_a_model_to_each_run(folder):
    before = Zoo.load(folder / ZOO).logits
    assert build(folder, grid={"epochs": [1, 2, 3]}) == (2, 2)
    zoo = Zoo.load(folder / ZOO)
    assert np.array_equal(zoo.logits[zoo.settings["epochs"] < 3], before)


@pytest.mark.parametrize("change", [{"image_size": 24}, {"optimizer": "adam"}], ids=str)
def test_a_changed_setting_trains_and_changing_it_back_does_not(folder, change):
    before = Zoo.load(folder / ZOO).logits
    assert build(folder, **change) == (2, 4)
    assert not np.array_equal(Zoo.load(folder / ZOO).logits, before)
    assert build(folder) == (0, 0)
    assert np.array_equal(Zoo.load(folder / ZOO).logits, before)


@pytest.mark.parametrize("change", ["content", "label", "split"])
def test_changed_data_trains_again(folder, change):
    if change == "content":
        write_image(folder / "0.png", 999)
    else:
        table = pd.read_csv(folder / "table.csv")
        table.loc[0, change] = {"label": "dog", "split": "test"}[change]
        table.to_csv(folder / "table.csv", index=False)
    assert build(folder) == (2, 4)


def test_results_without_snakemakes_records_are_not_trusted(folder):
    shutil.rmtree(folder / ".snakemake")
    assert build(folder, augment="none") == (2, 4)


def test_deleted_results_come_back_from_the_store_without_torch(folder, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    shutil.rmtree(folder / "results")
    assert build(folder, "all") == (0, 0)


def test_prune_removes_only_unused_runs_of_the_selected_studies(folder):
    snakemake(folder, "prune", studies={"other": STUDY})
    assert len(models(folder)) == 4
    output = snakemake(folder, "prune", studies={"own": merged(STUDY, {"grid": {"lr": 0.01}})})
    assert "removed 1 runs" in output
    assert len(models(folder)) == 2
    assert build(folder, grid={"lr": 0.01}) == (0, 0)
