"""CIFAR-10 (Krizhevsky, 2009), with its published split. It has no attributes until `cells` gives them."""

import pickletools
from collections.abc import Iterator

import numpy as np

from moonshape.datasets.archives import Files, matching, opened
from moonshape.datasets.dataset import IMAGE, Published
from moonshape.datasets.hub_parquet import parquet_rows
from moonshape.datasets.remote_files import HubFile, WebFile
from moonshape.formats.sample import Sample
from moonshape.formats.splits import TEST, TRAIN

CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
IMAGE_BYTES = 3 * 32 * 32
BATCHES = 6


def _batches(files: Files) -> Iterator[Sample]:
    """The binary version, or the Python version that torchvision downloads."""
    batches = matching(files, r"(data_batch_[1-5]|test_batch)(\.bin)?")
    for match, file in batches if len(batches) == BATCHES else []:
        with opened(file) as stream:
            labels, pixels = (_binary_batch if match[2] else _pickled_batch)(stream.read())
        images = pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        split = TEST if match[1] == "test_batch" else TRAIN
        for row, (label, image) in enumerate(zip(labels, images, strict=True)):
            yield Sample(f"{match[1]}/{row}", image, CLASSES[label], split=split)


def _binary_batch(content: bytes) -> tuple[list[int], np.ndarray]:
    records = np.frombuffer(content, np.uint8).reshape(-1, 1 + IMAGE_BYTES)
    return records[:, 0].tolist(), records[:, 1:]


def _pickled_batch(content: bytes) -> tuple[list[int], np.ndarray]:
    """Pick the constants out of the pickle's listing. Nothing in it is run."""
    constants = [
        value.encode("latin-1") if isinstance(value, str) else value
        for opcode, value, _ in pickletools.genops(content)
        if value is not None and not opcode.name.endswith(("PUT", "GET", "FRAME"))
    ]
    pixels = max((value for value in constants if isinstance(value, bytes | bytearray)), key=len)
    numbers = [value for value in constants[constants.index(b"labels") :] if isinstance(value, int)]
    return numbers[: len(pixels) // IMAGE_BYTES], np.frombuffer(pixels, np.uint8)


def _folders(files: Files) -> Iterator[Sample]:
    for match, file in matching(files, rf"(train|test)/({'|'.join(CLASSES)})/{IMAGE}"):
        yield Sample(match[0], file, match[2].lower(), split=match[1].lower())


def _parquet(files: Files) -> Iterator[Sample]:
    """One file alone is a download that was stopped."""
    if len(matching(files, r"[^/]+\.parquet")) > 1:
        for row in parquet_rows(files):
            yield row.sample(CLASSES[row.values["label"]], split=TEST if row.file.startswith(TEST) else TRAIN)


def _on_hub(split: str, sha256: str) -> HubFile:
    name = f"{split}-00000-of-00001.parquet"
    revision = "0b2714987fa478483af9968de7c934580d0bb9a2"
    return HubFile(
        name=name, repository="uoft-cs/cifar10", path=f"plain_text/{name}", revision=revision, sha256=sha256
    )


CIFAR10 = Published(
    name="cifar10",
    origins=[  # The same pixels. Toronto's own host can take an hour, so it comes second.
        [
            _on_hub(TRAIN, "8428b53a88a11ac374111006708df51469e315a22ac6d66470afd9c78d2ae883"),
            _on_hub(TEST, "841389e6f2d64f28bf17310e430aebac20ec3ba611a3c5e231dc93c645ce84de"),
        ],
        [
            WebFile(
                name="cifar-10-binary.tar.gz",
                url="https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
                sha256="c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
            )
        ],
    ],
    page="https://www.cs.toronto.edu/~kriz/cifar.html",
    layout="data_batch_1 to 5 and test_batch, {train,test}/<class>/, or a train and a test Parquet file",
    readers=[_batches, _folders, _parquet],
    needs={"cells": "has no attributes: give them, as in 'cells: {bird: [air, animal], ...}'"},
)
