"""The paper's Appendix E: what two labels Y and a two-valued attribute Z imply for the accuracy gap.

Test sets are balanced, so every rate here weights the four cells to the training P(Y, Z).
Arrays of cell accuracies are ... x Y x Z, where Z = 1 is the commoner attribute in training.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from moonshape.analysis.measures import labelled_rows
from moonshape.formats.predictions import Zoo


@dataclass(frozen=True)
class TwoByTwo:
    joint: np.ndarray  # the training P(Y, Z)
    attributes: list[str]  # Z = 0, Z = 1
    rows: list[list[np.ndarray]]  # each cell's test rows

    @classmethod
    def of(cls, zoo: Zoo) -> Self | None:
        """None unless two labels and two attributes occur in training, and each cell has test rows."""
        if zoo.attribute is None or zoo.train_attribute is None or zoo.train_label is None:
            return None
        attributes, column = np.unique(zoo.train_attribute, return_inverse=True)
        if len(zoo.classes) != 2 or len(attributes) != 2:
            return None
        joint = np.zeros((2, 2))
        np.add.at(joint, (zoo.train_label, column), zoo.train_share)
        order = np.argsort(joint.sum(axis=0), kind="stable")
        names, cells = attributes[order].tolist(), labelled_rows(zoo, zoo.label, zoo.attribute)
        tested = all((label, name) in cells for label in (0, 1) for name in names)
        if not (tested and joint.sum(axis=0).all() and joint.sum(axis=1).all()):
            return None
        return cls(joint[:, order], names, [[cells[label, name] for name in names] for label in (0, 1)])

    @property
    def correlation(self) -> float:
        """|pi_1 - pi_0|, where pi_y = P(Z = 1 | Y = y)."""
        pi = self.joint[:, 1] / self.joint.sum(axis=1)
        return float(abs(pi[1] - pi[0]))

    def cell_accuracy(self, predicted: np.ndarray) -> np.ndarray:
        """From predicted class indices, models x rows."""
        cells = [[(predicted[:, rows] == y).mean(axis=1) for rows in self.rows[y]] for y in (0, 1)]
        return np.moveaxis(np.array(cells), -1, 0)

    def recalls(self, cells: np.ndarray) -> np.ndarray:
        """... x (TNR, TPR)."""
        return (cells * self.joint).sum(axis=-1) / self.joint.sum(axis=1)

    def accuracies(self, cells: np.ndarray) -> np.ndarray:
        """... x (accuracy where Z = 0, where Z = 1)."""
        return (cells * self.joint).sum(axis=-2) / self.joint.sum(axis=0)

    def assumed_accuracies(self, cells: np.ndarray) -> np.ndarray:
        """The same if X were independent of Z given Y: both cells of a label would have its recall."""
        return self.accuracies(self.recalls(cells)[..., None])

    def measured_gap(self, cells: np.ndarray) -> np.ndarray:
        return np.abs(np.diff(self.accuracies(cells)))[..., 0]

    def predicted_gap(self, cells: np.ndarray) -> np.ndarray:
        """Theorem E.1: P(Y=1) P(Y=0) / (P(Z=1) P(Z=0)) x |pi_1 - pi_0| x |TPR - TNR|."""
        scale = self.joint.sum(axis=1).prod() / self.joint.sum(axis=0).prod()
        return scale * self.correlation * np.abs(np.diff(self.recalls(cells)))[..., 0]

    def threshold_sweep(self, logits: np.ndarray, steps: int = 200) -> np.ndarray:
        """Remark E.2: one model's cell accuracies as its threshold goes from always 1 to always 0."""
        margin = np.diff(logits.astype(float))[:, 0]
        thresholds = np.append(-np.inf, np.quantile(margin, np.linspace(0, 1, steps)))
        return self.cell_accuracy(margin > thresholds[:, None])
