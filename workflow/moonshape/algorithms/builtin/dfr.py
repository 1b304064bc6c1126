"""Deep feature reweighting (Kirichenko et al. 2023): a new last layer, from equally many rows a cell."""

import numpy as np

from moonshape.algorithms.algorithm import Algorithm, Need


class DFR(Algorithm):
    name = "dfr"
    needs = {Need.ATTRIBUTES, Need.FROZEN_FEATURES}
    copies = 10

    def weights(self, random: np.random.Generator) -> np.ndarray:
        """Ones on a random sample of each cell, as large as the smallest cell."""
        cell = self.examples.cell
        sizes = np.bincount(cell)
        by_cell = np.lexsort((random.random(len(cell)), cell))
        place_in_cell = np.empty(len(cell), int)
        place_in_cell[by_cell] = np.arange(len(cell)) - np.repeat(sizes.cumsum() - sizes, sizes)
        return (place_in_cell < sizes.min()).astype(float)
