"""Datasets as Hugging Face stores them: Parquet files whose metadata names the classes."""

import json
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from moonshape.datasets.archives import Files, matching, opened
from moonshape.datasets.dataset import plain
from moonshape.formats.sample import Sample


class HubRow(NamedTuple):
    file: str  # without folder and suffix
    number: int
    values: dict[str, Any]
    features: dict[str, Any]  # the description of each column, where the file has one

    def named(self, column: str) -> str:
        """The column's value, or the name that its number stands for."""
        value, names = self.values[column], self.features[column].get("names")
        return plain(names[value] if names and isinstance(value, int) else str(value))

    def sample(self, label: str, attribute: str = "", split: str = "") -> Sample:
        """The row's image as a sample of this cell and split."""
        image = self.values.get("image") or self.values["img"]
        name = PurePosixPath(image["path"] or f"{self.file}-{self.number}").name
        return Sample(f"{attribute or split}/{label}/{name}", image["bytes"], label, attribute, split)


def parquet_rows(files: Files) -> Iterator[HubRow]:
    """The rows of every Parquet file."""
    from pyarrow.parquet import ParquetFile

    for match, file in matching(files, r"([^/]+)\.parquet"):
        with opened(file) as stream:
            parquet = ParquetFile(stream)
            described = (parquet.schema_arrow.metadata or {}).get(b"huggingface")
            features = json.loads(described)["info"]["features"] if described else {}
            rows = (row for batch in parquet.iter_batches(256) for row in batch.to_pylist())
            yield from (HubRow(match[1], number, row, features) for number, row in enumerate(rows))


def domain_parquet(files: Files) -> Iterator[Sample]:
    """The reader for a dataset whose attribute is its `domain` column."""
    for row in parquet_rows(files):
        yield row.sample(row.named("label"), row.named("domain"))
