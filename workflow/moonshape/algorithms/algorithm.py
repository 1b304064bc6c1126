"""What an algorithm is. `Algorithm` itself is plain ERM; a subclass overrides what differs."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


class Need(Enum):
    """What an algorithm reads beside the labels. Only that counts in its runs' keys."""

    ATTRIBUTES = auto()
    ENVIRONMENTS = auto()  # the subpopulations
    FEATURES = auto()  # in each batch, what the last layer read
    EARLIER_RUN = auto()  # the logits of ERM with the same settings, after `first_steps` steps
    # Only the last layer trains, on rows that the features never saw. A whole network gets ERM's features.
    FROZEN_FEATURES = auto()


@dataclass(frozen=True)
class Hyperparameter:
    """A number that a grid can vary. It is whole if its default is."""

    default: float
    search: tuple[float, float, float] | None = None  # for `draws`: a base, and its uniform exponent's range
    least: float = 0


@dataclass(frozen=True)
class Examples:
    """The rows to train on. Indices count from zero, and what the algorithm does not need is None."""

    label: np.ndarray
    n_classes: int
    attribute: Any = None
    environment: Any = None
    earlier_logits: Any = None  # rows x classes

    @property
    def cell(self) -> np.ndarray:
        """The index of each row's label-attribute cell, among the cells that have rows, by label."""
        return np.unique(self.label * (self.attribute.max() + 1) + self.attribute, return_inverse=True)[1]


class Outputs(NamedTuple):
    """A model's outputs. A class's logit is the log of the summed exponentials of its outputs."""

    target: np.ndarray  # each row's right output
    of_class: np.ndarray  # each output's class
    offset: np.ndarray  # added to each output in training, and only there


class Batch(NamedTuple):
    """One step of one run. In balanced batches, the environments' rows follow each other in equal parts."""

    logits: "Tensor"  # rows x outputs
    target: "Tensor"
    row: "Tensor"  # indices into the `Examples`
    attribute: "Tensor | None" = None
    environment: "Tensor | None" = None
    features: "Tensor | None" = None

    def losses(self) -> "Tensor":
        """Each row's cross-entropy."""
        return -self.logits.log_softmax(1).gather(1, self.target[:, None])[:, 0]


class Algorithm:
    """One run's training rule. Each of its hyperparameters' values is in `settings`."""

    name = ""
    needs: set[Need] = set()
    hyperparameters: dict[str, Hyperparameter] = {}
    balanced = False  # each batch has `batch_size` rows of every environment
    copies = 1  # heads that train from different draws, and are averaged

    def __init__(self, examples: Examples, settings: dict[str, Any]) -> None:
        self.examples = examples
        self.settings = settings

    def weights(self, random: np.random.Generator) -> np.ndarray | None:
        """How often each row is drawn, up to a factor. None: once in each epoch."""
        return None

    def outputs(self) -> Outputs:
        """By default there is one for each class."""
        classes = self.examples.n_classes
        return Outputs(self.examples.label, np.arange(classes), np.zeros(classes))

    def state(self) -> dict[str, Any]:
        """The start of the tensors that `loss` is given, and may change in place. Checkpoints hold them."""
        return {}

    def schedule(self, step: int) -> dict[str, float]:
        """Numbers to put in the state before this step."""
        return {}

    def restarts(self, step: int) -> bool:
        """Whether the optimiser forgets its past before this step."""
        return False

    def loss(self, batch: Batch, state: dict[str, "Tensor"]) -> "Tensor":
        """One number. Heads run it for many runs at once, and a GPU replays it without Python: so it
        must not branch on a tensor's value, and must take what varies between steps from `state`.
        """
        return batch.losses().mean()


def share(group: np.ndarray) -> np.ndarray:
    """From each row's group index, the share of all rows that are in that row's group."""
    return np.bincount(group)[group] / len(group)
