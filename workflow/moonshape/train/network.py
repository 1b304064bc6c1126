"""A timm network with a new head, and the files that it starts from."""

from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from moonshape.base.errors import InputError
from moonshape.base.files import atomic
from moonshape.formats.task import Run

HEAD_SD = 0.05


def download_weights(architecture: str, path: str | Path) -> None:
    try:
        network = timm.create_model(architecture, pretrained=True)
    except Exception as error:  # the hub's client, urllib and timm each have their own types
        raise InputError(
            f"The weights of {architecture} could not be downloaded ({str(error).splitlines()[0]}). "
            f"Get model.safetensors from https://huggingface.co/timm/{architecture} "
            "and name it under `weights`."
        ) from error
    save_weights(network.state_dict(), path)


def save_weights(weights: dict[str, torch.Tensor], path: str | Path) -> None:
    with atomic(path) as scratch:
        save_file({name: tensor.contiguous().clone() for name, tensor in weights.items()}, scratch)


def size_arguments(run: Run) -> dict[str, int]:
    """Transformers are built for one input size."""
    config = timm.get_pretrained_cfg(run.architecture)
    return {"img_size": run.image_size} if config and config.fixed_input_size else {}


def build_network(run: Run, classes: int, weights: str | None) -> Any:
    torch.manual_seed(run.random("weights").integers(2**63))
    arguments: dict[str, Any] = {"num_classes": classes, **size_arguments(run)}
    if weights:
        arguments |= {"pretrained": True, "pretrained_cfg_overlay": {"file": weights, "custom_load": False}}
    try:
        network = timm.create_model(run.architecture, **arguments)
    except (SafetensorError, RuntimeError) as error:
        if not weights:
            raise
        raise InputError(f"{weights} is damaged, or is not for {run.architecture}: {error!s:.300}") from error
    for parameter in head_parameters(network).values():
        nn.init.normal_(parameter, std=HEAD_SD) if parameter.ndim > 1 else nn.init.zeros_(parameter)
    if weights:
        _check_layers(network, weights, run.architecture)
    _remove_dropout(network)
    return network


def head_parameters(network: Any) -> dict[str, nn.Parameter]:
    classifier = network.get_classifier()
    layers = nn.ModuleList(classifier if isinstance(classifier, tuple | list) else [classifier])
    head = set(layers.parameters())
    return {name: parameter for name, parameter in network.named_parameters() if parameter in head}


def _check_layers(network: nn.Module, weights: str, architecture: str) -> None:
    """With a new head, timm passes over layers that the file lacks, and they would stay random."""
    with safe_open(weights, "pt") as file:
        stored = set(file.keys())
    missing = dict(network.named_parameters()).keys() - stored
    unused = {name for name in stored - network.state_dict().keys() if name.endswith(".weight")}
    if odd := sorted((missing | unused) - head_parameters(network).keys()):
        raise InputError(f"{weights} is not for {architecture}: only one of the two has {odd[0]}.")


def _remove_dropout(network: nn.Module) -> None:
    """The recipe has none. So a step draws no random numbers, and cannot depend on other runs."""
    for module in network.modules():
        if isinstance(module, nn.modules.dropout._DropoutNd):
            module.p = 0.0
        for rate in ("drop_rate", "drop_prob"):
            if isinstance(getattr(module, rate, None), float):
                setattr(module, rate, 0.0)
