"""A subset on disk: all that training knows about a study's images."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from moonshape.base.files import read_arrays

IMAGES = "images.npy"
SAMPLES = "samples.npz"
TEST_CROP = 224 / 256  # the paper's test view; images are stored larger than a network's input by this ratio


@dataclass(frozen=True)
class Subset:
    """Rows are in the order of `manifest.csv`: the training rows, then the test rows."""

    images: np.ndarray  # uint8, rows x side x side x 3, memory-mapped; each image is squeezed to a square
    aspect: np.ndarray  # float32, each image's original width / height
    label: np.ndarray  # int64 index into `classes`; -1 on unlabelled test rows
    environment: np.ndarray  # int64 index of the subpopulation; only the training rows' values are used
    classes: list[str]
    n_train: int
    digest: str  # of all the above, and of nothing else: no file name or time

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        samples = read_arrays(Path(folder) / SAMPLES)
        return cls(
            images=np.load(Path(folder) / IMAGES, mmap_mode="r"),
            aspect=samples["aspect"],
            label=samples["label"],
            environment=samples["environment"],
            classes=samples["classes"].tolist(),
            n_train=int(samples["n_train"]),
            digest=str(samples["digest"]),
        )
