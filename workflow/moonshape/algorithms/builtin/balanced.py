"""ERM on batches that hold each subpopulation equally: IRM, VREx and GroupDRO without their losses."""

from functools import cached_property
from typing import TYPE_CHECKING

from moonshape.algorithms.algorithm import Algorithm, Batch, Need

if TYPE_CHECKING:
    from torch import Tensor


class Balanced(Algorithm):
    name = "balanced"
    needs = {Need.ENVIRONMENTS}
    balanced = True

    @cached_property
    def environments(self) -> int:
        return int(self.examples.environment.max()) + 1

    def by_environment(self, values: "Tensor") -> "Tensor":
        """A value for each row of a batch, as environments x rows."""
        return values.view(self.environments, -1)

    def risks(self, batch: Batch) -> "Tensor":
        """Each environment's mean cross-entropy."""
        return self.by_environment(batch.losses()).mean(1)
