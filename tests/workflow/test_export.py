"""A chosen model's weights, as timm loads them."""

import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from miniatures import own_images
from moonshape.formats.predictions import Zoo
from support import snakemake


@pytest.mark.parametrize(("architecture", "augment"), [("test_resnet", "paper"), ("test_vit", "mild")])
def test_timm_loads_the_export_and_gets_the_studys_logits(tmp_path, architecture, augment):
    own_images(
        tmp_path / "images", {("in", "cat"): 20, ("out", "cat"): 8, ("in", "dog"): 8, ("out", "dog"): 20}
    )
    save_file(timm.create_model(architecture).state_dict(), tmp_path / "start.safetensors")
    study = {
        "images": "images",
        "image_size": 64,
        "augment": augment,
        "weights": {architecture: "start.safetensors"},
    }
    study["grid"] = {"architecture": architecture, "lr": 0.01, "batch_size": 4, "epochs": [2, 3]}
    model = f"{architecture}-lr0.01-bs4-seed0-ep2"
    folder = tmp_path / "results/own/models" / model
    snakemake(tmp_path, folder.relative_to(tmp_path) / "model.safetensors", studies={"own": study})

    network = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    assert network.pretrained_cfg["label_names"] == ["cat", "dog"]
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    zoo = Zoo.load(tmp_path / "results/own/predictions.npz")
    images = torch.stack([transform(Image.open(tmp_path / "images" / path)) for path in zoo.sample])
    stored = torch.tensor(zoo.logits[0])
    # The subset's squeeze to a square blurs these images of noise a little.
    assert (network(images) - stored).abs().mean() < 0.15 * stored.std()

    in_the_study, exported = pd.read_csv(folder / "scores.csv", index_col="model").values
    assert in_the_study.tolist() == exported.tolist()


def test_a_mistyped_model_is_named(tmp_path):
    output = snakemake(
        tmp_path, "results/digits-control/models/test_resnet-lr0.01-bs16-ep5/model.safetensors", fails=True
    )
    assert "Did you mean 'test_resnet-scratch-lr0.01-bs16-seed0-ep5'?" in output
