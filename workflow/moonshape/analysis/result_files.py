"""The analysis rules' work, from file to file. `source` is a study's predictions.npz or imported.csv."""

from pathlib import Path

from moonshape.analysis.accuracy import accuracy_table, read_table, table_from_accuracies
from moonshape.analysis.agreement import read_agreement
from moonshape.analysis.summary import summarise_accuracies, summarise_zoo
from moonshape.base.files import write_json
from moonshape.base.sheets import write_csv
from moonshape.config.analysis_keys import Analysis
from moonshape.formats.predictions import Zoo


def write_accuracy(
    path: str | Path, source: str | Path, settings: Analysis, train_shares: dict[str, float] | None = None
) -> None:
    if Path(source).suffix == ".csv":
        write_csv(path, table_from_accuracies(read_table(source), train_shares))
    else:
        write_csv(path, accuracy_table(Zoo.load(source), settings.metric))


def write_summary(
    path: str | Path, name: str, source: str | Path, settings: Analysis, test_size: int | None = None
) -> None:
    """Summarise the accuracy.csv and agreement.npz that stand beside `source`."""
    source = Path(source)
    table = read_table(source.with_name("accuracy.csv"))
    if source.suffix == ".csv":
        summary = summarise_accuracies(name, table, test_size, "run" in read_table(source), settings)
    else:
        agreement = read_agreement(source.with_name("agreement.npz"))
        summary = summarise_zoo(name, Zoo.load(source), table, agreement, settings)
    write_json(path, summary)
