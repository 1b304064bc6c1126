"""A chosen model's weights. Studies store none, so its run trains again, as far as that model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from moonshape.base.errors import InputError
from moonshape.base.files import write_json
from moonshape.formats.subset import Subset
from moonshape.formats.task import Task
from moonshape.train.job import train
from moonshape.train.network import save_weights, timm_config


def export(task: Task, subset: Subset, study: str, granted_gpu: bool, folder: Path) -> np.ndarray:
    """Write a folder that timm loads as `local-dir:<folder>`, and return these weights' test logits."""
    (stored,) = train([replace(task, keep_weights=True)], subset, study, granted_gpu)
    model = stored.model(stored.stops[0])
    if model is None or not np.isfinite(model["logits"]).all():
        raise InputError(f"{folder.name} diverged, so it has no weights to use.")
    weights = {
        name.removeprefix("network."): torch.from_numpy(array)
        for name, array in model.items()
        if name.startswith("network.")
    }
    save_weights(weights, folder / "model.safetensors")
    if config := timm_config(task.run.architecture, task.run.image_size, subset.classes, task.run.augment):
        write_json(folder / "config.json", config)
    return model["logits"]
