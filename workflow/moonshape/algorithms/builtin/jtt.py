"""Just Train Twice (Liu et al. 2021): start again, with more weight on what a short ERM run got wrong."""

import numpy as np

from moonshape.algorithms.algorithm import Algorithm, Hyperparameter, Need


class JTT(Algorithm):
    name = "jtt"
    needs = {Need.EARLIER_RUN}
    hyperparameters = {"first_steps": Hyperparameter(100, least=1), "upweight": Hyperparameter(20.0, least=1)}

    def weights(self, random: np.random.Generator) -> np.ndarray:
        wrong = self.examples.earlier_logits.argmax(axis=1) != self.examples.label
        return np.where(wrong, self.settings["upweight"], 1.0)
