"""Predict the label-attribute cell, divide by each cell's training share, and sum over the attributes.

The model's probability of a cell is softmax(output + log share), so the outputs themselves are already
divided by the shares. That is the logit-adjusted loss of Menon et al. 2021, on cells. No attribute is
needed at test time.
"""

import numpy as np

from moonshape.algorithms.algorithm import Algorithm, Need, Outputs


class Cells(Algorithm):
    name = "cells"
    needs = {Need.ATTRIBUTES}

    def outputs(self) -> Outputs:
        cell = self.examples.cell
        _, first, counts = np.unique(cell, return_index=True, return_counts=True)
        return Outputs(cell, self.examples.label[first], np.log(counts / len(cell)))
