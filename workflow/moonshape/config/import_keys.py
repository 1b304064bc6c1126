"""Keys of a study that takes the user's own predictions or accuracies."""

import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, PositiveFloat, PositiveInt, model_validator

from moonshape.config.data_keys import Location, RowColumns
from moonshape.config.section import Section, Values


def _path_or_pattern(given: Path | str) -> Path | str:
    path = Path(given).expanduser()
    return str(path) if re.search(r"[*?\[]", str(path)) and not path.exists() else path


# A file or folder is a Path, and must exist. A pattern, such as `runs/*/test.csv`, stays text.
LocationOrPattern = Annotated[Path | str, AfterValidator(_path_or_pattern)]


class PredictionColumns(RowColumns):
    subpopulation: str | None = None
    sample: str | None = None
    model: str | None = None  # this and the next: in a table with a row for each sample and model
    run: str | None = None
    # Headers, or patterns of them:
    prediction: Values[str] | None = None  # the output, where a row belongs to one model
    models: Values[str] | None = None  # the outputs, where each model has its own columns
    ignore: Values[str] | None = None


class AccuracyColumns(Section):
    majority_accuracy: str | None = None
    minority_accuracy: str | None = None
    accuracy: str | None = None  # in each of two files
    model: str | None = None
    run: str | None = None


class PredictionKeys(Section):
    columns: PredictionColumns = PredictionColumns()
    classes: list[str] | None = None  # in the order of the outputs; a single score is that of the second
    majority: str | None = None
    train_shares: dict[str, PositiveFloat] | None = None


class ImportedPredictions(PredictionKeys):
    predictions: LocationOrPattern
    labels: Location | None = None  # a table of each sample's label and groups


class AccuracyKeys(Section):
    columns: AccuracyColumns = AccuracyColumns()
    train_shares: dict[str, PositiveFloat] | None = None
    test_size: PositiveInt | None = None


class ImportedAccuracies(AccuracyKeys):
    accuracies: Location | list[Location]  # one table, or the majority's and then the minority's

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        tables = self.accuracies
        if isinstance(tables, list) and not len(tables) == len(set(tables)) == 2:
            raise ValueError(
                "'accuracies' is one table, or a list of two: the majority's, then the minority's"
            )
        if self.columns.accuracy and not isinstance(tables, list):
            raise ValueError("one table has the columns 'majority_accuracy' and 'minority_accuracy'")
        return self
