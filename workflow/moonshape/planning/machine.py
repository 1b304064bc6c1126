"""What this machine has for jobs, within any container's limits."""

import os
import shutil
from contextlib import suppress
from functools import cache
from math import ceil
from pathlib import Path

import psutil

MEMORY_SHARE = 0.75  # the rest is for the system, and the user's other programs
CGROUP = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The cores that this process may run on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [ceil(int(quota) / int(period)) for quota, period in _limits("cpu.max")]
    return max(1, min([cores, *quotas]))


def usable_megabytes() -> int:
    """What all running jobs together may declare."""
    limits = [int(limit) for (limit,) in _limits("memory.max")]
    return int(MEMORY_SHARE * min([psutil.virtual_memory().total, *limits]) / 1e6)


@cache
def has_gpu() -> bool:
    """Whether NVIDIA's driver is installed, and its cards are not hidden."""
    return os.environ.get("CUDA_VISIBLE_DEVICES") != "" and shutil.which("nvidia-smi") is not None


def _limits(name: str) -> list[list[str]]:
    """The fields of a control-group file, for this process's group and each above it that sets a limit."""
    groups = [Path("/")]
    with suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().splitlines()[-1].split(":", 2)[2])
        groups = [own, *own.parents]
    files = [CGROUP / group.relative_to("/") / name for group in groups]
    return [fields for file in files if file.is_file() and (fields := file.read_text().split())[0] != "max"]
