"""Which fine-tuned runs keep their weights."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from moonshape.algorithms.algorithm import Need
from moonshape.algorithms.algorithm_registry import algorithm_named
from moonshape.base.errors import InputError
from moonshape.base.files import read_json
from moonshape.base.install import RESULTS
from moonshape.planning.orders import Orders, network_name

# For networks that have no file of weights, or none yet.
KNOWN_MEGABYTES = {
    "test_": 2,
    "mobilenetv3_small": 10,
    "mobilenetv3_large": 22,
    "resnet50": 102,
    "resnetv2_101": 178,
}
UNKNOWN_MEGABYTES = 47  # a ResNet-18


def weight_megabytes(architecture: str, weights: str | None, study: str | None = None) -> float:
    """A network's size: as the study's `check` job found it, or that of its file, or a guess."""
    with suppress(OSError, InputError):
        if study:
            return (
                read_json(RESULTS / study / "networks" / f"{network_name(architecture, weights)}.json")[
                    "bytes"
                ]
                / 1e6
            )
    if weights and Path(weights).is_file():
        return Path(weights).stat().st_size / 1e6
    return next(
        (size for start, size in KNOWN_MEGABYTES.items() if architecture.startswith(start)), UNKNOWN_MEGABYTES
    )


def keeping_jobs(orders: Orders, name: str) -> frozenset[str]:
    """The train jobs that keep their weights: those of the smallest networks, until `keep_gb` is full."""
    networks = sorted(orders.plans[name].networks, key=str)
    return _keeping(orders, name, tuple((network, weight_megabytes(*network, name)) for network in networks))


@cache
def _keeping(
    orders: Orders, name: str, sizes: tuple[tuple[tuple[str, str | None], float], ...]
) -> frozenset[str]:
    jobs, size_of = orders.plans[name].jobs, dict(sizes)
    algorithms = {task.run.algorithm for tasks in jobs.values() for task in tasks}
    needs_erm = any(Need.FROZEN_FEATURES in algorithm_named(each).needs for each in algorithms)
    kept = {
        job for job, tasks in jobs.items() if needs_erm and any(task.run.algorithm == "erm" for task in tasks)
    }
    size = {job: size_of[task.run.architecture, task.weights] for job, (task, *_) in jobs.items()}
    room = 1000 * orders.study(name).keep_gb
    for job in sorted(jobs, key=lambda job: (job not in kept, size[job])):
        room -= size[job] * sum(len(task.durations) for task in jobs[job])
        if room >= 0:
            kept.add(job)
    return frozenset(kept)
