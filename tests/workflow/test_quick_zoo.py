"""The quick zoo, with an algorithm and a network from outside the package."""

import re
import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest
import yaml

from moonshape import load_model, load_study
from moonshape.config.load import merged
from moonshape.formats.predictions import Zoo
from projects import ZOO, edit_table, models, times_trained, write_image, write_project
from support import ROOT, real_data, snakemake

GUIDE = (ROOT / "docs/extending.md").read_text()
ALGORITHM, NETWORK = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
(CONFIG,) = re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)
QUICK = {"images": "table.csv", "image_size": 16}
QUICK["grid"] = {"frozen": True, "architecture": ["test_resnet", "test_efficientnet"], "pretrained": False}
QUICK["grid"] |= {"steps": [2, 64]}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quick")
    write_project(folder)
    snakemake(folder, ZOO, studies={"own": QUICK})
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_an_exported_head_is_the_model_that_was_scored(folder):
    model = "combined-scratch-frozen-cells-lr2.0-seed0-step64"
    snakemake(folder, f"results/own/models/{model}/model.safetensors", studies={"own": QUICK})
    zoo = Zoo.load(folder / ZOO)
    assert len(zoo.model) == 3 * 4 * 5 * 2
    exported = load_model(shutil.move(folder / "results/own/models" / model, folder / "shipped"))
    files = [folder / path for path in zoo.sample]
    np.testing.assert_allclose(exported.logits(files), zoo.logits[zoo.model == model][0], atol=2e-3)
    assert exported.predict(files[0]) == [zoo.classes[zoo.predicted[zoo.model == model][0, 0]]]


@pytest.mark.slow
def test_a_target_embeds_only_its_own_images_and_trains_nothing(folder):
    before = models(folder)
    for number in (30, 98, 99):  # the first is a test image
        write_image(folder / f"new/{number}.png", number)
    snakemake(folder, studies={"own": QUICK | {"target": "new"}})
    assert models(folder) == before
    assert "2 of 3 rows are new" in (folder / "logs/own/embed/target-test_resnet-scratch.log").read_text()
    zoo = Zoo.load(folder / ZOO)
    assert zoo.sample[zoo.label < 0].tolist() == ["30.png", "98.png", "99.png"]
    np.testing.assert_allclose(
        *(zoo.logits[:, zoo.sample == name] for name in ("30.png", "images/30.png")), atol=1e-4
    )


@pytest.mark.slow
def test_another_attribute_trains_only_the_heads_that_read_it(folder):
    before = models(folder)
    edit_table(folder, 0, attribute="out")
    snakemake(folder, ZOO, studies={"own": QUICK})
    assert before.items() < models(folder).items()
    assert (len(before), len(models(folder))) == (3 * 4, 3 * 4 + 3 * 3)


@pytest.mark.slow
def test_without_training_attributes_the_default_algorithms_that_need_them_are_left_out(folder):
    table = pd.read_csv(folder / "table.csv")
    table.assign(attribute=table.attribute.mask(table.split == "train")).to_csv(
        folder / "table.csv", index=False
    )
    snakemake(folder, ZOO, studies={"own": QUICK | {"majority": {"cat": "in", "dog": "out"}}})
    zoo = Zoo.load(folder / ZOO)
    assert (set(zoo.settings["algorithm"]), zoo.unfinished) == ({"erm"}, 0)
    assert "were left out" in zoo.caveats[0]


