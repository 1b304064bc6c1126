import os
import pickle
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from sklearn.datasets import load_digits

import miniatures
from moonshape.base.errors import InputError
from moonshape.config.data_keys import ImageData
from moonshape.datasets import DATASETS, PUBLISHED, read_dataset
from support import real_data

CIFAR4 = {
    "airplane": ["air", "vehicle"],
    "bird": ["air", "animal"],
    "automobile": ["land", "vehicle"],
    "horse": ["land", "animal"],
}
DIGITS = {"low": {"red": 450, "blue": 50}, "high": {"red": 50, "blue": 450}}


def crossed(labels, attributes, majority, minority):
    return {
        label: {a: majority if i == j else minority for j, a in enumerate(attributes)}
        for i, label in enumerate(labels)
    }


def two_by_two(labels, attributes):
    return {"train": crossed(labels, attributes, 4, 2), "test": crossed(labels, attributes, 2, 2)}


def by_domain(majority, minority):
    return {
        "subpopulations": "attribute",
        "train": {majority: 10, minority: 2},
        "test": {majority: 4, minority: 4},
    }


RECIPES = {
    "cifar10": {"cells": CIFAR4, **two_by_two(["air", "land"], ["vehicle", "animal"])},
    "waterbirds": two_by_two(["landbird", "waterbird"], ["land", "water"]),
    "metashift": two_by_two(["cat", "dog"], ["indoor", "outdoor"]),
    "pacs": by_domain("photo", "cartoon"),
    "officehome": by_domain("product", "clipart"),
}


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    return {name: make(tmp_path_factory.mktemp(name), 6) for name, make in miniatures.GENERATORS.items()}


def archive(root, folder, kind):
    return folder / os.path.basename(shutil.make_archive(folder / "copy", kind, root.parent, root.name))  # noqa: PTH119


@pytest.mark.parametrize("name", RECIPES)
def test_a_dataset_reads_alike_from_its_folder_and_its_archives(roots, build, tmp_path, name):
    root = roots[name]
    built = build(dataset=name, root=root, **RECIPES[name])
    assert (len(built.train), len(built.test)) == (12, 8)
    assert built.train.subpopulation.value_counts()["majority"] > 6
    assert len({image.tobytes() for image in built.subset.images}) == 20
    reasons = sorted(loss["reason"].split()[0] for loss in built.record["losses"])
    assert reasons == ["duplicate"] + ["unreadable"] * (name != "cifar10")
    copies = [root.parent, archive(root, tmp_path, "gztar"), archive(root, tmp_path / "holder", "zip").parent]
    if name in ("pacs", "officehome"):
        copies.append(miniatures.hub_parquet(root, tmp_path / "train-00000-of-00001.parquet"))
    if name == "cifar10":
        copies.append(miniatures.cifar_parquet(tmp_path / "hub", 6))
    if name == "waterbirds":
        copies.append(miniatures.waterbirds_parquet(root, tmp_path / "hub"))
    assert {build(dataset=name, root=copy, **RECIPES[name]).digest for copy in copies} == {built.digest}


@pytest.mark.parametrize(
    ("name", "path", "cell"),
    [
        ("waterbirds", "001.Albatross/Albatross_0000.jpg", ("waterbird", "land")),
        ("metashift", "COCO/dog(indoor)/0.jpg", ("dog", "indoor")),
        ("pacs", "art_painting/horse/pic_000.jpg", ("horse", "art_painting")),
        ("officehome", "Real World/Alarm_Clock/00001.jpg", ("alarm_clock", "real_world")),
    ],
)
def test_a_file_gets_its_label_and_attribute(roots, name, path, cell):
    [sample] = [sample for sample in read_dataset(DATASETS[name], roots[name]) if sample.path == path]
    assert (sample.label, sample.attribute, sample.split) == (*cell, "")


def test_both_cifar_versions_match_torchvision(roots, tmp_path, monkeypatch):
    from torchvision.datasets import CIFAR10

    root = miniatures.cifar10(tmp_path, 6, version="python")
    for batch in root.iterdir():  # Python 2 wrote these keys, which torchvision therefore reads as text
        content = pickle.loads(batch.read_bytes())
        batch.write_bytes(pickle.dumps({key.decode(): value for key, value in content.items()}))
    monkeypatch.setattr(CIFAR10, "_check_integrity", lambda _: True)
    monkeypatch.setattr(CIFAR10, "_load_meta", lambda _: None)
    reference = CIFAR10(tmp_path)
    for copy in (root, roots["cifar10"], miniatures.cifar10(tmp_path / "old", 6, version="python")):
        train = [sample for sample in read_dataset(DATASETS["cifar10"], copy) if sample.split == "train"]
        assert np.array_equal([sample.image for sample in train], reference.data)
        assert [sample.label for sample in train] == [miniatures.CIFAR_CLASSES[i] for i in reference.targets]


