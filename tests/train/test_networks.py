"""Building networks, against timm and plain PyTorch."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import timm
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from timm.models import get_deprecated_models

from moonshape.base.errors import InputError
from moonshape.config import timm_names as listing
from moonshape.config.architectures import WELL_KNOWN, check_architecture, file_name, lacks_weights
from moonshape.config.training_keys import DEFAULTS
from moonshape.formats.old_heads import had_broken_head
from moonshape.train import timm_networks
from moonshape.train.network import (
    build_backbone,
    build_network,
    check_network,
    colours,
    head_parameters,
    last_layers,
)
from moonshape.train.timm_networks import download_weights, timm_config
from moonshape.train.weight_files import save_weights
from support import ROOT

OWN = """
from torch import nn

class Net(nn.Sequential):
    pretrained_cfg = {"mean": (0.5, 0.5, 0.5), "std": (0.2, 0.2, 0.2)}

    def __init__(self, num_classes):
        layers = [nn.Conv2d(3, 4, 4, 4), nn.Flatten(), nn.Linear(4 * 8 * 8, 6), nn.Dropout()]
        super().__init__(*layers, nn.Linear(6, num_classes), nn.LogSoftmax(1))

def headless(num_classes):
    return nn.Conv2d(3, num_classes, 1)

def number(num_classes):
    return num_classes

def broken(num_classes):
    raise KeyError("width")
