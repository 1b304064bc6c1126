"""The whole analysis in memory. The workflow and the notebook both call it."""

import pandas as pd

from moonshape.analysis.accuracy import accuracy_table, table_from_accuracies
from moonshape.analysis.agreement import agreement_matrices
from moonshape.analysis.group_table import group_table, group_table_from_summary
from moonshape.analysis.groups import side_names
from moonshape.analysis.measures import choose_metric
from moonshape.analysis.picks import ScoredRows
from moonshape.analysis.results import Results
from moonshape.analysis.summary import summarise_accuracies, summarise_zoo
from moonshape.config.analysis_keys import Analysis
from moonshape.formats.predictions import Zoo


def analyse_zoo(zoo: Zoo, name: str, settings: Analysis) -> Results:
    """The results of a study that has each model's predictions."""
    metric = choose_metric(zoo, settings.metric)
    test = ScoredRows(zoo, metric, side_names(zoo) | dict((settings.names or {}).items()))
    table = accuracy_table(zoo, metric)
    summary, picks = summarise_zoo(name, test, table, settings)
    groups = group_table(test, picks)
    return Results(
        name, summary["title"], table, summary, None, lambda: zoo, lambda: agreement_matrices(zoo), groups
    )


def analyse_accuracies(
    imported: pd.DataFrame,
    name: str,
    settings: Analysis,
    train_shares: dict[str, float] | None = None,
    test_size: int | None = None,
) -> Results:
    """The results of a table with `model`, both accuracies as fractions, and perhaps `run` and grid keys.

    `test_size` is the number of test rows on each side. `attrs["own_names"]` may name the two sides.
    """
    table = table_from_accuracies(imported, train_shares)
    settings = settings.model_copy(
        update={"names": imported.attrs.get("own_names", {}) | (settings.names or {})}
    )
    summary = summarise_accuracies(name, table, test_size, "run" in imported, settings)
    return Results(name, summary["title"], table, summary, groups=group_table_from_summary(summary))
