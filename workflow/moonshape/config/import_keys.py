"""Keys of a study that takes the user's own predictions or accuracies."""

from pydantic import PositiveFloat, PositiveInt

from moonshape.config.data_keys import Location, RowColumns
from moonshape.config.section import Section


class PredictionColumns(RowColumns):
    subpopulation: str | None = None
    sample: str | None = None


class AccuracyColumns(Section):
    majority_accuracy: str | None = None
    minority_accuracy: str | None = None
    model: str | None = None
    run: str | None = None


class ImportedPredictions(Section):
    predictions: Location
    columns: PredictionColumns = PredictionColumns()
    majority: str | None = None
    train_shares: dict[str, PositiveFloat] | None = None


class ImportedAccuracies(Section):
    accuracies: Location
    columns: AccuracyColumns = AccuracyColumns()
    train_shares: dict[str, PositiveFloat] | None = None
    test_size: PositiveInt | None = None
