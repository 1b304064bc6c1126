"""A network with a new last layer: one of timm's, one on the Hugging Face hub, or the user's own."""

import re
from typing import Any

import torch
from torch import Tensor, nn

from moonshape.base.errors import InputError
from moonshape.base.plugins import is_plugin, load_plugin
from moonshape.devices.small_maps import use_matrix_products
from moonshape.train.lean_timm import timm
from moonshape.train.timm_networks import build_timm, native_size
from moonshape.train.weight_files import load_weights

HEAD_SD = 0.05
TRIAL_OUTPUTS = 2
USUAL_SIZES = (32, 64, 96, 112, 128, 224)
MAX_UNSEEN = 0.05  # of an image's side. Some published networks leave out 2% at their own size


def build_network(architecture: str, image_size: int, outputs: int, weights: str | None, seed: int) -> Any:
    """A module that maps images to `outputs` logits, with a new last layer and no dropout.

    `weights` is a safetensors file for the other layers; without it they are random. `seed` decides all
    that is random. Call `check_network` first: it explains what fails here.
    """
    torch.manual_seed(seed)
    stored = load_weights(weights) if weights else None
    build = _build_own if is_plugin(architecture) else build_timm
    network, last_names = build(architecture, image_size, outputs, stored)
    network.last_layer_names = last_names  # type: ignore[assignment]
    head = head_parameters(network)
    for parameter in head.values():
        nn.init.normal_(parameter, std=HEAD_SD) if parameter.ndim > 1 else nn.init.zeros_(parameter)
    if stored is not None:
        # Layers that the file lacks are passed over in loading, and would stay random.
        missing = dict(network.named_parameters()).keys() - stored.keys()
        unused = {name for name in stored.keys() - network.state_dict().keys() if name.endswith(".weight")}
        if odd := sorted((missing | unused) - head.keys()):
            raise InputError(f"{weights} is not for {architecture}: only one of the two has {odd[0]}.")
    _remove_dropout(network)
    return network


def last_layers(network: Any) -> list[nn.Module]:
    """The new linear layers or 1 x 1 convolutions. A distilled network has two, and averages them."""
    return [network.get_submodule(name) for name in network.last_layer_names]


def head_parameters(network: nn.Module) -> dict[str, nn.Parameter]:
    """The last layers' parameters, by their names in the network."""
    head = set(nn.ModuleList(last_layers(network)).parameters())
    return {name: parameter for name, parameter in network.named_parameters() if parameter in head}