def test_nothing_in_a_dataset_is_run_or_written_out(roots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = miniatures.cifar10(tmp_path, 1, version="python")
    (root / "test_batch").write_bytes(b"cos\nmkdir\n(S'ran'\ntR.")
    with pytest.raises(InputError, match="not in the published layout"):
        read_dataset(DATASETS["cifar10"], root)
    with tarfile.open("pacs.tar", "w") as tar:
        tar.add(roots["pacs"], "kfold")
        tar.add(root / "test_batch", "../escaped")
    assert read_dataset(DATASETS["pacs"], tmp_path / "pacs.tar")
    assert {path.name for path in tmp_path.iterdir()} == {root.name, "pacs.tar"}
    assert not (tmp_path.parent / "escaped").exists()


def test_losses_shrink_a_training_cell_but_a_real_shortfall_is_an_error(roots, build):
    def metashift(outdoor_cats):  # the cell has 8 files, of which one is a duplicate and one is damaged
        train = {"cat": {"indoor": 4, "outdoor": outdoor_cats}, "dog": {"indoor": 2, "outdoor": 4}}
        keys = RECIPES["metashift"] | {"train": train, "majority": {"cat": "indoor"}}
        return build(dataset="metashift", root=roots["metashift"], **keys)

    counts = metashift(6).counts
    assert (counts["train", "cat", "outdoor"], counts["test", "cat", "outdoor"]) == (4, 2)
    with pytest.raises(InputError, match="label 'cat', attribute 'outdoor' needs 7 rows, but has 4"):
        metashift(7)


def test_a_copy_with_much_damage_is_refused(roots, build, tmp_path):
    root = shutil.copytree(roots["waterbirds"], tmp_path / "copy")
    for file in root.glob("*/Albatross_0*"):
        file.unlink()
    with pytest.raises(InputError, match="7 of the images cannot be used"):
        build(dataset="waterbirds", root=root)


def test_digits_keep_each_digit_on_one_side_under_a_tint_that_is_hard_to_read(build):
    built = build(dataset="digits", train=DIGITS)
    assert {
        label: {tint: built.counts["train", label, tint] for tint in DIGITS[label]} for label in DIGITS
    } == DIGITS
    assert built.train.cluster.is_unique and not set(built.train.cluster) & set(built.test.cluster)
    assert len(built.test) == 2 * (1797 - 1000)
    digits, index = load_digits(), built.manifest.cluster.str[-4:].astype(int)
    assert ((digits.target[index] >= 5) == (built.manifest.label == "high")).all()
    red, _, blue = np.moveaxis(built.subset.images.astype(float), 3, 0)
    assert np.abs((red + blue) / 255 * 16 - digits.images[index]).max() < 0.1
    readable = ((red - blue).sum(axis=(1, 2)) > 0) == (built.manifest.attribute == "red")
    assert readable.mean() == pytest.approx(0.851, abs=0.03)  # the normal distribution at 0.125 / 0.12
    assert set(build(dataset="digits", train=DIGITS, split_seed=1).test.cluster) != set(built.test.cluster)


def test_digits_share_their_test_rows_between_levels(build):
    keys = {"dataset": "digits", "subpopulations": "attribute", "test": {"red": 101, "blue": 100}}
    first, second = (build(**keys, train={"red": count, "blue": 51}) for count in (200, 900))
    assert first.test.path.tolist() == second.test.path.tolist()
    assert second.train.attribute.value_counts().to_dict() == {"red": 900, "blue": 51}


def test_real_pacs_holds_the_papers_counts(build):
    train, test = {"photo": 1200, "cartoon": 600}, {"photo": 400, "cartoon": 400}
    root = real_data("pacs-128px.tar.xz")
    built = build(
        dataset="pacs", root=root, subpopulations="attribute", train=train, test=test, image_size=16
    )
    assert built.train.attribute.value_counts().to_dict() == train
    assert built.test.subpopulation.value_counts().to_dict() == {"majority": 400, "minority": 400}
    assert built.subset.classes == miniatures.PACS_CLASSES


def test_a_stopped_cifar_download_is_no_copy(tmp_path):
    next(miniatures.cifar_parquet(tmp_path, 1).glob("test*")).unlink()
    with pytest.raises(InputError, match="a train and a test Parquet file"):
        read_dataset(DATASETS["cifar10"], tmp_path)


def test_the_config_s_choices_are_the_registry_s():
    assert ImageData.model_json_schema()["properties"]["dataset"]["anyOf"][0]["enum"] == list(DATASETS)
    assert set(RECIPES) == set(PUBLISHED)


def test_the_registry_is_light_enough_for_the_snakefile():
    heavy = {"torch", "pandas", "scipy", "PIL", "pyarrow", "sklearn", "pooch", "huggingface_hub"}
    code = f"import sys, moonshape.datasets; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
