"""Group distributionally robust optimisation (Sagawa et al. 2020), as DomainBed defines it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from moonshape.algorithms.algorithm import Batch, Hyperparameter
from moonshape.algorithms.builtin.balanced import Balanced

if TYPE_CHECKING:
    from torch import Tensor


class GroupDRO(Balanced):
    name = "groupdro"
    hyperparameters = {"penalty": Hyperparameter(0.01, search=(10, -3, -1))}  # the step size of `q`

    def state(self) -> dict[str, Any]:
        return {"penalty": self.settings["penalty"], "q": np.ones(self.environments)}

    def loss(self, batch: Batch, state: dict[str, "Tensor"]) -> "Tensor":
        risks, q = self.risks(batch), state["q"]
        q.copy_((q.log() + state["penalty"] * risks.detach()).softmax(0))
        return (q * risks).sum()
