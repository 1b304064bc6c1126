"""Waterbirds (Sagawa, Koh, Hashimoto and Liang, 2020). The official splits are pooled."""

import csv
import io
from collections.abc import Iterator

from moonshape.datasets.archives import Files, matching, opened
from moonshape.datasets.dataset import Published
from moonshape.datasets.hub_parquet import parquet_rows
from moonshape.datasets.remote_files import WebFile
from moonshape.formats.sample import Sample

ARCHIVE = "waterbird_complete95_forest2water2.tar.gz"
BIRDS, PLACES = ["landbird", "waterbird"], ["land", "water"]


def _table(files: Files) -> Iterator[Sample]:
    for match, file in matching(files, r"metadata\.csv"):
        folder = match.string[: match.start()]
        with io.TextIOWrapper(opened(file), encoding="utf-8-sig") as text:
            for row in csv.DictReader(text):
                path = row["img_filename"]
                image = files.get(folder + path, "")  # no file has this path, so it is named as missing
                yield Sample(path, image, BIRDS[int(row["y"])], PLACES[int(row["place"])])


def _parquet(files: Files) -> Iterator[Sample]:
    for row in parquet_rows(files):
        yield row.sample(BIRDS[row.values["label"]], PLACES[row.values["place"]])


WATERBIRDS = Published(
    name="waterbirds",
    origins=[[WebFile(name=ARCHIVE, url=f"https://nlp.stanford.edu/data/dro/{ARCHIVE}")]],
    page="https://github.com/kohpangwei/group_DRO",
    layout="metadata.csv beside the species' folders",
    readers=[_table, _parquet],
)
