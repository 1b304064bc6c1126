"""What stored weights allow without training a network: scoring new rows, and a new last layer."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from moonshape.algorithms.lesson import Lesson
from moonshape.devices.host import Host
from moonshape.formats.subset import Selection
from moonshape.heads.quick_zoo import fit_groups
from moonshape.store.stored_run import StoredRun
from moonshape.train.goal import Goal
from moonshape.train.network import Backbone, last_layers
from moonshape.train.scorer import Classifier, Scorer

# A last layer trains as a head does, until it has converged, and with the strong penalty that few rows need.
REFIT: dict[str, Any] = {"head_lr": 2.0, "weight_decay": 1e-3, "batch_size": 0}
REFIT_STEPS = 1024


def score_kept(run: StoredRun, step: int, goal: Goal, host: Host) -> bool:
    """Add the logits that a model with weights lacks. False if no model has weights."""
    for model in run.models(step):
        if weights := model.weights():
            if len(new := model.scores.lacking(goal.ids)):
                classifier = Classifier(run.lesson, None, host)
                classifier.load(weights)
                model.scores.add(goal.ids[new], classifier.logits(goal.at(new)))
                run.note(f"scored {len(new):,} new rows with the weights of step {step}")
            return True
    return False


def refit(run: StoredRun, step: int, goal: Goal, host: Host) -> None:
    """Store the earlier run's network of this step, with a last layer from this run's algorithm."""
    started, lesson, earlier = time.monotonic(), run.lesson, run.earlier()
    assert earlier
    weights = next(filter(None, (model.weights() for model in earlier.models(step))), None)
    if weights is None:  # it diverged
        run.commit_diverged(step, host.record())
        return
    start = Classifier(earlier.lesson, None, host)
    start.load(weights)
    reader = Scorer(Backbone(start.network), lesson.run.image_size, lesson.run.augment, host)
    features = {"": reader.outputs([Selection(run.subset, lesson.chosen)])}
    head = replace(
        run.task, run=replace(lesson.run, frozen=True, **REFIT), durations=(REFIT_STEPS,), in_steps=True
    )
    (heads,) = fit_groups(
        [(("",), [head])], features, lambda task: Lesson(task.run, run.subset, lesson.chosen), host
    )

    classifier = Classifier(lesson, None, host)
    layers, (weight, bias) = last_layers(classifier.network), heads.layer(0)
    names = {name for name, module in classifier.network.named_modules() if module in layers}
    kept = {
        name: torch.from_numpy(array)
        for name, array in weights.items()
        if name.rpartition(".")[0] not in names
    }
    classifier.network.load_state_dict(kept, strict=False)
    for layer, part in zip(layers, np.hsplit(weight, len(layers)), strict=True):  # the network averages them
        new = {"weight": torch.from_numpy(part * len(layers)), "bias": torch.from_numpy(bias)}
        layer.load_state_dict({name: new[name].view_as(old) for name, old in layer.state_dict().items()})
    goal.store(run, step, classifier, host.record(), time.monotonic() - started)
    run.note(f"stored a new last layer for step {step}, from {len(lesson.chosen):,} rows")
