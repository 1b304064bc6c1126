"""DomainBed's schedule for a penalty, which IRM and VREx share."""

from typing import Any

from moonshape.algorithms.algorithm import Hyperparameter
from moonshape.algorithms.builtin.balanced import Balanced

ANNEAL_STEPS = Hyperparameter(500, search=(10, 0, 4))


class Annealed(Balanced):
    """The penalty's weight is 1 until `anneal_steps`. The gradients' scale jumps there, which upsets Adam."""

    def state(self) -> dict[str, Any]:
        return {"penalty": 1.0}

    def schedule(self, step: int) -> dict[str, float]:
        return {"penalty": self.settings["penalty"] if step >= self.settings["anneal_steps"] else 1.0}

    def restarts(self, step: int) -> bool:
        return bool(step == self.settings["anneal_steps"])
