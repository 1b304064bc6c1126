"""Variance risk extrapolation (Krueger et al. 2021), as DomainBed defines it."""

from typing import TYPE_CHECKING

from moonshape.algorithms.algorithm import Batch, Hyperparameter
from moonshape.algorithms.builtin.annealed import ANNEAL_STEPS, Annealed

if TYPE_CHECKING:
    from torch import Tensor


class VREx(Annealed):
    name = "vrex"
    hyperparameters = {"penalty": Hyperparameter(10.0, search=(10, -1, 5)), "anneal_steps": ANNEAL_STEPS}

    def loss(self, batch: Batch, state: dict[str, "Tensor"]) -> "Tensor":
        risks = self.risks(batch)
        return risks.mean() + state["penalty"] * risks.var(correction=0)
