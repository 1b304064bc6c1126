"""A chosen model's weights. Studies store none, so its run trains again, as far as that model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch

from moonshape.base.errors import InputError
from moonshape.base.files import write_json
from moonshape.formats.subset import Subset
from moonshape.formats.task import Run, Task
from moonshape.train.job import train
from moonshape.train.network import save_weights, size_arguments
from moonshape.train.views import PAPER_TEST_CROP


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
    write_json(folder / "config.json", timm_config(task.run, subset.classes))
    return model["logits"]


def timm_config(run: Run, classes: list[str]) -> dict[str, Any]:
    """The network, its class names, and the test view as timm's preprocessing."""
    with torch.device("meta"):
        original: Any = timm.create_model(run.architecture).pretrained_cfg
    cropped = run.augment == "paper"
    return {
        "architecture": run.architecture.split(".")[0],
        "num_classes": len(classes),
        "label_names": classes,
        "model_args": size_arguments(run),
        "pretrained_cfg": {
            **{key: original[key] for key in ("mean", "std", "first_conv", "classifier")},
            "input_size": [3, run.image_size, run.image_size],
            "interpolation": "bilinear",
            "crop_pct": PAPER_TEST_CROP if cropped else 1.0,
            "crop_mode": "center" if cropped else "squash",
        },
    }
