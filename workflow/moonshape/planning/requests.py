"""What jobs ask for. Memory decides how many run at once; one that outruns a cluster's time limit resumes."""

from contextlib import nullcontext, suppress
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any

from moonshape.base.errors import InputError
from moonshape.base.files import DamagedFile, read_json
from moonshape.base.folders import walk
from moonshape.base.install import RESULTS
from moonshape.config.studies import ImageStudy, TrainedStudy
from moonshape.formats.rows import MAX_ROWS
from moonshape.formats.task import Task
from moonshape.planning.budget import weight_megabytes

# About half of what the paper's slowest architecture reaches, in pixels a second.
PIXEL_RATE = {"gpu": 400 * 224**2, "cpu": 3 * 224**2}
START_MINUTES = 10
MAX_MINUTES = 24 * 60  # many partitions refuse more

PROCESS_MB = {"gpu": 4000, "cpu": 1200}
WEIGHT_COPIES = 8  # the file, the network, gradients, the optimiser's two, a checkpoint and its archive
GPU_MEMBER_MB = 1500  # on the host: a checkpoint's copy, and streamed batches
CPU_MB_PER_PIXEL = 0.003  # activations of one batch, for a network of TYPICAL_WEIGHTS_MB or less
TYPICAL_WEIGHTS_MB = 180
FEATURE_MB = 0.025  # for each row and backbone: its features, and their copies while heads train
FOUND_AT_ONCE, COMPONENTS_MB = 100_000, 0.003  # rows whose features `find` holds; a row's components
ENVIRONMENTS = 3  # a guess, for balanced batches
UNKNOWN_ROWS = 10_000


def rows_of(name: str, study: TrainedStudy) -> tuple[int, int]:
    """The numbers of training rows and of others: as last drawn, or else a guess from the source."""
    with suppress(FileNotFoundError, DamagedFile):
        counts = read_json(RESULTS / name / "subset.json")["counts"]
        train = sum(cell["count"] for cell in counts if cell["split"] == "train")
        return train, sum(cell["count"] for cell in counts) - train
    source = study.images if isinstance(study, ImageStudy) else study.table
    total = count_rows(source) if source else UNKNOWN_ROWS
    train = _total(study.train) or round(total * (1 - study.test_fraction))
    return train, _total(study.test) or round(train * study.test_fraction / (1 - study.test_fraction))


def count_rows(source: Path) -> int:
    """Roughly: a folder's files, or a table's lines. Past the limit, the job that reads them says so."""
    with suppress(InputError), nullcontext(walk(source)) if source.is_dir() else source.open("rb") as rows:
        return sum(1 for _ in islice(rows, MAX_ROWS))
    return MAX_ROWS


def shown_pixels(task: Task, train_rows: int) -> int:
    """How many a whole network sees in training."""
    return max(task.durations) * (_batch_rows(task) if task.in_steps else train_rows) * task.run.image_size**2


def minutes(pixels: float, gpu: bool, attempt: int) -> int:
    """For a job that shows a network so many pixels."""
    needed = START_MINUTES + pixels / PIXEL_RATE["gpu" if gpu else "cpu"] / 60
    return min(MAX_MINUTES, ceil(needed * 2 ** (attempt - 1)))


def training_megabytes(tasks: list[Task], gpu: bool, attempt: int) -> int:
    """For a job that trains or scores these whole networks."""
    weights = weight_megabytes(tasks[0].run.architecture, tasks[0].weights)
    pixels = max(_batch_rows(task) * task.run.image_size**2 for task in tasks)
    activations = CPU_MB_PER_PIXEL * pixels * max(1, weights / TYPICAL_WEIGHTS_MB)
    own = GPU_MEMBER_MB * min(len(tasks), 16) if gpu else activations + WEIGHT_COPIES * weights
    return ceil((PROCESS_MB["gpu" if gpu else "cpu"] + own) * attempt)


def feature_megabytes(rows: int, backbones: int, gpu: bool, attempt: int) -> int:
    """For a job that holds these rows' features."""
    return ceil((PROCESS_MB["gpu" if gpu else "cpu"] + 800 + FEATURE_MB * rows * backbones) * attempt)


def _batch_rows(task: Task) -> int:
    return task.run.batch_size * (ENVIRONMENTS if task.run.balanced_batches else 1)


def _total(counts: Any) -> int:
    return sum(map(_total, counts.values())) if isinstance(counts, dict) else counts or 0
