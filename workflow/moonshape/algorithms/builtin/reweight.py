"""Take away the shortcut and the rarity: within each label, every attribute weighs the same."""

import numpy as np

from moonshape.algorithms.algorithm import Algorithm, Need, share

RARE = 0.5  # a label is rare with less than this part of an equal share


class Reweight(Algorithm):
    name = "reweight"
    needs = {Need.ATTRIBUTES}

    def weights(self, random: np.random.Generator) -> np.ndarray:
        """P(y) / P(y, a), shared among the attributes that a label has. Rare labels are evened out too."""
        label, cell = self.examples.label, self.examples.cell
        attributes = np.bincount(label[np.unique(cell, return_index=True)[1]])[label]
        is_even = share(label).min() >= RARE / self.examples.n_classes
        return (share(label) if is_even else 1) / share(cell) / attributes