"""
FILE = "weights.safetensors"


def test_the_new_head_is_gaussian_and_the_backbone_is_the_files():
    weights = timm.create_model("mobilenetv3_small_100").state_dict()
    save_file(weights, FILE)
    network = build_network("mobilenetv3_small_100", 32, 2, FILE, seed=0)
    head = head_parameters(network)
    assert head["classifier.weight"].std().item() == pytest.approx(0.05, rel=0.1)
    assert not head["classifier.bias"].any()
    assert all(
        torch.equal(tensor, weights[name])
        for name, tensor in network.state_dict().items()
        if name not in head
    )


@pytest.mark.parametrize("other", ["test_efficientnet", "resnet10t"])
def test_weights_of_another_network_are_refused(other):
    save_file(timm.create_model(other).state_dict(), FILE)
    with pytest.raises(InputError, match=r"weights\.safetensors is not for test_resnet"):
        check_network("test_resnet", 32, FILE, trains=True)


@pytest.mark.parametrize(
    "architecture", ["test_resnet", "test_vit", "test_convnext", "mobilenetv3_small_050"]
)
def test_a_backbone_gives_timms_own_features(architecture):
    backbone, images = build_backbone(architecture, 32, None, seed=0), torch.randn(3, 3, 32, 32)
    plain = backbone.network
    torch.testing.assert_close(
        backbone(images), plain.forward_head(plain.forward_features(images), pre_logits=True)
    )


def test_a_heads_norm_layer_keeps_its_weights_and_passes_the_gradient():
    weights = timm.create_model("repvit_m1").state_dict()
    weights["head.head.bn.weight"].uniform_(1, 2)
    save_file(weights, FILE)
    network = build_network("repvit_m1", 32, 2, FILE, seed=0)
    assert last_layers(network) == [network.head.head.l, network.head.head_dist.l]
    assert torch.equal(network.head.head.bn.weight, weights["head.head.bn.weight"])
    torch.nn.functional.cross_entropy(network(torch.randn(4, 3, 32, 32)), torch.arange(4) % 2).backward()
    assert next(network.parameters()).grad.any()
    assert had_broken_head("repvit_m1.dist_in1k")
    assert not had_broken_head("resnet18.tv_in1k")


def test_a_hidden_layer_as_wide_as_the_output_is_not_new():
    with torch.device("meta"):
        network = build_network("convformer_s18", 64, 2048, None, seed=0)
    assert network.head.fc.fc1.out_features == 2048
    assert last_layers(network) == [network.head.fc.fc2]


@pytest.mark.parametrize(
    ("architecture", "size", "pretrained", "works"),
    [
        ("pit_ti_224", 8, False, 32),
        ("test_vit", 40, True, 64),
        ("vit_tiny_patch16_224", 40, False, 64),
        ("levit_128s", 128, True, 224),
    ]
    + [
        pytest.param(*case, marks=pytest.mark.slow)
        for case in [
            ("inception_v3", 32, False, 96),
            ("gmlp_ti16_224", 128, True, 224),
            ("cait_xxs24_224", 128, True, 224),
        ]
    ],
)
def test_a_wrong_size_is_refused_with_one_that_works(architecture, size, pretrained, works):
    if pretrained:
        save_weights(timm.create_model(architecture).state_dict(), FILE)
    weights = FILE if pretrained else None
    with pytest.raises(InputError, match=f"not work at {size} px .* 'image_size: {works}'") as refusal:
        check_network(architecture, size, weights, trains=True)
    assert "damaged" not in str(refusal.value)
    assert build_network(architecture, works, 3, weights, 0)(torch.randn(2, 3, works, works)).shape == (2, 3)


@pytest.mark.parametrize("name", ["{a} {} %s.safetensors", "o'brien #1?.SAFETENSORS", "鸟\r.safetensors"])
def test_any_path_names_weights(name):
    weights = timm.create_model("test_resnet").state_dict()
    save_weights(weights, name)
    assert torch.equal(build_network("test_resnet", 32, 2, name, 0).bn1.weight, weights["bn1.weight"])
    Path(name).write_bytes(Path(name).read_bytes()[:5000])
    with pytest.raises(InputError, match=re.escape(f"{name} is damaged")):
        check_network("test_resnet", 32, name, trains=False)


def test_an_empty_or_missing_file_is_refused():
    with pytest.raises(InputError, match="cannot be read"):
        check_network("test_resnet", 32, FILE, trains=False)
    save_file({}, FILE)
    with pytest.raises(InputError, match="holds no weights"):
        check_network("test_resnet", 32, FILE, trains=False)


@pytest.fixture
def own(monkeypatch):
    Path("own_networks.py").write_text(OWN)
    monkeypatch.syspath_prepend(Path.cwd())
    yield "own_networks:Net"
    sys.modules.pop("own_networks", None)


def test_a_users_own_network(own):
    assert lacks_weights(check_architecture(own))
    assert timm_config(own, 32, ["a", "b"], "none") is None
    save_weights(build_network(own, 32, 5, None, seed=1).state_dict(), FILE)
    network = build_network(own, 32, 3, FILE, seed=2)
    assert last_layers(network) == [network[4]]
    assert torch.equal(network[2].weight, load_file(FILE)["2.weight"])
    images, backbone = torch.randn(2, 3, 32, 32), build_backbone(own, 32, FILE, seed=3)
    torch.testing.assert_close(network[5](network[4](backbone(images))), network.train()(images))
    assert colours(network) == colours(backbone) == ((0.5,) * 3, (0.2,) * 3)
    with pytest.raises(InputError, match="It works at 32 px"):
        check_network(own, 16, FILE, trains=True)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("headless", "must have a last"),
        ("number", "not int"),
        ("broken", "width"),
        ("absent", "cannot be loaded"),
    ],
)
def test_a_faulty_network_of_the_users_is_refused(own, name, reason):
    with pytest.raises(InputError, match=reason):
        check_network(f"own_networks:{name}", 32, None, trains=True)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A folder that stands in for every repository on the hub."""

    def download(repo_id, filename, **_):
        if not (tmp_path / filename).exists():
            raise OSError("404 Not Found")
        return str(tmp_path / filename)

    monkeypatch.setattr(timm.models._hub, "hf_hub_download", download)
    yield tmp_path
    timm_networks.blueprint.cache_clear()


