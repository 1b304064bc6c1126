"""Predicting with an exported model. Images are decoded and viewed exactly as the study's were."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy.special import softmax

from moonshape.base.errors import InputError
from moonshape.base.files import read_json
from moonshape.data.images import Decoding, decode
from moonshape.devices.claim import claim_device
from moonshape.export.model_files import CONFIG, WEIGHTS
from moonshape.formats.linear_heads import class_logits
from moonshape.train.network import build_backbone, build_network
from moonshape.train.scorer import Scorer
from moonshape.train.weight_files import load_weights


class Predictor:
    """Each method takes images: paths, files' bytes, PIL images or uint8 arrays."""

    def __init__(self, config: dict[str, Any], weights: dict[str, torch.Tensor], device: str) -> None:
        self.classes: list[str] = config["classes"]
        self._of_class, size = np.array(config["of_class"]), config["image_size"]
        self._decoding = Decoding.from_dict(config["decoding"])
        self._head = None
        with torch.random.fork_rng(devices=[]):  # building a network seeds the caller's generator
            if "network" in config:
                networks = [build_network(config["network"], size, len(self._of_class), None, seed=0)]
                networks[0].load_state_dict(weights)
            else:
                networks = [build_backbone(name, size, None, seed=0) for name in config["backbones"]]
                self._head = weights.pop("head.weight"), weights.pop("head.bias")
                torch.nn.ModuleDict({"backbones": torch.nn.ModuleList(networks)}).load_state_dict(weights)
        host = claim_device(device)
        self._scorers = [Scorer(network.eval(), size, config["augment"], host) for network in networks]

    def logits(self, images: Iterable[Any]) -> np.ndarray:
        """Images x `classes`."""
        is_one = isinstance(images, str | bytes | Path | Image.Image) or getattr(images, "ndim", 0) == 3
        waiting = iter([images] if is_one else images)
        parts = [np.empty((0, len(self._of_class)), np.float32)]
        while batch := [
            decode(each, self._decoding) for each in islice(waiting, self._scorers[0].rows_at_once)
        ]:
            pixels, aspect = (
                torch.from_numpy(np.stack([p for p, _ in batch])),
                np.array([a for _, a in batch], np.float32),
            )
            outputs = torch.cat(
                [scorer(pixels.to(scorer.device), aspect) for scorer in self._scorers], 1
            ).cpu()
            parts.append(
                (torch.nn.functional.linear(outputs, *self._head) if self._head else outputs).numpy()
            )
        return class_logits(np.concatenate(parts), self._of_class)

    def probabilities(self, images: Iterable[Any]) -> np.ndarray:
        """Images x `classes`."""
        return softmax(self.logits(images), axis=1)

    def predict(self, images: Iterable[Any]) -> list[str]:
        """Each image's likeliest class."""
        return [self.classes[index] for index in self.logits(images).argmax(axis=1)]


def load_model(folder: str | Path, device: str = "cpu") -> Predictor:
    """Open `results/<study>/models/<model>/`, or a copy of it. `device` is `cpu`, `cuda` or `auto`."""
    config = read_json(Path(folder) / CONFIG) if (Path(folder) / CONFIG).is_file() else {}
    if "moonshape" not in config:
        raise InputError(
            f"{folder} holds no model for load_model. Ask snakemake for {Path(folder) / WEIGHTS}."
        )
    return Predictor(config["moonshape"], load_weights(Path(folder) / WEIGHTS), device)
