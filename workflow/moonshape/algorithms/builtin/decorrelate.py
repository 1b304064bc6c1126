"""Take the shortcut away, and nothing else: labels and attributes keep their shares, but are independent."""

import numpy as np

from moonshape.algorithms.algorithm import Algorithm, Need, share


class Decorrelate(Algorithm):
    name = "decorrelate"
    needs = {Need.ATTRIBUTES}

    def weights(self, random: np.random.Generator) -> np.ndarray:
        """P(y) P(a) / P(y, a)."""
        return share(self.examples.label) * share(self.examples.attribute) / share(self.examples.cell)
