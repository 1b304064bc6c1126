"""Writing `model.safetensors` and `config.json` for one of a study's models."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from moonshape.base.errors import InputError
from moonshape.base.files import atomic, read_arrays, write_json
from moonshape.base.folders import visible
from moonshape.formats.table_rows import TableRows
from moonshape.formats.task import Task
from moonshape.heads.quick_zoo import load_heads
from moonshape.train.complete import complete
from moonshape.train.embedding import RANDOM_SEED
from moonshape.train.goal import Goal
from moonshape.train.network import build_backbone
from moonshape.train.timm_networks import timm_config
from moonshape.train.weight_files import save_weights
from moonshape.zoo.stored_zoo import StoredZoo

WEIGHTS, CONFIG, ENCODER = "model.safetensors", "config.json", "encoder"


def export(stored: StoredZoo, model: str, record: dict[str, Any], folder: Path, device: str) -> np.ndarray:
    """Write the model into `folder`, and return its logits of the study's scored rows.

    `record` is subset.json. A network without stored weights trains again, and becomes the study's model.
    """
    task, duration = stored.plan.model(model)
    write = _head if task.run.frozen else _network
    weights, config, logits = write(stored, task, duration, device)
    if not np.isfinite(logits).all():
        raise InputError(f"{model} diverged, so it has no weights to use.")
    config["moonshape"] |= {"classes": _classes(stored)}
    if isinstance(stored.subset, TableRows):
        config["moonshape"] |= {"inputs": stored.subset.kinds, "units": record["units"]}
    else:
        config["moonshape"] |= {key: getattr(task.run, key) for key in ("image_size", "augment")}
        config["moonshape"] |= {"decoding": record["decoding"]}
    for backbone in (stored.plan.backbones[name] for name in task.backbones):
        if backbone.weights and not backbone.image_size:
            _copy_folder(Path(backbone.weights).parent, folder / ENCODER)
    save_weights(weights, folder / WEIGHTS)
    write_json(folder / CONFIG, config)
    return logits


def _classes(stored: StoredZoo) -> list[str]:
    return [stored.subset.classes[index] for index in stored.subset.trained_classes]


def _network(stored: StoredZoo, task: Task, duration: int, device: str) -> tuple[dict[str, Tensor], Any, Any]:
    alone = replace(task, durations=(duration,))
    (run,) = complete([alone], stored.subset, Goal(stored.selections, needs_weights=True), device)
    logits = run.logits(run.stops[0], stored.ids)
    weights = {
        name: torch.from_numpy(array) for name, array in (run.used[run.stops[0]].weights() or {}).items()
    }
    of_class = run.lesson.of_class.tolist()
    names = [_classes(stored)[index] for index in of_class]
    config = timm_config(task.run.architecture, task.run.image_size, names, task.run.augment) or {}
    own = {"key": run.folder.name, "network": task.run.architecture, "of_class": of_class}
    return weights, config | {"moonshape": own}, logits


def _head(stored: StoredZoo, task: Task, duration: int, _device: str) -> tuple[dict[str, Tensor], Any, Any]:
    group = next((group for group in stored.heads if task in group.tasks), None)
    if group is None:
        raise InputError(f"{task.name} needs each training row's attribute, and so was not trained.")
    heads, _ = load_heads(group)
    index = group.models.index((task, duration))
    weights = dict(zip(["head.weight", "head.bias"], map(torch.from_numpy, heads.layer(index)), strict=True))
    own: dict[str, Any] = {"key": group.folder.name, "backbones": [], "words": {}}
    for number, source in enumerate(group.sources):
        backbone, prefix = source.backbone, f"backbones.{number}."
        own["backbones"].append(backbone.architecture)
        if backbone.image_size:
            network = build_backbone(
                backbone.architecture, backbone.image_size, backbone.weights, RANDOM_SEED
            )
            weights |= network.state_dict(prefix=prefix)
        for name, array in read_arrays(source.encoding_file).items() if backbone.is_fitted else []:
            if array.dtype.kind == "U":  # safetensors holds no text
                own["words"][prefix + name] = array.tolist()
            else:
                weights[prefix + name] = torch.from_numpy(array)
    features = np.hstack([source.values.get(stored.ids) for source in group.sources])
    [logits] = heads.logits(features, slice(index, index + 1))
    return weights, {"moonshape": own | {"of_class": heads.of_class.tolist()}}, logits


def _copy_folder(source: Path, destination: Path) -> None:
    for file in visible(source):
        with atomic(destination / file.name) as scratch:
            shutil.copyfile(file, scratch)
