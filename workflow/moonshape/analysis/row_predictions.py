"""`rows.csv` and `target.csv`: what the recommended model says of each row."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from moonshape.formats.predictions import Zoo

OWN_COLUMNS = ("sample", "label", "subpopulation", "prediction", "share_wrong")


def row_table(zoo: Zoo, model: str | None, names: dict[str, str]) -> pd.DataFrame:
    """Each labelled test row, with the model's prediction, if any, and the share of the zoo that is wrong."""
    renamed = names if zoo.majority in names else {}
    columns = {
        "sample": sample_names(zoo),
        "label": zoo.classes[zoo.label],
        "subpopulation": pd.Series(zoo.subpopulation).replace(renamed),
        **{
            f"attribute:{name}" if name in OWN_COLUMNS else name: values
            for name, values in zoo.attribute_columns.items()
        },
        "prediction": "" if model is None else zoo.classes[zoo.predicted[_index(zoo, model)]],
        "share_wrong": share_wrong(zoo),
    }
    return pd.DataFrame(columns)[zoo.label >= 0].reset_index(drop=True)


def target_table(zoo: Zoo, model: str) -> pd.DataFrame:
    """Each unlabelled row, with the model's prediction and, where they are known, its probabilities."""
    rows, index = zoo.label < 0, _index(zoo, model)
    table = pd.DataFrame(
        {"sample": sample_names(zoo)[rows], "prediction": zoo.classes[zoo.predicted[index, rows]]}
    )
    if zoo.hard:
        return table
    probabilities = softmax(zoo.logits[index, rows].astype(float), axis=1).round(8)
    return table.join(pd.DataFrame(probabilities, columns=[f"probability:{name}" for name in zoo.classes]))


def share_wrong(zoo: Zoo) -> np.ndarray:
    """For each row, the share of all models that are wrong. NaN in a zoo without models."""
    return ((zoo.predicted != zoo.label).sum(axis=0) / (len(zoo.model) or np.nan)).round(6)


def sample_names(zoo: Zoo) -> np.ndarray:
    """Rows that have no ids go by their position in `predictions.npz`."""
    return np.arange(len(zoo.label)) if zoo.sample is None else zoo.sample


def _index(zoo: Zoo, model: str) -> int:
    return zoo.model.tolist().index(model)
