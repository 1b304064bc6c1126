"""A study's heads: which are stored together, and training those that the store lacks."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np

from moonshape.algorithms.lesson import Lesson
from moonshape.base.errors import InputError
from moonshape.base.files import write_arrays
from moonshape.base.logs import log
from moonshape.base.step import long_lived
from moonshape.formats.linear_heads import LinearHeads
from moonshape.formats.rows import Rows
from moonshape.formats.task import Task
from moonshape.heads.projection import Projection
from moonshape.store.entry import read_if_whole
from moonshape.store.stored_features import StoredFeatures
from moonshape.store.stored_heads import StoredHeads

if TYPE_CHECKING:
    from moonshape.devices.host import Host


def head_groups(
    tasks: Iterable[Task], features: Mapping[str, StoredFeatures], rows: Rows
) -> list[StoredHeads]:
    """The tasks, by the features that they read and by algorithm. `features` has each backbone's, by name."""
    grouped = defaultdict(list)
    for task in tasks:
        grouped[task.backbones, task.run.algorithm].append(task)
    return [
        StoredHeads(tasks, [features[name] for name in names], rows) for (names, _), tasks in grouped.items()
    ]


def load_heads(group: StoredHeads) -> tuple[LinearHeads, dict]:
    """The group's `models`, and the record of their training."""
    if (arrays := read_if_whole(group.file)) is None:
        raise InputError(f"The store lacks {group.file}. Run the same command again to train those heads.")
    record = json.loads(str(arrays.pop("record")))
    return LinearHeads(**arrays), record


def complete_heads(groups: list[StoredHeads], rows: Rows, device: str) -> None:
    """Bring every group into the store. If it has them all, torch is not even imported."""
    with ExitStack() as locks:
        for group in sorted(groups, key=lambda group: group.folder):  # a fixed lock order rules out deadlock
            locks.enter_context(group.lock)
            group.claim(group.description)
        missing = [group for group in groups if read_if_whole(group.file) is None]
        log.info("%d of %d groups of heads are in the store.", len(groups) - len(missing), len(groups))
        if not missing:
            return
        with long_lived():
            from moonshape.devices.claim import claim_device

        host, started = claim_device(device), time.monotonic()
        sources = {source.folder.name: source for group in missing for source in group.sources}
        features = {key: source.values.get(rows.ids[: rows.n_train]) for key, source in sources.items()}
        wanted = [(tuple(source.folder.name for source in group.sources), group.tasks) for group in missing]
        fitted = fit_groups(wanted, features, lambda task: Lesson(task.run, rows), host)
        record = {"seconds": (time.monotonic() - started) / len(missing), "trained_with": host.record()}
        for group, heads in zip(missing, fitted, strict=True):
            write_arrays(group.file, vars(heads) | {"record": json.dumps(record)})


def fit_groups(
    groups: Sequence[tuple[tuple[str, ...], Sequence[Task]]],
    features: Mapping[str, np.ndarray],
    lesson_of: Callable[[Task], Lesson],
    host: "Host",
) -> list[LinearHeads]:
    """Train each group, given as the names of the `features` that it reads and one algorithm's tasks."""
    from moonshape.heads.fitting import Head, fit_heads, inputs_of

    lessons = {task: lesson_of(task) for _, tasks in groups for task in tasks}
    n_classes = next(iter(lessons.values())).examples.n_classes
    principal = {name: Projection.principal(x, n_classes) for name, x in features.items()}
    sets = list(dict.fromkeys(names for names, _ in groups))
    projections = [
        Projection.joined(
            [principal[n] for n in names], [features[n] for n in names], n_classes
        ).half_whitened()
        if len(names) > 1
        else principal[names[0]].half_whitened()
        for names in sets
    ]
    inputs = inputs_of(projections, (np.hstack([features[name] for name in names]) for names in sets))
    source = {task: sets.index(names) for names, tasks in groups for task in tasks}
    on_device = inputs.to(host.device)

    def fit(tasks: Mapping[Task, Task]) -> dict[Task, np.ndarray]:
        """Train the values, each on its key's inputs."""
        heads = []
        for key, task in tasks.items():
            lesson = lessons.get(task) or lesson_of(task)
            heads.append(Head(lesson, source[key], tuple(lesson.stops(task))))
        return dict(zip(tasks, fit_heads(heads, on_device), strict=True))

    earlier = {task: first for task, lesson in lessons.items() if (first := lesson.earlier_task(task))}
    for task, weights in fit(earlier).items():
        lessons[task].earlier_logits = inputs[source[task]].numpy() @ weights[0].T
    fitted = fit({task: task for task in lessons})

    results = []
    for names, tasks in groups:
        projection, weights = projections[sets.index(names)], np.concatenate([fitted[task] for task in tasks])
        weight, bias = (
            weights[:, :, 1 : 1 + projection.axes.shape[1]],
            weights[:, :, 0] * projection.intercept,
        )
        of_class = lessons[tasks[0]].of_class
        results.append(LinearHeads(projection.mean, projection.axes, weight, bias, of_class))
    return results