def test_a_hub_repository_is_downloaded_built_and_exported(hub):
    name = check_architecture("hf-hub:someone/birds-v2@main")
    assert not lacks_weights(name)
    with pytest.raises(InputError, match=r"huggingface\.co/someone/birds-v2/tree/main"):
        check_network(name, 32, None, trains=False)
    original = timm.create_model("test_vit", num_classes=5, img_size=48, depth=2)
    config = timm_config("test_vit", 48, list("abcde"), "none")
    config["model_args"]["depth"] = 2
    config["pretrained_cfg"]["mean"] = [0.1, 0.2, 0.3]
    (hub / "config.json").write_text(json.dumps(config))
    save_weights(original.state_dict(), "model.safetensors")

    download_weights(name, FILE)
    network = build_network(name, 32, 2, FILE, seed=0).eval()
    assert torch.equal(network.blocks[-1].mlp.fc1.weight, original.blocks[1].mlp.fc1.weight)
    assert colours(network)[0] == (0.1, 0.2, 0.3)

    save_weights(network.state_dict(), "export/model.safetensors")
    Path("export/config.json").write_text(json.dumps(timm_config(name, 32, ["a", "b"], "none")))
    exported, images = timm.create_model("local-dir:export", pretrained=True), torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(exported.eval()(images), network(images))


@pytest.mark.parametrize(
    ("name", "repository"),
    [
        ("test_resnet", "timm/test_resnet.r160_in1k"),
        ("ssl_resnet18", "timm/resnet18.fb_ssl_yfcc100m_ft_in1k"),
    ],
)
def test_a_failed_download_names_the_real_repository(hub, name, repository):
    with pytest.raises(InputError, match=re.escape(f"https://huggingface.co/{repository} ")):
        download_weights(name, FILE)


def test_an_older_name_builds_the_current_network():
    old, new = (
        build_network(name, 32, 2, None, 0)
        for name in ("mobilenetv3_large_100_miil", "mobilenetv3_large_100.miil_in21k_ft_in1k")
    )
    torch.testing.assert_close(old.state_dict(), new.state_dict())
    assert colours(old) == ((0, 0, 0), (1, 1, 1))


def test_the_names_are_timms_and_are_asked_for_once(monkeypatch, tmp_path):
    monkeypatch.setattr(listing, "user_cache_path", lambda _: tmp_path)
    listing.timm_names.cache_clear()
    with_weights = {*timm.list_pretrained(), *timm.list_models(pretrained=True, include_tags=False)}
    assert not any(lacks_weights(check_architecture(name)) for name in with_weights)
    for name in timm.list_models():
        assert lacks_weights(check_architecture(name)) != timm.is_model_pretrained(name), name
    older = {old for old, new in get_deprecated_models().items() if new in with_weights}
    assert older and not any(lacks_weights(check_architecture(name)) for name in older)
    assert all(listing.timm_names()[name] for name in WELL_KNOWN)

    listing.timm_names.cache_clear()
    monkeypatch.setattr(subprocess, "run", None)
    for typed, advice in [
        ("resnet81", "Did you mean 'resnet"),
        ("resnet18.tv_in1", "Did you mean 'resnet18.tv_in1k'"),
        ("timm/resnet18.a1_in1k", "write 'hf-hub:timm/resnet18.a1_in1k'"),
        ("hf-hub:resnet18", "names no repository"),
        ("no_such_module:Net", "no module"),
    ]:
        with pytest.raises(ValueError, match=advice):
            check_architecture(typed)


def test_the_default_names_need_no_asking(monkeypatch):
    monkeypatch.setattr("moonshape.config.architectures.timm_names", None)
    configs = [yaml.safe_load((ROOT / name).read_text()) for name in ("config.yaml", "studies/cifar4.yaml")]
    grids = [study.get("grid", {}) for config in configs for study in config["studies"].values()]
    for name in (name for grid in [*grids, *DEFAULTS.values()] for name in grid.get("architecture", [])):
        assert not lacks_weights(check_architecture(name))


@given(
    st.lists(st.text(min_size=1).map("hf-hub:{}".format) | st.from_regex(r"[ab.]+:[ab鸟]+", fullmatch=True))
)
def test_file_names_are_plain_and_differ(names):
    files = {file_name(name).lower() for name in names}
    assert len(files) == len(set(names))
    assert all(re.fullmatch(r"\w[\w.-]{0,80}", file, re.ASCII) for file in files)
    assert file_name("resnet18.tv_in1k") == "resnet18.tv_in1k"
