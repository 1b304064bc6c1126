"""The examples of docs/own-data.md and docs/predictions.md, as printed there."""

import json
import re
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
import yaml

from miniatures import own_images, pixels, save
from moonshape.config.load import load
from moonshape.imports.accuracy_tables import import_accuracies
from moonshape.imports.prediction_files import import_predictions
from support import ROOT, snakemake

OWN_DATA, PREDICTIONS = (
    (ROOT / "docs" / name).read_text("utf-8") for name in ("own-data.md", "predictions.md")
)
TINY = {
    "image_size": 16,
    "grid": {
        "architecture": "test_resnet",
        "pretrained": False,
        "lr": 0.01,
        "batch_size": 8,
        "epochs": [1, 2, 3],
    },
}


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def write_images(data):
    cells = {("indoor", "cat"): 14, ("outdoor", "cat"): 7, ("indoor", "dog"): 7, ("outdoor", "dog"): 14}
    own_images(data / "pets", cells)
    tops = ("train", "majority-val", "minority-val")
    own_images(data / "prepared", {(top, label): 8 for top in tops for label in ("cat", "dog")})

    scans = blocks("csv", OWN_DATA)[0]
    for n in range(1, 61):
        label, site = ["benign", "malignant"][n % 2] * (n <= 50), ["north", "south"][n % 3 == 0]
        save(data / "scans" / f"{n:04}.png", pixels(label, site, n))
        scans += f"scans/{n:04}.png,{label},{site},q{n // 2}\n" * (n > 3)
    (data / "scans.csv").write_text(scans)


def write_predictions(data):
    data.mkdir(exist_ok=True)
    for name, text in zip(["mail", "loans", "results"], blocks("csv", PREDICTIONS), strict=True):
        (data / f"{name}.csv").write_text(text)
    (data / "results-imagenet.csv").write_text("model,top1\na,80\nb,90\n")
    (data / "results-sketch.csv").write_text("model,top1\nb,50\na,30\n")
    (data / "labels.csv").write_text("id,label,group\n1,0,x\n2,1,x\n3,1,y\n")
    (data / "runs" / "vit").mkdir(parents=True)
    for epoch in (1, 2):
        (data / "runs" / "vit" / f"epoch{epoch}.csv").write_text(
            f"id,logit\n3,{epoch - 1.5}\n2,1.5\n1,-2.5\n"
        )

    random = np.random.default_rng(0)
    label = np.arange(200) % 2
    arrays = {
        "logits": random.normal(size=(12, 200, 2)) + np.eye(2)[label] * np.linspace(0, 3, 12)[:, None, None],
        "label": label,
        "subpopulation": np.repeat(["night", "day"], 100),
        "run": np.arange(12) // 2,
        "lr": np.repeat([0.1, 0.01], 6),
    }
    with chdir(data.parent):
        exec(blocks("python", PREDICTIONS)[0], dict(arrays))
    return arrays


def studies_of(page):
    return {
        name: keys
        for block in blocks("yaml", page)
        for name, keys in yaml.safe_load(block)["studies"].items()
    }


def test_each_example_of_predictions_and_accuracies_imports(tmp_path, monkeypatch):
    arrays = write_predictions(tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    studies, minority = studies_of(PREDICTIONS), {}
    for name, study in load({"run": list(studies), "studies": studies}).studies.items():
        if "accuracies" in studies[name]:
            minority[name] = import_accuracies(study).minority_accuracy.tolist()
        else:
            zoo = import_predictions(study)
            minority[name] = (
                (zoo.predicted == zoo.label)[:, zoo.subpopulation == "minority"].mean(axis=1).tolist()
            )
    assert minority == {
        "mail": [0, 1],
        "loans": [1, 0],
        "checkpoints": [0, 1],
        "theirs": (arrays["logits"].argmax(axis=2) == arrays["label"])[:, :100].mean(axis=1).tolist(),
        "published": [0.47, 0.784],
        "timm": [0.3, 0.5],
    }


@pytest.mark.slow
def test_each_way_in_reaches_its_page(tmp_path):
    arrays = write_predictions(tmp_path / "data")
    write_images(tmp_path / "data")
    studies = studies_of(OWN_DATA) | studies_of(PREDICTIONS)
    snakemake(
        tmp_path, studies={name: keys | TINY if "images" in keys else keys for name, keys in studies.items()}
    )

    results = tmp_path / "results"
    models = {name: json.loads((results / name / "summary.json").read_text())["n_models"] for name in studies}
    assert models == {
        "pets": 3,
        "prepared": 3,
        "scans": 3,
        "theirs": 12,
        "mail": 2,
        "loans": 2,
        "checkpoints": 2,
        "published": 2,
        "timm": 2,
    }
    assert all((results / name / "diagnosis.html").exists() for name in studies)

    def accuracy(name):
        return pd.read_csv(results / name / "accuracy.csv")

    correct = arrays["logits"].argmax(axis=2) == arrays["label"]
    assert np.allclose(accuracy("theirs").majority_accuracy, correct[:, 100:].mean(axis=1))
    assert accuracy("mail").minority_accuracy.tolist() == [0, 1]
    assert accuracy("published").minority_accuracy.tolist() == [0.47, 0.784]
    assert np.load(results / "prepared" / "predictions.npz")["train_share"].tolist() == [0.9, 0.1]
    assert "Sketch" in (results / "timm" / "diagnosis.html").read_text("utf-8")
    assert "scans/0042.png" not in (results / "scans" / "manifest.csv").read_text()
    assert json.loads((results / "scans" / "estimates.json").read_text())["mode"] == "target"
