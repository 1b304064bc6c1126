"""What a training job asks of a cluster. A job that outruns its time resumes, so guesses are safe."""

from math import ceil

import numpy as np

from moonshape.formats.task import Task

# About half of what the paper's slowest architecture reaches, in pixels a second.
PIXEL_RATE = {"gpu": 400 * 224**2, "cpu": 3 * 224**2}
START_MINUTES = 10
MAX_MINUTES = 24 * 60  # many partitions refuse more
PROCESS_MB = 4000
GPU_MEMBER_MB = 1500  # on the host: a checkpoint's copy, and streamed batches
CPU_MB_PER_PIXEL = 0.003  # activations of one batch
ENVIRONMENTS = 3  # a guess, for balanced batches


def minutes(tasks: list[Task], images: str, gpu: bool, attempt: int) -> int:
    rows = len(np.load(images, mmap_mode="r"))
    pixels = sum(
        max(task.durations) * (_batch_rows(task) if task.in_steps else rows) * task.run.image_size**2
        for task in tasks
    )
    needed = START_MINUTES + pixels / PIXEL_RATE["gpu" if gpu else "cpu"] / 60
    return min(MAX_MINUTES, ceil(needed * 2 ** (attempt - 1)))


def megabytes(tasks: list[Task], gpu: bool, attempt: int) -> int:
    batch_pixels = max(_batch_rows(task) * task.run.image_size**2 for task in tasks)
    return ceil(
        (PROCESS_MB + (GPU_MEMBER_MB * len(tasks) if gpu else CPU_MB_PER_PIXEL * batch_pixels)) * attempt
    )


def _batch_rows(task: Task) -> int:
    return task.run.batch_size * (ENVIRONMENTS if task.run.balanced_batches else 1)