@pytest.mark.slow
def test_a_replaced_file_of_downloaded_weights_decides_by_its_content(tmp_path):
    import timm
    from safetensors.torch import save_file

    write_project(tmp_path)
    (tmp_path / "resources/weights").mkdir(parents=True)
    grid = {"frozen": [True, False], "architecture": "test_resnet", "pretrained": True, "algorithm": "erm"}
    study, logits = merged(QUICK, {"grid": grid | {"lr": 0.01, "batch_size": 4, "steps": 2}}), []
    for _ in range(2):
        save_file(
            timm.create_model("test_resnet").state_dict(),
            tmp_path / "resources/weights/test_resnet.safetensors",
        )
        snakemake(tmp_path, ZOO, studies={"own": study})
        logits.append(Zoo.load(tmp_path / ZOO).logits)
    own = (tmp_path / "resources/weights/test_resnet.safetensors").read_bytes()
    snakemake(tmp_path, ZOO, "--forcerun", "weights", studies={"own": study})
    assert (tmp_path / "resources/weights/test_resnet.safetensors").read_bytes() == own
    assert (logits[0] != logits[1]).any(axis=(1, 2)).tolist() == [True, True]


def test_an_algorithm_and_a_network_of_the_users_are_one_file_each(tmp_path):
    write_project(tmp_path)
    (tmp_path / "my_algorithm.py").write_text(ALGORITHM)
    (tmp_path / "my_network.py").write_text(NETWORK)
    (study,) = yaml.safe_load(CONFIG)["studies"].values()
    study = merged(
        study, {"images": "table.csv", "image_size": 16, "runs_per_job": 9, "grid": {"batch_size": 8}}
    )
    snakemake(tmp_path, ZOO, studies={"own": study})
    zoo = Zoo.load(tmp_path / ZOO)
    table = pd.DataFrame(zoo.settings)
    assert table.groupby(["frozen", "algorithm"]).size().tolist() == [1, 2, 1, 2]
    assert not np.allclose(*zoo.logits[table.frozen & (table.algorithm != "erm")])
    assert table.strength.dropna().tolist() == [0.1, 1, 0.1, 1]

    (tmp_path / "my_algorithm.py").write_text(ALGORITHM.replace("covariance.abs()", "9 * covariance.abs()"))
    snakemake(tmp_path, ZOO, studies={"own": study})
    changed = (Zoo.load(tmp_path / ZOO).logits != zoo.logits).any(axis=(1, 2))
    assert changed.tolist() == (table.algorithm != "erm").tolist()
    assert times_trained(tmp_path) == 3 + 2


@pytest.mark.slow
def test_a_network_that_cannot_run_is_refused_once(tmp_path):
    write_project(tmp_path)
    study = merged(QUICK, {"grid": {"architecture": "inception_v3", "frozen": False, "lr": [0.1, 0.2, 0.3]}})
    output = snakemake(tmp_path, ZOO, studies={"own": study}, fails=True)
    assert output.count("It works at") == 1
    assert "Traceback" not in output and not (tmp_path / "store").exists()


@pytest.mark.slow
def test_the_default_zoo_on_real_photographs(tmp_path):
    """A fifth of CIFAR4 V1, with the downloaded backbones."""
    with tarfile.open(real_data("cifar4-jpeg.tar.xz")) as archive:
        archive.extractall(tmp_path / "cifar", filter="data")
    study = yaml.safe_load((ROOT / "studies/cifar4.yaml").read_text())["studies"]["cifar4-v1"]
    study = {key: study[key] for key in ("dataset", "cells", "image_size")} | {"root": "cifar"}
    study["train"] = {"air": {"vehicle": 900, "animal": 100}, "land": {"vehicle": 100, "animal": 900}}
    study["test"] = {label: {"vehicle": 400, "animal": 400} for label in ("air", "land")}
    snakemake(tmp_path, studies={"own": study | {"target": "cifar/test/bird"}})
    assert len(pd.read_csv(tmp_path / "results/own/target.csv")) == 1000
    results = load_study(tmp_path / "results/own")
    erm, summary = results.accuracy.query("algorithm == 'erm'"), results.summary
    assert len(results.accuracy) == 480
    assert erm.majority_accuracy.min() < 0.7 < 0.9 < erm.majority_accuracy.max()
    assert summary["finding"] == "gap"
    assert summary["cause"]["shortcut"]["estimate"] > 2 / 3 * summary["gap"]["estimate"]
    assert summary["recommended"]["gain"]["low"] > 0
