"""Building networks, against timm and plain PyTorch."""

import pytest
import timm
import torch
from safetensors.torch import save_file

from moonshape.base.errors import InputError
from moonshape.train.network import build_backbone, build_network, check_network, head_parameters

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
