"""A subset on disk: a study's rows with their decoded images."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Generic, NamedTuple, Self, TypeVar

import numpy as np

from moonshape.base.digests import signature
from moonshape.base.files import DamagedFile, read_arrays, write_arrays
from moonshape.formats.rows import Rows

R = TypeVar("R", bound=Rows)

IMAGES = "images.npy"
SAMPLES = "samples.npz"
TEST_CROP = 224 / 256  # the paper's test view; images are stored larger than a network's input by this ratio


def image_id(pixels_digest: bytes, aspect: float) -> bytes:
    """A row's identity, from all that a network sees of it: the SHA-256 of its pixels, and its shape."""
    return hashlib.sha256(pixels_digest + np.float32(aspect).tobytes()).hexdigest()[:32].encode()


def open_images(folder: str | Path) -> np.ndarray:
    """A subset's pixels, memory-mapped."""
    try:
        return np.load(Path(folder, IMAGES), mmap_mode="r")
    except (ValueError, EOFError) as error:
        raise DamagedFile(Path(folder, IMAGES), error) from error


@dataclass(frozen=True, kw_only=True)
class Subset(Rows):
    images: np.ndarray  # uint8, rows x side x side x 3, memory-mapped; each image is squeezed to a square
    aspect: np.ndarray  # float32, each image's original width / height
    digest: str  # of the training and test rows together: what release 0.1 keyed its runs by
    file: BinaryIO | None = None  # of `images`
    _verified: set[str] = field(default_factory=set)  # signatures of `file`

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Open a folder from `save`, without reading its images."""
        samples = read_arrays(Path(folder) / SAMPLES)
        file, images = Path(folder, IMAGES).open("rb"), open_images(folder)  # noqa: SIM115
        digest = str(samples.pop("digest"))
        return cls(**cls.fields_from(samples), images=images, digest=digest, file=file)

    def save(self, folder: Path) -> None:
        """Write all but the images, which are decoded straight into their file."""
        write_arrays(folder / SAMPLES, self.arrays() | {"aspect": self.aspect, "digest": self.digest})

    def verify(self) -> None:
        """Raise DamagedFile unless the pixels are those that `ids` name. Call it before storing a result."""
        if self.file is None or (now := signature(os.fstat(self.file.fileno()))) in self._verified:
            return
        whole = (
            len(self.images) == len(self.ids) and os.fstat(self.file.fileno()).st_size > self.images.nbytes
        )
        found = (
            image_id(hashlib.sha256(x).digest(), a) for x, a in zip(self.images, self.aspect, strict=True)
        )
        if not whole or list(found) != self.ids.tolist():
            raise DamagedFile(self.file.name, "its pixels are not those that were decoded")
        self._verified.add(now)


class Selection(NamedTuple, Generic[R]):
    """Some of a study's rows."""

    subset: R
    rows: np.ndarray

    @classmethod
    def scored(cls, subset: R) -> "Selection[R]":
        return cls(subset, subset.scored)

    @property
    def ids(self) -> np.ndarray:
        return self.subset.ids[self.rows]
