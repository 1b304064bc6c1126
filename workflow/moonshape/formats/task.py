"""What a run is: the settings that decide its result, and the durations that are wanted of it."""

import hashlib
import json
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from moonshape.base.errors import InputError
from moonshape.formats.subset import Subset

# Raise this when the same settings come to train differently. Stored runs then stop being reused.
RECIPE_VERSION = 1


@dataclass(frozen=True)
class Run:
    """One training trajectory. Defaults are left out of its identity, so a new field retrains nothing."""

    architecture: str
    image_size: int
    batch_size: int  # rows from each environment, if `balanced_batches`
    backbone_lr: float
    head_lr: float
    pretrained: bool = False
    weights_digest: str | None = None  # of a local file that stands in for the hub's
    augment: str = "none"
    algorithm: str = "erm"
    optimizer: str = "sgd"
    weight_decay: float = 1e-4
    penalty: float | None = None  # lambda of IRM and VREx, eta of GroupDRO
    anneal_steps: int | None = None  # until this step, lambda is 1
    freeze_batchnorm: bool = False
    balanced_batches: bool = False
    only_duration: int | None = None  # set where each duration trains from its own seed
    seed: int = 0
    force_fp32: bool = False

    def identity(self) -> dict[str, Any]:
        return {key.name: value for key in fields(self) if (value := getattr(self, key.name)) != key.default}

    def key(self, subset: Subset) -> str:
        return _hash([RECIPE_VERSION, subset.digest, self.identity()])[:24]

    def random(self, *purpose: str | int) -> np.random.Generator:
        """A stream for one purpose. Runs that shared one would agree more, and agreement is measured."""
        return seeded(self.identity() | {"force_fp32": False}, *purpose)

    def rows_per_step(self, subset: Subset) -> int:
        return self.batch_size * (len(environments(subset)) if self.balanced_batches else 1)

    def steps_per_epoch(self, subset: Subset) -> int:
        """The incomplete last batch is dropped."""
        return max(1, subset.n_train // self.rows_per_step(subset))


@dataclass(frozen=True)
class Task:
    """A run, and the models that a study reads from it."""

    name: str
    run: Run
    durations: tuple[int, ...]
    in_steps: bool = False  # the durations' unit; else epochs
    weights: str | None = None  # the file to start from
    keep_weights: bool = False  # store each model's weights beside its logits

    def stops(self, subset: Subset) -> list[int]:
        """The step count of each duration."""
        unit = 1 if self.in_steps else self.run.steps_per_epoch(subset)
        return [duration * unit for duration in self.durations]

    def model_name(self, duration: int) -> str:
        return f"{self.name}-{'step' if self.in_steps else 'ep'}{duration}"

    def to_json(self) -> str:
        """It is the train rule's `params`, so it also holds the recipe's version."""
        keys = vars(self) | {"run": self.run.identity(), "recipe_version": RECIPE_VERSION}
        return json.dumps(keys, sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> Self:
        keys = json.loads(text)
        del keys["recipe_version"]
        return cls(**keys | {"run": Run(**keys["run"]), "durations": tuple(keys["durations"])})


def environments(subset: Subset) -> list[np.ndarray]:
    """The training rows of each subpopulation."""
    index = subset.environment[: subset.n_train]
    if (index < 0).any():
        raise InputError(
            "Balanced batches, and so IRM, VREx and GroupDRO, need each training image's attribute."
        )
    return [np.flatnonzero(index == value) for value in np.unique(index)]


def seeded(*parts: Any) -> np.random.Generator:
    return np.random.default_rng(int(_hash(parts), 16))


def _hash(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
