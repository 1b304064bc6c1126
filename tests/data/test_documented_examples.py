"""The examples of docs/own-data.md and docs/predictions.md, as printed there."""

import json
import re
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
import yaml

from miniatures import own_images, pixels, save
from support import ROOT, snakemake

PAGE = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("own-data.md", "predictions.md"))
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


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def write_files(data):
    cells = {("indoor", "cat"): 14, ("outdoor", "cat"): 7, ("indoor", "dog"): 7, ("outdoor", "dog"): 14}
    own_images(data / "pets", cells)
    tops = ("train", "majority-val", "minority-val")
    own_images(data / "prepared", {(top, label): 8 for top in tops for label in ("cat", "dog")})

    scans, mail, results = blocks("csv")
    for n in range(1, 61):
        label, site = ["benign", "malignant"][n % 2] * (n <= 50), ["north", "south"][n % 3 == 0]
        save(data / "scans" / f"{n:04}.png", pixels(label, site, n))
        scans += f"scans/{n:04}.png,{label},{site},q{n // 2}\n" * (n > 3)
    (data / "scans.csv").write_text(scans)
    (data / "mail.csv").write_text(mail)
    (data / "results.csv").write_text(results)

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
        exec(blocks("python")[0], dict(arrays))
    return arrays


@pytest.mark.slow
def test_each_way_in_reaches_its_page(tmp_path):
    arrays = write_files(tmp_path / "data")
    studies = {
        name: keys for block in blocks("yaml") for name, keys in yaml.safe_load(block)["studies"].items()
    }
    snakemake(
        tmp_path, studies={name: keys | TINY if "images" in keys else keys for name, keys in studies.items()}
    )

    results = tmp_path / "results"
    models = {name: json.loads((results / name / "summary.json").read_text())["n_models"] for name in studies}
    assert models == {"pets": 3, "prepared": 3, "scans": 3, "theirs": 12, "mail": 2, "published": 2}
    assert all((results / name / "diagnosis.html").exists() for name in studies)

    def accuracy(name):
        return pd.read_csv(results / name / "accuracy.csv")

    correct = arrays["logits"].argmax(axis=2) == arrays["label"]
    assert np.allclose(accuracy("theirs").majority_accuracy, correct[:, 100:].mean(axis=1))
    assert accuracy("mail").minority_accuracy.tolist() == [0, 1]
    assert accuracy("published").minority_accuracy.tolist() == [0.47, 0.784]
    assert np.load(results / "prepared" / "predictions.npz")["train_share"].tolist() == [0.9, 0.1]
    assert "scans/0042.png" not in (results / "scans" / "manifest.csv").read_text()
    assert json.loads((results / "scans" / "estimates.json").read_text())["mode"] == "target"
