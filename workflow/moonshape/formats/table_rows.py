"""The subset of a table on disk: its rows, with their input columns."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from moonshape.base.digests import file_digest
from moonshape.base.files import DamagedFile, atomic, read_arrays, write_arrays
from moonshape.formats.rows import Rows
from moonshape.formats.subset import SAMPLES, Subset

if TYPE_CHECKING:
    import pandas as pd

INPUTS = "inputs.parquet"
NUMBER, CATEGORY, TEXT, EMBEDDING = "number", "category", "text", "embedding"


@dataclass(frozen=True, kw_only=True)
class TableRows(Rows):
    kinds: dict[str, str]  # of each input column, by the user's header
    file: Path
    digest: str  # of `file`

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        """Open a folder from `save`, without reading its inputs."""
        samples = read_arrays(Path(folder, SAMPLES))
        kinds, digest = json.loads(str(samples.pop("kinds"))), str(samples.pop("digest"))
        return cls(**cls.fields_from(samples), kinds=kinds, file=Path(folder, INPUTS), digest=digest)

    @staticmethod
    def save(folder: Path, fields: dict[str, Any], kinds: dict[str, str], inputs: "pd.DataFrame") -> None:
        """Write rows with these `fields`, and their `inputs`: numbers or text, by their `kinds`."""
        with atomic(folder / INPUTS) as scratch:
            inputs.to_parquet(scratch, index=False)
        own = {"kinds": json.dumps(kinds), "digest": file_digest(folder / INPUTS)}
        write_arrays(folder / SAMPLES, Rows(**fields).arrays() | own)

    @cached_property
    def inputs(self) -> "pd.DataFrame":
        """A row for each row. A damaged file raises DamagedFile."""
        import pandas as pd

        if file_digest(self.file) != self.digest:
            raise DamagedFile(self.file, "it is not the table that was read")
        return pd.read_parquet(self.file)


def open_rows(folder: Path) -> Subset | TableRows:
    """A study's subset or target, of either kind."""
    return (
        TableRows.open(folder) if "kinds" in read_arrays(folder / SAMPLES, "kinds") else Subset.open(folder)
    )
