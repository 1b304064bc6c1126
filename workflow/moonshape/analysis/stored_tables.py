"""Tables that are stored twice: as CSV for people, who may sort it, and as Parquet for the later stages."""

from pathlib import Path

import pandas as pd
from pyarrow import ArrowException

from moonshape.analysis.accuracy import NAMES
from moonshape.base.files import DamagedFile, atomic, read_arrays
from moonshape.base.sheets import read_csv, write_csv


def write_both(stem: Path, table: pd.DataFrame) -> None:
    """Write `<stem>.csv` and `<stem>.parquet`."""
    write_csv(stem.with_suffix(".csv"), table)
    with atomic(stem.with_suffix(".parquet")) as scratch:
        table.to_parquet(scratch, index=False)


def read_parquet(path: Path) -> pd.DataFrame:
    """A table from `write_both`. A damaged file raises an error that names it."""
    try:
        return pd.read_parquet(path)
    except ArrowException as error:
        raise DamagedFile(path, error) from error


def read_accuracy(folder: Path, source: str) -> pd.DataFrame:
    """A study's accuracy table, with the models in the order of its predictions."""
    if (folder / "accuracy.parquet").exists():
        return read_parquet(folder / "accuracy.parquet")
    table = read_csv(folder / "accuracy.csv", text=NAMES)  # version 1 stored only this
    if source != "predictions":
        return table
    models = read_arrays(folder / "agreement.npz")["model"]
    return table.set_index("model").loc[models].reset_index()
