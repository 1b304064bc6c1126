"""`agreement.npz`: how often two models predict the same label."""

from pathlib import Path

import numpy as np

from moonshape.analysis.measures import subpopulation_rows
from moonshape.base.files import read_arrays, write_arrays
from moonshape.formats.predictions import Zoo

BLOCK_ENTRIES = 2**25  # of one block's indicator matrix, at most
# A subpopulation with one of these names is stored under a prefix: the archive or numpy has taken them.
TAKEN, PREFIX = {"model", "format_version", "file", "allow_pickle"}, "subpopulation:"


def agreement(predicted: np.ndarray) -> np.ndarray:
    """From predicted class indices (models x rows), each pair's share of equal ones (models x models)."""
    models, rows = predicted.shape
    classes = int(predicted.max(initial=0)) + 1
    step = max(1, BLOCK_ENTRIES // max(models * min(classes, models), classes))
    equal = np.zeros((models, models), np.float32)  # whole numbers, exact up to 16 million rows
    for start in range(0, rows, step):
        votes = _indicators(predicted[:, start : start + step], classes)
        equal += votes @ votes.T
    equal /= rows or np.nan
    return equal


def agreement_matrices(zoo: Zoo) -> dict[str, np.ndarray]:
    """A matrix for each subpopulation, on the rows that its accuracy is measured on."""
    return {name: agreement(zoo.predicted[:, rows]) for name, rows in subpopulation_rows(zoo).items()}


def cross_run_pairs(run: np.ndarray) -> np.ndarray:
    """A models x models mask of each pair from different runs, once."""
    index = np.unique(np.asarray(run, str), return_inverse=True)[1]
    return np.triu(index[:, None] != index)


def write_agreement(path: str | Path, zoo: Zoo) -> None:
    matrices = {
        PREFIX + name if name in TAKEN or name.startswith(PREFIX) else name: matrix
        for name, matrix in agreement_matrices(zoo).items()
    }
    write_arrays(path, {"model": zoo.model, **matrices})


def read_agreement(path: str | Path) -> dict[str, np.ndarray]:
    return {key.removeprefix(PREFIX): matrix for key, matrix in read_arrays(path).items() if key != "model"}


def _indicators(predicted: np.ndarray, classes: int) -> np.ndarray:
    """One-hot predictions. A row gets columns only for the classes that some model predicts there."""
    slot = predicted + classes * np.arange(predicted.shape[1], dtype=np.int32)
    used = np.zeros(classes * predicted.shape[1], bool)
    used[slot] = True
    votes = np.zeros((len(predicted), used.sum()), np.float32)
    np.put_along_axis(votes, (used.cumsum(dtype=np.int32) - 1)[slot], 1, axis=1)
    return votes
