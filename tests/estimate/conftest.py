import numpy as np
import pytest

from moonshape.estimate.evidence import Evidence
from moonshape.formats.predictions import Zoo


def shortcut_zoo(labelled=(900, 100), target=(500, 500), classes=2, models=24, seed=0):
    """Models that mix a faint true signal with a clear shortcut, which misleads outside subpopulation 0.

    `labelled` and `target` count each subpopulation's rows. Returns the zoo, with every label still in it,
    and the mask of its target rows.
    """
    rng = np.random.default_rng(seed)
    group = np.concatenate([np.repeat(np.arange(len(counts)), counts) for counts in (labelled, target)])
    label = rng.integers(classes, size=len(group))
    shortcut = np.where(group > 0, (label + rng.integers(1, classes, len(group))) % classes, label)
    signal = 2.5 * np.eye(classes)[label] + rng.normal(size=(len(group), classes))
    lure = 2.5 * np.eye(classes)[shortcut] + 0.4 * rng.normal(size=signal.shape)
    reliance = np.linspace(0.8, 0.1, models)[:, None, None]
    noise = rng.uniform(0.2, 1, (models, 1, 1)) * rng.normal(size=(models, *signal.shape))
    names = np.array(["majority", "minority"] if len(labelled) == 2 else ["majority", "b", "c"])
    model = np.array([f"model{index}" for index in range(models)], str)
    zoo = Zoo(
        logits=((1 - reliance) * signal + reliance * lure + noise).astype(np.float32),
        label=label,
        subpopulation=names[group],
        attribute=shortcut.astype(str),
        model=model,
        run=model,
        classes=np.arange(classes).astype(str),
        train_share=np.divide(labelled, sum(labelled)),
        train_subpopulation=names,
    )
    return zoo, np.arange(len(group)) >= sum(labelled)


@pytest.fixture(scope="session")
def make_zoo():
    return shortcut_zoo


@pytest.fixture(scope="session")
def make_case():
    """The evidence of such a zoo, and each model's true accuracy on its target."""

    def make(*arguments, **options):
        zoo, target = shortcut_zoo(*arguments, **options)
        truth = (zoo.predicted == zoo.label)[:, target].mean(axis=1)
        return Evidence.split(zoo, np.flatnonzero(~target), np.flatnonzero(target)), truth

    return make
