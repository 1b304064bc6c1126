"""What a run is: the settings that decide its result, and the durations that are wanted of it."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from moonshape.base.digests import digest

# Raise one when the same settings come to give another result. What is stored then stops being reused.
RECIPE_VERSION = 1  # of whole networks
HEAD_RECIPE_VERSION = 1
FEATURE_RECIPE_VERSION = 1

COMBINED = "combined"  # the architecture of heads that read every backbone's features


@dataclass(frozen=True)
class Run:
    """One training trajectory. Defaults are left out of its identity, so a new field retrains nothing."""

    architecture: str
    image_size: int
    batch_size: int  # rows from each environment, if `balanced_batches`; 0 for a head that sizes its own
    backbone_lr: float
    head_lr: float
    pretrained: bool = False
    weights_digest: str | None = None  # of a local file that stands in for the hub's
    frozen: bool = False  # a head on stored features
    augment: str = "none"
    algorithm: str = "erm"
    hyperparameters: tuple[tuple[str, float], ...] = ()  # the algorithm's own
    optimizer: str = "sgd"
    weight_decay: float = 1e-4
    freeze_batchnorm: bool = False
    balanced_batches: bool = False
    only_duration: int | None = None  # set where each duration trains from its own seed
    seed: int = 0
    force_fp32: bool = False

    def identity(self) -> dict[str, Any]:
        """The settings that differ from the defaults, with the algorithm's among them."""
        given = {key.name: value for key in fields(self) if (value := getattr(self, key.name)) != key.default}
        return dict(given.pop("hyperparameters", ())) | given

    @classmethod
    def from_identity(cls, identity: dict[str, Any]) -> Self:
        """Undo `identity`."""
        own = {key.name: identity[key.name] for key in fields(cls) if key.name in identity}
        return cls(
            **own, hyperparameters=tuple(sorted(item for item in identity.items() if item[0] not in own))
        )

    def random(self, *purpose: str | int) -> np.random.Generator:
        """A stream for one purpose. Runs that shared one would agree more, and agreement is measured."""
        return seeded(self.identity() | {"force_fp32": False}, *purpose)


@dataclass(frozen=True)
class Task:
    """A run, and the models that a study reads from it."""

    name: str
    run: Run
    durations: tuple[int, ...]
    in_steps: bool = False  # the durations' unit; else epochs
    weights: str | None = None  # the file to start from
    backbones: tuple[str, ...] = ()  # of a head: the names of those whose features it reads

    @property
    def unit(self) -> str:
        """The grid key of the durations."""
        return "steps" if self.in_steps else "epochs"

    def model_name(self, duration: int) -> str:
        return f"{self.name}-{'step' if self.in_steps else 'ep'}{duration}"

    def as_dict(self) -> dict[str, Any]:
        """What JSON can hold."""
        return vars(self) | {"run": self.run.identity()}

    @classmethod
    def from_dict(cls, keys: dict[str, Any]) -> Self:
        """Undo `as_dict`."""
        typed: dict[str, Any] = {name: tuple(keys[name]) for name in ("durations", "backbones")}
        typed["run"] = Run.from_identity(keys["run"])
        return cls(**keys | typed)


@dataclass(frozen=True)
class Backbone:
    """What turns rows into features: a frozen network on images or prose, or an encoding of a table."""

    name: str  # safe in a path
    architecture: str
    image_size: int  # 0 for a table
    weights: str | None  # None: random ones, or for a table none
    force_fp32: bool = False

    @property
    def is_fitted(self) -> bool:
        """Whether it is fitted on a study's training rows."""
        return not (self.image_size or self.weights)


def seeded(*parts: Any) -> np.random.Generator:
    """The random stream that these values name."""
    return np.random.default_rng(int(digest(parts), 16))
