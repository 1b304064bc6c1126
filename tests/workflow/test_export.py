"""A chosen model's weights: the very model that was scored."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from miniatures import own_images
from moonshape import load_model
from moonshape.formats.predictions import Zoo
from projects import STUDY, ZOO, edit_table, times_trained, write_project
from support import ROOT, snakemake


@pytest.mark.parametrize(
    ("architecture", "augment"),
    [("test_resnet", "paper"), pytest.param("test_vit", "mild", marks=pytest.mark.slow)],
)
def test_the_export_gives_the_studys_logits_and_trains_nothing(tmp_path, architecture, augment):
    own_images(
        tmp_path / "images", {("in", "cat"): 20, ("out", "cat"): 8, ("in", "dog"): 8, ("out", "dog"): 20}
    )
    save_file(timm.create_model(architecture).state_dict(), tmp_path / "{start} 1.safetensors")
    study = {"images": "images", "image_size": 64, "augment": augment}
    study["weights"] = {architecture: "{start} 1.safetensors"}
    study["grid"] = {"architecture": architecture, "lr": 0.01, "batch_size": 4, "epochs": [2, 3]}
    folder = tmp_path / f"results/own/models/{architecture}-lr0.01-bs4-seed0-ep2"
    snakemake(tmp_path, folder.relative_to(tmp_path) / "model.safetensors", studies={"own": study})
    assert times_trained(tmp_path) == 1

    zoo = Zoo.load(tmp_path / ZOO)
    files = [tmp_path / "images" / path for path in zoo.sample]
    np.testing.assert_allclose(load_model(folder).logits(files), zoo.logits[0], atol=1e-5)
    in_the_study, exported = pd.read_csv(folder / "scores.csv", index_col="model").values
    assert in_the_study.tolist() == exported.tolist()

    network = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    assert network.pretrained_cfg["label_names"] == ["cat", "dog"]
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    stored = torch.tensor(zoo.logits[0])
    # timm resizes these images of noise in one step, where the subset squeezes them to a square first.
    assert (
        network(torch.stack([transform(Image.open(file)) for file in files])) - stored
    ).abs().mean() < 0.15 * stored.std()


def test_a_mistyped_model_is_named(tmp_path):
    output = snakemake(
        tmp_path, "results/digits-control/models/test_resnet-lr0.01-bs16-ep5/model.safetensors", fails=True
    )
    assert "Did you mean 'test_resnet-scratch-lr0.01-bs16-seed0-ep5'?" in output


@pytest.mark.slow
def test_what_no_longer_belongs_to_a_study_is_moved_apart(tmp_path, monkeypatch):
    write_project(tmp_path)
    results, model = tmp_path / "results/own", "models/test_resnet-scratch-lr0.01-bs4-seed0-ep2"
    snakemake(tmp_path, "all", f"results/own/{model}/model.safetensors", studies={"own": STUDY})
    mine = ["notes.txt", "notes.parquet", "figures/poster.png", "runs/mine.npz", "subset/mine.npy"]
    for name in mine:
        (results / name).write_text("mine")

    monkeypatch.chdir(tmp_path)
    shutil.copytree(results / model, "my-model")
    (example,) = re.findall(
        r"```python\n(.*?load_model.*?)```", (ROOT / "docs/models.md").read_text(), re.DOTALL
    )
    shutil.copytree("images", "photos")
    exec(example, scope := {})
    assert set(scope["labels"]) <= {"cat", "dog"} and len(scope["labels"]) == 40

    edit_table(tmp_path, 39, label="cat")  # a test row: the model is the same, and its scores are not
    snakemake(tmp_path, studies={"own": STUDY})
    assert sorted(file.name for file in (results / model).iterdir()) == ["config.json", "model.safetensors"]
    table = pd.read_csv(tmp_path / "table.csv")  # other names in the same order train nothing
    table.assign(label=table.label.map({"cat": "dog", "dog": "elk"})).to_csv(
        tmp_path / "table.csv", index=False
    )
    snakemake(tmp_path, studies={"own": STUDY})
    assert not (results / "models").exists()
    assert list(tmp_path.glob(f"outdated/own/*/{model}/model.safetensors"))

    (tmp_path / "two.csv").write_text("majority,minority\n0.8,0.5\n0.9,0.6")
    for folder in (tmp_path, fresh := tmp_path / "fresh"):
        folder.mkdir(exist_ok=True)
        snakemake(folder, studies={"own": {"accuracies": str(tmp_path / "two.csv")}})
    ours, expected = (
        {file.relative_to(each) for file in each.glob("results/**/*")} for each in (tmp_path, fresh)
    )
    assert {str(file.relative_to("results/own")) for file in ours ^ expected} == {*mine, "runs", "subset"}


@pytest.mark.parametrize("name", ["rows.csv", "accuracy.csv"])
def test_a_source_that_results_would_replace_is_refused(tmp_path, name):
    (source := tmp_path / "results/own" / name).parent.mkdir(parents=True)
    source.write_text(table := "majority,minority\n0.8,0.5\n0.9,0.6")
    output = snakemake(tmp_path, studies={"own": {"accuracies": f"results/own/{name}"}}, fails=True)
    assert f"results would replace results/own/{name}" in output
    assert source.read_text() == table


@pytest.mark.slow
def test_a_study_that_becomes_a_sweep_and_a_dropped_level_leave_nothing_behind(tmp_path):
    (tmp_path / "two.csv").write_text("majority,minority\n0.8,0.5\n0.9,0.6")
    snakemake(tmp_path, studies={"own": {"accuracies": "two.csv"}})
    for levels in (2, 1):
        snakemake(
            tmp_path,
            studies={"own": {"accuracies": "two.csv", "sweep": [{"title": f"{n}"} for n in range(levels)]}},
        )
    assert sorted(file.name for file in tmp_path.glob("results/own/**/*.*")) == ["sweep.pdf", "sweep.png"]
    assert re.findall(r'href="(.*?)/diagnosis', (tmp_path / "results/index.html").read_text())[-1] == "own-1"
    assert not (tmp_path / "results/own-2").exists()
