"""From a study's grid to its runs, and from those to jobs."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, product
from pathlib import Path
from typing import Any

from moonshape.base.errors import InputError, suggestion
from moonshape.config.studies import ImageStudy
from moonshape.formats.task import Run, Task, seeded

HUB_WEIGHTS = "resources/weights/{architecture}.safetensors"
WEIGHT_DECAY = {"sgd": 1e-4, "adam": 0.0}

# DomainBed's hyperparameters: the default, then a base and the range of its uniform exponent.
SEARCH_SPACE = {"lr": (5e-5, 10, -5, -3.5), "weight_decay": (0.0, 10, -6, -2), "batch_size": (32, 2, 3, 5.5)}
ANNEAL_STEPS = (500, 10, 0, 4)
PENALTIES = {
    "erm": {},
    "irm": {"penalty": (100.0, 10, -1, 5), "anneal_steps": ANNEAL_STEPS},
    "vrex": {"penalty": (10.0, 10, -1, 5), "anneal_steps": ANNEAL_STEPS},
    "groupdro": {"penalty": (0.01, 10, -3, -1)},
}


@dataclass(frozen=True)
class Plan:
    tasks: dict[str, Task]  # by run name
    settings: dict[str, dict[str, Any]]  # each run's grid keys
    jobs: dict[str, list[Task]]
    job_of: dict[str, str]

    def task_for(self, model: str) -> Task:
        """The task that trains this model alone."""
        models = {
            task.model_name(only): (task, only) for task in self.tasks.values() for only in task.durations
        }
        if model not in models:
            raise InputError(f"The study has no model '{model}'. {suggestion(model, models)}")
        task, only = models[model]
        return replace(task, durations=(only,))


def plan(study: ImageStudy) -> Plan:
    points = [(task, point) for point in _points(study) for task in _tasks(study, point)]
    jobs = dict(_jobs([task for task, _ in points], study.runs_per_job))
    return Plan(
        tasks={task.name: task for task, _ in points},
        settings={
            task.name: point | {"backbone_lr": task.run.backbone_lr, "head_lr": task.run.head_lr}
            for task, point in points
        },
        jobs=jobs,
        job_of={task.name: job for job, tasks in jobs.items() for task in tasks},
    )


def _points(study: ImageStudy) -> Iterator[dict[str, Any]]:
    grid = study.grid
    keys = ("architecture", "pretrained", "algorithm", "seed")
    for values in product(*(getattr(grid, key) for key in keys)):
        point = dict(zip(keys, values, strict=True))
        if grid.draws:
            yield from (point | _sample(point["algorithm"], draw) for draw in range(grid.draws))
        else:
            yield from (
                point | {"lr": lr, "batch_size": size} for size, lr in product(grid.batch_size, grid.lr)
            )


def _sample(algorithm: str, draw: int) -> dict[str, Any]:
    """Draw 0 is the defaults. A draw is the same for every seed and architecture, so they compare."""
    sampled: dict[str, Any] = {"draw": draw}
    for key, (default, base, low, high) in (SEARCH_SPACE | PENALTIES[algorithm]).items():
        value = base ** seeded(algorithm, draw, key).uniform(low, high) if draw else default
        # Four digits, so that a run's key does not hang on a platform's last bit.
        sampled[key] = int(value) if isinstance(default, int) else float(f"{value:.4g}")
    return sampled


def _tasks(study: ImageStudy, point: dict[str, Any]) -> list[Task]:
    architecture, pretrained, algorithm = point["architecture"], point["pretrained"], point["algorithm"]
    scale = study.lr_scale
    local = study.weights.get(architecture) if pretrained else None
    run = Run(
        architecture=architecture,
        image_size=study.image_size,
        batch_size=point["batch_size"],
        backbone_lr=float(f"{point['lr'] * (scale.backbone if pretrained else 1):.12g}"),
        head_lr=float(f"{point['lr'] * (scale.head if pretrained else 1):.12g}"),
        pretrained=pretrained,
        weights_digest=_digest(local) if local else None,
        augment=study.augment,
        algorithm=algorithm,
        optimizer=study.optimizer,
        weight_decay=point.get("weight_decay", WEIGHT_DECAY[study.optimizer]),
        freeze_batchnorm=study.freeze_batchnorm,
        balanced_batches=study.balanced_batches or algorithm != "erm",
        seed=point["seed"],
        force_fp32=study.precision == "fp32",
        **{key: point.get(key, default) for key, (default, *_) in PENALTIES[algorithm].items()},
    )
    weights = str(local or HUB_WEIGHTS.format(architecture=architecture)) if pretrained else None
    task = Task(_name(point), run, tuple(study.grid.durations), bool(study.grid.steps), weights)
    if not study.separate_durations:
        return [task]
    return [
        replace(task, name=f"{task.name}-only{only}", run=replace(run, only_duration=only), durations=(only,))
        for only in task.durations
    ]


def _name(point: dict[str, Any]) -> str:
    parts = [
        point["architecture"],
        "" if point["pretrained"] else "scratch",
        "" if point["algorithm"] == "erm" else point["algorithm"],
        f"draw{point['draw']}" if "draw" in point else f"lr{point['lr']}-bs{point['batch_size']}",
        f"seed{point['seed']}",
    ]
    return "-".join(filter(None, parts))


def _jobs(tasks: list[Task], runs_per_job: int) -> Iterator[tuple[str, list[Task]]]:
    """A pack holds one architecture and, as far as it can, one batch size: they share compiled code."""
    for architecture, group in groupby(tasks, lambda task: task.run.architecture):
        siblings = sorted(group, key=lambda task: task.run.batch_size)
        for start in range(0, len(siblings), runs_per_job):
            members = siblings[start : start + runs_per_job]
            names = " ".join(task.name for task in members)
            pack = f"{architecture}-pack-{hashlib.sha256(names.encode()).hexdigest()[:10]}"
            yield (names if len(members) == 1 else pack), members


@cache
def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
