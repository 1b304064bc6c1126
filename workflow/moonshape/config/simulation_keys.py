"""Keys of the Gaussian simulation. The defaults are the paper's (Appendix D)."""

from math import prod
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, model_validator

from moonshape.config.section import Section, Values

MAX_MODELS = 5_000
MAX_EPOCHS = 10_000


class Gaussians(Section):
    """Core features are normal around the label, +1 or -1, and spurious ones around the attribute."""

    n: int = Field(3000, ge=4, le=100_000)  # training points
    n_test: int = Field(3000, ge=2, le=20_000)  # test points in each subpopulation
    d_core: int = Field(100, ge=1, le=1000)
    d_spu: int = Field(50, ge=0, le=1000)
    var_core: float = Field(10.0, gt=0, le=1e6)  # the paper's "sigma", which must be a variance
    var_spu: float = Field(1.0, gt=0, le=1e6)
    p_maj: float = Field(0.9, ge=0.5, lt=1)  # share of training points whose attribute equals their label
    seed: NonNegativeInt = 0  # draws the points


class LinearGrid(Section):
    lr: Values[Annotated[float, Field(gt=0, le=100)]] = [1e-4, 5e-4, 1e-3, 5e-3, 1e-2]
    batch_size: Values[Annotated[int, Field(ge=1, le=4096)]] = [8, 16, 32, 64, 128]
    epochs: Values[Annotated[int, Field(ge=1, le=MAX_EPOCHS)]] = [1, 5, 10, 25]
    seed: Values[NonNegativeInt] = [0, 1, 2, 3, 4]  # in place of the paper's five architectures


class Simulation(Section):
    simulation: Gaussians
    grid: LinearGrid = LinearGrid()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (largest := max(self.grid.batch_size)) > self.simulation.n:
            raise ValueError(f"grid.batch_size: {largest} is more than the {self.simulation.n} points of 'n'")
        if (models := prod(len(values) for _, values in self.grid)) > MAX_MODELS:
            raise ValueError(f"grid: {models:,} models pass the limit of {MAX_MODELS:,}")
        return self
