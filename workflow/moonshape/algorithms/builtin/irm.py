"""Invariant risk minimisation (Arjovsky et al. 2019), as DomainBed defines it."""

from typing import TYPE_CHECKING

from moonshape.algorithms.algorithm import Batch, Hyperparameter
from moonshape.algorithms.builtin.annealed import ANNEAL_STEPS, Annealed

if TYPE_CHECKING:
    from torch import Tensor


class IRM(Annealed):
    name = "irm"
    hyperparameters = {"penalty": Hyperparameter(100.0, search=(10, -1, 5)), "anneal_steps": ANNEAL_STEPS}

    def loss(self, batch: Batch, state: dict[str, "Tensor"]) -> "Tensor":
        logits = batch.logits
        # Each row's derivative of the loss with respect to a scale on the logits, at scale 1.
        slopes = (logits.softmax(1) * logits).sum(1) - logits.gather(1, batch.target[:, None])[:, 0]
        slopes = self.by_environment(slopes)
        invariance = slopes[:, ::2].mean(1) * slopes[:, 1::2].mean(1)
        return self.risks(batch).mean() + state["penalty"] * invariance.mean()
