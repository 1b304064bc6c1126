"""Keys that say which models a study trains, and how."""

from collections.abc import Sized
from math import prod
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from moonshape.config.architectures import check_architecture, lacks_weights
from moonshape.config.section import Section, Values

MAX_RUNS = 10_000
MAX_MODELS = 20_000

Rate = Annotated[PositiveFloat, BeforeValidator(str)]  # as text, so that `true` is no number
Architecture = Annotated[str, AfterValidator(check_architecture)]
Algorithm = Annotated[
    Literal["erm", "irm", "groupdro", "vrex"], BeforeValidator(lambda name: str(name).lower())
]


class Grid(Section):
    architecture: Values[Architecture] = ["mobilenetv3_small_100.lamb_in1k", "resnet18.tv_in1k"]
    pretrained: Values[bool] = [True]
    algorithm: Values[Algorithm] = ["erm"]
    lr: Values[Rate] = [1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3]
    batch_size: Values[Annotated[int, Field(ge=2)]] = [16]
    epochs: Values[PositiveInt] = [1, 2, 5, 10]
    steps: Values[PositiveInt] | None = None  # durations in steps, in place of epochs
    draws: PositiveInt | None = None  # sampled hyperparameters, in place of lr and batch_size
    seed: Values[NonNegativeInt] = [0]

    @property
    def durations(self) -> list[int]:
        return sorted(self.steps or self.epochs)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, replaced in [("steps", "epochs"), ("draws", "lr"), ("draws", "batch_size")]:
            if getattr(self, key) and replaced in self.model_fields_set:
                raise ValueError(f"'{key}' takes the place of '{replaced}': give one of them")
        axes: tuple[Sized, ...] = (self.architecture, self.pretrained, self.algorithm, self.seed)
        runs = prod(map(len, axes)) * (self.draws or len(self.lr) * len(self.batch_size))
        models = runs * len(self.durations)
        if runs > MAX_RUNS or models > MAX_MODELS:
            raise ValueError(
                f"{runs:,} runs and {models:,} models pass the limit of {MAX_RUNS:,} and {MAX_MODELS:,}"
            )
        return self


class LrScale(Section):
    backbone: NonNegativeFloat = 1.0
    head: NonNegativeFloat = 1.0


class Training(Section):
    grid: Grid = Grid()
    augment: Literal["none", "mild", "paper", "domainbed"] = "mild"
    lr_scale: LrScale = LrScale()
    optimizer: Literal["sgd", "adam"] = "sgd"
    freeze_batchnorm: bool = False
    balanced_batches: bool = False  # ERM too draws equally from each subpopulation
    separate_durations: bool = False
    precision: Literal["auto", "fp32"] = "auto"
    weights: dict[Architecture, Path] = Field(default_factory=dict)
    runs_per_job: PositiveInt = 1

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        for architecture in self.grid.architecture if True in self.grid.pretrained else []:
            if architecture not in self.weights and lacks_weights(architecture):
                raise ValueError(
                    f"grid.architecture: timm has no weights for '{architecture}'. "
                    "Set 'pretrained: [false]', or name a file under 'weights'"
                )
        for path in self.weights.values():
            if path.suffix.lower() != ".safetensors":
                raise ValueError(
                    f"weights: {path} is not a .safetensors file. Pickles are never loaded: "
                    "convert it with safetensors.torch.save_file"
                )
        return self
