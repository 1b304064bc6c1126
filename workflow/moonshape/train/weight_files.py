"""Networks' weights as safetensors files. Pickles are never read."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from moonshape.base.errors import InputError
from moonshape.base.files import atomic


def save_weights(weights: dict[str, Tensor], path: str | Path) -> None:
    with atomic(path) as scratch:
        save_file({name: tensor.contiguous().clone() for name, tensor in weights.items()}, scratch)


def load_weights(path: str | Path) -> dict[str, Tensor]:
    try:
        weights = load_file(path)
    except SafetensorError as error:
        raise InputError(f"{path} is damaged, or is not a safetensors file ({error}).") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error}).") from error
    if not weights:  # timm would download others in their place
        raise InputError(f"{path} holds no weights.")
    return weights
