"""One network of every timm family: it builds and learns, or is refused with a size that works."""

import re

import pytest
import timm
import torch
from torch import nn

from moonshape.base.errors import InputError
from moonshape.formats.old_heads import had_broken_head
from moonshape.train.network import Backbone, build_network, check_network, head_parameters
from moonshape.train.timm_networks import native_size
from moonshape.train.weight_files import save_weights

# The smallest member of each family.
SMALL = """
cait_xxs24_224 coat_tiny convit_tiny cpubone_nano crossvit_tiny_240 cs3darknet_focus_s csatv2 cspnext_tiny
deit_tiny_patch16_224 densenet121 dla46x_c dpn48b edgenext_xx_small efficientformer_l1 efficientformerv2_s0
efficientvim_m1 efficientvit_b0 efficientvit_m0 emo_1m ese_vovnet19b_slim_dw fasternet_t0 fastvit_t8
gcvit_xxtiny ghostnet_050 gmlp_ti16_224 halonet_h1 hardcorenas_b hgnetv2_b0 hrnet_w18_small iformer_t
inception_next_atto lcnet_035 lcnetv2_small legacy_seresnet18 levit_128s lowformer_b0 mobilevit_xxs
nest_tiny pit_ti_224 poolformerv2_s12 pvt_v2_b0 regnetx_002 repghostnet_050 repvit_m1 resnest14d resnetv2_18
rexnet_100 shvit_s1 skresnet18 starnet_s050 swiftformer_xs test_byobnet test_coatnet test_convnext
test_efficientnet test_mambaout test_nfnet test_resnet test_vit test_vit_relpos tiny_vit_5m_224 tinynext_t
visformer_tiny vit_tiny_patch16_dinov3_qkvb vit_tiny_r_s16_p8_224 xcit_nano_12_p8_224
"""
# Those of over 20 million parameters run on the meta device, which has shapes and no values.
LARGE = """
beit_base_patch16_224 convmixer_768_32 davit_tiny deepseek_vit_412m focalnet_tiny_srf gemma4_vit_167m
hiera_tiny_224 inception_resnet_v2 inception_v3 inception_v4 legacy_xception mobilenetv5_base mvitv2_tiny
naflexvit_base_patch16_parfac_gap nasnetalarge nextvit_small pnasnet5large qwen3_vit_88m rdnet_tiny
res2next50 sam2_hiera_tiny samvit_base_patch16_224 selecsls42 sequencer2d_s swin_tiny_patch4_window7_224
swinv2_cr_tiny_224 swinv2_tiny_window8_256 tnt_s_legacy_patch16_224 tresnet_m twins_svt_small vgg11
vitamin_small_224 volo_d1_224 xception41p
"""
OTHER_HEADS = ["caformer_s18", "convformer_s18", "deit_tiny_distilled_patch16_224", "levit_384_s8"]
# At 64 px their last stage sees one position, so that its attention has nothing to learn.
SIZES = {"efficientvit_m0": 128, "efficientvim_m1": 128, "shvit_s1": 128}


def sample():
    """A family that is newer than these lists is tried by its first member."""
    families = filter(None, (timm.list_models(module=module) for module in timm.list_modules()))
    return [next(filter((SMALL + LARGE).split().__contains__, family), family[0]) for family in families]


def working_size(architecture, weights):
    size = SIZES.get(architecture, 64)
    try:
        check_network(architecture, size, weights, trains=False)
    except InputError as refusal:
        return int(re.search(rf"does not work at {size} px \(.+\)\. It works at (\d+) px", str(refusal))[1])
    return size


@pytest.mark.slow
@pytest.mark.parametrize("architecture", sample() + OTHER_HEADS)
def test_every_layer_gets_a_first_gradient(architecture):
    real = architecture in SMALL.split()
    weights, size = None, native_size(architecture)
    if real:
        trained = timm.create_model(architecture)
        for parameter in trained.parameters():  # training leaves none at its initial zero
            parameter.data.add_(0.05 * torch.randn_like(parameter) * ~parameter.any())
        save_weights(trained.state_dict(), weights := "weights.safetensors")
        size = working_size(architecture, weights)
    with torch.device("cpu" if real else "meta"):
        network = build_network(architecture, size, 7, weights, seed=0).to(memory_format=torch.channels_last)
        images, random_state = torch.randn(2, 3, size, size), torch.get_rng_state()
        nn.functional.cross_entropy(network(images), torch.tensor([0, 1])).backward()
        assert torch.equal(torch.get_rng_state(), random_state)
        assert Backbone(network).eval()(images).ndim == 2
    for name, parameter in network.named_parameters():
        assert parameter.grad is not None, name
        assert not real or parameter.ndim == 1 or parameter.grad.any(), name

    head = head_parameters(network)
    assert head.keys() == {name for name, tensor in network.named_parameters() if tensor.shape[:1] == (7,)}
    classifier = network.get_classifier()  # all of which the first release took as new
    old_head = nn.ModuleList(classifier if isinstance(classifier, tuple | list) else [classifier])
    assert had_broken_head(architecture) == (set(old_head.parameters()) != set(head.values()))
