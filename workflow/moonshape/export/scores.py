"""`scores.csv`: an exported model's scores beside those in the study."""

from dataclasses import replace

import numpy as np
import pandas as pd

from moonshape.analysis.accuracy import accuracy_table
from moonshape.analysis.measures import Metric
from moonshape.base.errors import InputError
from moonshape.base.logs import log
from moonshape.formats.linear_heads import with_untrained
from moonshape.formats.predictions import Zoo
from moonshape.formats.splits import VALIDATION
from moonshape.store.stored_model import SAME
from moonshape.zoo.stored_zoo import StoredZoo


def both_scores(
    zoo: Zoo, stored: StoredZoo, model: str, logits: np.ndarray, metric: Metric | None
) -> pd.DataFrame:
    """A row for the study's model, and one for the `logits` that `export` returned."""
    if model not in zoo.model:
        raise InputError(f"{model} diverged in the study, so it has no score there.")
    is_test = np.concatenate([subset.split[rows] != VALIDATION for subset, rows in stored.selections])
    exported = with_untrained(logits[is_test], stored.subset.trained_classes, len(zoo.classes))
    both = np.stack([*zoo.logits[zoo.model == model], exported])
    if not np.allclose(both[0], both[1], rtol=SAME, atol=SAME):
        log.warning(
            "The store had no weights for %s, and training it again gave another model. "
            "Run snakemake again: the study's results will then be those of the exported one.",
            model,
        )
    names = np.array(["in the study", "as exported"])
    pair = replace(zoo, logits=both, model=names, run=names, settings={}, validation=None)
    return accuracy_table(pair, metric).drop(columns="run")
