"""The `analyse` rule's work, from a study's predictions or imported table to its result files."""

from pathlib import Path

import pandas as pd

from moonshape.analysis.agreement import write_agreement
from moonshape.analysis.analyse import analyse_accuracies, analyse_zoo
from moonshape.analysis.stored_tables import read_parquet, write_both
from moonshape.base.files import write_json
from moonshape.base.sheets import write_csv
from moonshape.config.analysis_keys import Analysis
from moonshape.formats.predictions import Zoo


def write_imported(folder: str | Path, table: pd.DataFrame) -> None:
    """Store the cleaned table of an `accuracies:` study."""
    write_both(Path(folder, "imported"), table)


def write_analysis(
    source: str | Path,
    name: str,
    settings: Analysis,
    train_shares: dict[str, float] | None = None,
    test_size: int | None = None,
) -> None:
    """Analyse a study's predictions.npz or imported.parquet, and write the results beside it.

    `train_shares` and `test_size` are those of an `accuracies:` study. summary.json is written last.
    """
    source, folder = Path(source), Path(source).parent
    if source.suffix == ".parquet":
        results = analyse_accuracies(read_parquet(source), name, settings, train_shares, test_size)
    else:
        zoo = Zoo.load(source)
        results = analyse_zoo(zoo, name, settings)
        write_agreement(folder / "agreement.npz", zoo)
    write_both(folder / "accuracy", results.accuracy)
    write_both(folder / "groups", results.groups)
    for file, table in {"rows.csv": results.rows, "target.csv": results.target}.items():
        if table is None:
            (folder / file).unlink(missing_ok=True)
        else:
            write_csv(folder / file, table)
    write_json(folder / "summary.json", results.summary)
