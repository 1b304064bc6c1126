"""A reader for each published layout. One that does not find its layout yields nothing."""

import csv
import io
import json
import pickletools
from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np
from pyarrow.parquet import ParquetFile

from moonshape.data.archives import Files, matching, opened
from moonshape.data.samples import Sample
from moonshape.formats.splits import TEST, TRAIN

IMAGE = r"[^/]+\.(?:jpe?g|png)"
CIFAR_CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
CIFAR_BYTES = 3 * 32 * 32
CIFAR_BATCHES = 6
PACS_CLASSES = ["dog", "elephant", "giraffe", "guitar", "horse", "house", "person"]
BIRDS, PLACES = ["landbird", "waterbird"], ["land", "water"]


def cifar_batches(files: Files) -> Iterator[Sample]:
    """The binary version, or the Python version that torchvision downloads."""
    batches = matching(files, r"(data_batch_[1-5]|test_batch)(\.bin)?")
    for match, file in batches if len(batches) == CIFAR_BATCHES else []:
        with opened(file) as stream:
            labels, pixels = (_binary_batch if match[2] else _pickled_batch)(stream.read())
        images = pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        split = TEST if match[1] == "test_batch" else TRAIN
        for row, (label, image) in enumerate(zip(labels, images, strict=True)):
            yield Sample(f"{match[1]}/{row}", image, CIFAR_CLASSES[label], split=split)


def _binary_batch(content: bytes) -> tuple[list[int], np.ndarray]:
    records = np.frombuffer(content, np.uint8).reshape(-1, 1 + CIFAR_BYTES)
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
    return numbers[: len(pixels) // CIFAR_BYTES], np.frombuffer(pixels, np.uint8)


def cifar_folders(files: Files) -> Iterator[Sample]:
    for match, file in matching(files, rf"(train|test)/({'|'.join(CIFAR_CLASSES)})/{IMAGE}"):
        yield Sample(match[0], file, match[2].lower(), split=match[1].lower())


def pacs_folders(files: Files) -> Iterator[Sample]:
    for match, file in matching(
        files, rf"(art_painting|cartoon|photo|sketch)/({'|'.join(PACS_CLASSES)})/{IMAGE}"
    ):
        yield Sample(match[0], file, _plain(match[2]), _plain(match[1]))


def officehome_folders(files: Files) -> Iterator[Sample]:
    for match, file in matching(files, rf"(Art|Clipart|Product|Real[ _]?World)/([^/]+)/{IMAGE}"):
        yield Sample(match[0], file, _plain(match[2]), _plain(match[1]))


def metashift_folders(files: Files) -> Iterator[Sample]:
    for match, file in matching(files, rf"(?:COCO|VisualGenome)/(cat|dog)\((indoor|outdoor)\)/{IMAGE}"):
        yield Sample(match[0], file, _plain(match[1]), _plain(match[2]))


def waterbirds_table(files: Files) -> Iterator[Sample]:
    """The official splits are pooled."""
    for match, file in matching(files, r"metadata\.csv"):
        folder = match.string[: match.start()]
        with io.TextIOWrapper(opened(file), encoding="utf-8-sig") as text:
            for row in csv.DictReader(text):
                path = row["img_filename"]
                image = files.get(folder + path, "")  # no file has this path, so it is named as missing
                yield Sample(path, image, BIRDS[int(row["y"])], PLACES[int(row["place"])])


def hub_parquet(files: Files) -> Iterator[Sample]:
    """The Hugging Face copies: an image and a label, and a domain or, for Waterbirds, a place."""
    for match, file in matching(files, r"([^/]+)\.parquet"):
        with opened(file) as stream:
            parquet = ParquetFile(stream)
            features = json.loads(parquet.schema_arrow.metadata[b"huggingface"])["info"]["features"]
            rows = (row for batch in parquet.iter_batches(256) for row in batch.to_pylist())
            for number, row in enumerate(rows):
                named = {
                    key: _plain(_class_name(features, key, row[key]))
                    for key in ("label", "domain")
                    if key in row
                }
                image = row.get("image") or row["img"]
                if "place" in row:
                    label, attribute = BIRDS[row["label"]], PLACES[row["place"]]
                else:
                    label, attribute = named["label"], named.get("domain", "")
                name = PurePosixPath(image["path"] or f"{match[1]}-{number}").name
                split = "" if attribute else TEST if match[1].startswith(TEST) else TRAIN  # CIFAR-10's own
                yield Sample(f"{attribute or split}/{label}/{name}", image["bytes"], label, attribute, split)


def _class_name(features: dict[str, dict[str, list[str]]], column: str, value: int | str) -> str:
    names = features[column].get("names")
    return names[value] if names and isinstance(value, int) else str(value)


def _plain(name: str) -> str:
    return name.lower().replace(" ", "_").replace("realworld", "real_world")