def colours(network: nn.Module) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The mean and standard deviation that a network's or backbone's input is normalised by."""
    config = getattr(network, "pretrained_cfg", None) or {}
    mean, sd = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
    return tuple(config.get("mean", mean)), tuple(config.get("std", sd))


class Backbone(nn.Module):
    """Maps images to what a network's last layers read: one vector an image."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.pretrained_cfg = getattr(network, "pretrained_cfg", None)
        self._read: dict[nn.Module, Tensor] = {}
        for layer in last_layers(network):
            layer.register_forward_pre_hook(self._keep_input)

    def _keep_input(self, layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        features = inputs[0].movedim(1, -1) if isinstance(layer, nn.Conv2d) else inputs[0]
        # A layer that reads each position is averaged afterwards, so the average is all that counts.
        self._read[layer] = features.reshape(len(features), -1, features.shape[-1]).mean(1)

    def forward(self, images: Tensor) -> Tensor:
        self.network(images)
        return self.features()

    def features(self) -> Tensor:
        """What the last layers read in the network's latest pass. It is given once."""
        return torch.cat([self._read.pop(layer) for layer in last_layers(self.network)], 1)


def build_backbone(architecture: str, image_size: int, weights: str | None, seed: int) -> nn.Module:
    """A module in eval mode that maps images to one feature vector each. Arguments as in `build_network`."""
    return Backbone(build_network(architecture, image_size, TRIAL_OUTPUTS, weights, seed)).eval()


def check_network(architecture: str, image_size: int, weights: str | None, trains: bool) -> None:
    """Raise an InputError if the network cannot be built, loaded or run (or trained) at this size.

    It gives the reason, and a size that works if there is one.
    """
    if (reason := _failure(architecture, image_size, weights, trains)) is None:
        return
    native = USUAL_SIZES[-1] if is_plugin(architecture) else native_size(architecture)
    for size in [*(size for size in USUAL_SIZES if image_size < size < native), native]:
        if size != image_size and _failure(architecture, size, weights, trains) is None:
            subject = f"{architecture}, pretrained," if weights else architecture
            raise InputError(
                f"{subject} does not work at {image_size} px ({reason}). It works at {size} px: "
                f"set 'image_size: {size}', or choose another architecture."
            )
    if weights and _failure(architecture, native, None, trains) is None:
        raise InputError(f"{weights} is not for {architecture} ({reason}).")
    raise InputError(f"{architecture} cannot be used ({reason}).")


def _failure(architecture: str, image_size: int, weights: str | None, trains: bool) -> str | None:
    """Why a trial on two images fails, or None."""
    try:
        network = build_network(architecture, image_size, TRIAL_OUTPUTS, weights, seed=0)
        use_matrix_products(network.to(memory_format=torch.channels_last))  # as in training
        if first := next((layer for layer in network.modules() if isinstance(layer, nn.Conv2d)), None):
            first.register_forward_pre_hook(_check_patches)
        images = torch.randn(2, 3, image_size, image_size).contiguous(memory_format=torch.channels_last)
        for training in [False, True] if trains else [False]:
            with torch.set_grad_enabled(training):
                logits = network.train(training)(images)
            if not isinstance(logits, Tensor) or logits.shape != (len(images), TRIAL_OUTPUTS):
                return "it does not return one logit for each image and class"
            if training:
                logits.sum().backward()
    except (InputError, MemoryError):
        raise
    except Exception as error:  # timm asserts, torch raises RuntimeError, and a user's code raises anything
        if mismatch := re.search(r"size mismatch for (\S+):", str(error)):
            return f"the weights' {mismatch[1]} has another shape"
        return f"{' '.join(str(error).split()):.200}" or type(error).__name__
    return None


def _check_patches(first: nn.Conv2d, inputs: tuple[Tensor, ...]) -> None:
    """A layer that cuts an image into patches silently leaves out the rest, on the right and below."""
    side, patch = inputs[0].shape[-1], first.stride[-1]
    if first.kernel_size == first.stride and first.padding == (0, 0) and side % patch > MAX_UNSEEN * side:
        raise ValueError(f"its patches of {patch} px would leave out the last {side % patch} px of each side")


def _build_own(
    architecture: str, _image_size: int, outputs: int, stored: dict[str, Tensor] | None
) -> tuple[nn.Module, list[str]]:
    """The user's network, and the name of its last linear layer."""
    network = load_plugin(architecture)(num_classes=outputs)
    if not isinstance(network, nn.Module):
        raise InputError(f"{architecture} must return a torch.nn.Module, not {type(network).__name__}.")
    linear = {name: layer for name, layer in network.named_modules() if isinstance(layer, nn.Linear)}
    last = next(reversed(linear), None)
    if last is None or linear[last].out_features != outputs:
        raise InputError(f"{architecture} must have a last torch.nn.Linear with num_classes outputs.")
    if stored is not None:
        kept = {name: tensor for name, tensor in stored.items() if name.rpartition(".")[0] != last}
        network.load_state_dict(kept, strict=False)
    return network, [last]


def _remove_dropout(network: nn.Module) -> None:
    """The recipe has none. So a step draws no random numbers, and cannot depend on other runs."""
    for module in network.modules():
        if isinstance(module, nn.modules.dropout._DropoutNd):
            module.p = 0.0
        for rate in ("drop_rate", "drop_prob", "dropout"):
            if isinstance(getattr(module, rate, None), float):
                setattr(module, rate, 0.0)
