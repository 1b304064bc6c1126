"""Scoring a model that was trained again. On a GPU it differs from the study's, within seed noise."""

from dataclasses import replace

import numpy as np
import pandas as pd

from moonshape.analysis.accuracy import accuracy_table
from moonshape.analysis.measures import Metric
from moonshape.base.errors import InputError
from moonshape.formats.predictions import Zoo


def both_scores(zoo: Zoo, model: str, logits: np.ndarray, metric: Metric | None) -> pd.DataFrame:
    """A row for the study's model, and one for the new `logits`."""
    if model not in zoo.model:
        raise InputError(f"{model} diverged in the study, so it has no score there.")
    names = np.array(["in the study", "as exported"])
    pair = replace(
        zoo, logits=np.stack([*zoo.logits[zoo.model == model], logits]), model=names, run=names, settings={}
    )
    return accuracy_table(pair, metric).drop(columns="run")
