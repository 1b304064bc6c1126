"""The whole analysis in memory, with no workflow and no files."""

from typing import Any

from numpy.typing import ArrayLike

from moonshape.analysis.analyse import analyse_zoo
from moonshape.analysis.results import Results
from moonshape.config.analysis_keys import Analysis
from moonshape.formats.predictions import Zoo
from moonshape.imports.arrays import zoo_from_arrays


def diagnose(predictions: ArrayLike, label: ArrayLike, subpopulation: ArrayLike, **keys: Any) -> Results:
    """Diagnose logits (models x rows x classes) or predicted labels (models x rows).

    `label` and `subpopulation` have a value for each row. `keys` are the other arguments of
    `zoo_from_arrays`, such as `run`, `settings` and `train_shares`, and those of `diagnose_zoo`.
    """
    analysis = {key: keys.pop(key) for key in Analysis.model_fields if key in keys}
    return diagnose_zoo(zoo_from_arrays(predictions, label, subpopulation, **keys), **analysis)


def diagnose_zoo(zoo: Zoo, name: str = "zoo", **keys: Any) -> Results:
    """`keys` are a study's `title`, `metric` and `bend_threshold`."""
    return analyse_zoo(zoo, name, Analysis(**keys))
