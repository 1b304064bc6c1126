"""A study's trained models, as the store holds them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from moonshape.formats.splits import TEST
from moonshape.formats.subset import Selection
from moonshape.formats.task import Task
from moonshape.formats.zoo_plan import Plan
from moonshape.heads.quick_zoo import head_groups, load_heads
from moonshape.store.entry import Entry
from moonshape.store.stored_features import StoredFeatures
from moonshape.store.stored_heads import StoredHeads
from moonshape.store.stored_run import StoredRun


@dataclass(frozen=True)
class Scored:
    """One model on the rows of `StoredZoo.selections`."""

    task: Task
    duration: int
    logits: np.ndarray  # rows x trained classes; not finite if it diverged
    key: str  # of its entry in the store
    record: dict[str, Any]  # `seconds` and `trained_with`


class StoredZoo:
    """`subset` has the study's rows with their groups, and `target` its unlabelled ones."""

    def __init__(self, plan: Plan, subset: Any, target: Any = None) -> None:
        self.plan, self.subset = plan, subset
        self.selections = [Selection.scored(part) for part in (subset, target) if part]
        self.has_attributes = bool((self.subset.attribute[: self.subset.n_train] != "").all())
        # Weights may still be missing when a partial zoo is asked for.
        self.runs = [
            StoredRun(task, self.subset)
            for task in plan.tasks.values()
            if not task.run.frozen and _exists(task.weights)
        ]
        self.features = {
            name: StoredFeatures(each, self.subset)
            for name, each in plan.backbones.items()
            if _exists(each.weights)
        }
        ids = self.selections[0].ids
        self.skips_validation = not target and any(
            run.lacks_only_validation(step, ids) and not run.scored(step, ids)
            for run in self.runs
            for step in run.stops
        )
        if self.skips_validation:
            self.selections = [Selection(self.subset, np.flatnonzero(self.subset.split == TEST))]
        self.ids = np.concatenate([selection.ids for selection in self.selections])

    @cached_property
    def heads(self) -> list[StoredHeads]:
        tasks = [
            task
            for task in (self.plan.witnesses or self.plan).heads(self.has_attributes)
            if self.features.keys() >= set(task.backbones)
        ]
        return head_groups(tasks, self.features, self.subset)

    def entries(self) -> list[Entry]:
        """All that the study uses of the store."""
        earlier = filter(None, (run.earlier() for run in self.runs))
        return [*self.runs, *earlier, *self.features.values(), *self.heads]

    def count(self) -> int:
        """How many models the zoo has once it is finished."""
        tasks = [
            *(task for job in self.plan.jobs.values() for task in job),
            *self.plan.heads(self.has_attributes),
        ]
        return sum(len(task.durations) for task in tasks)

    def scored(self, finished_only: bool = False) -> Iterator[Scored]:
        """Each model's logits, and each witness's. With `finished_only`, only those that the store has."""
        for run in self.runs:
            for duration, step in zip(run.task.durations, run.stops, strict=True):
                if not finished_only or run.scored(step, self.ids):
                    logits = run.logits(step, self.ids)
                    yield Scored(run.task, duration, logits, run.folder.name, run.used[step].record or {})
        features: dict[StoredFeatures, np.ndarray] = {}
        for group in self.heads:
            if finished_only and not (group.file.exists() and all(map(self._is_embedded, group.sources))):
                continue
            features |= {each: each.values.get(self.ids) for each in group.sources if each not in features}
            heads, record = load_heads(group)
            each_logits = heads.logits(np.hstack([features[source] for source in group.sources]))
            for model, logits in zip(group.models, each_logits, strict=True):
                yield Scored(*model, logits, group.folder.name, record)

    def files(self) -> list[Path]:
        """What `scored` has rested on."""
        features = [file for each in self.features.values() for file in sorted(each.values.used)]
        return [
            *(file for run in self.runs for file in run.files()),
            *features,
            *(g.file for g in self.heads),
        ]

    def _is_embedded(self, features: StoredFeatures) -> bool:
        return not len(features.values.lacking(self.ids))


def _exists(weights: str | None) -> bool:
    return weights is None or Path(weights).exists()
