"""The sample table, in which every source of images ends."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from moonshape.data.images import Source

CELL = ["label", "attribute"]


class Sample(NamedTuple):
    path: str  # the name that the manifest and `exclude` use
    image: Source
    label: str  # "" on target rows
    attribute: str = ""
    split: str = ""  # "" if the draw decides
    cluster: str = ""


def sample_table(samples: Iterable[Sample]) -> pd.DataFrame:
    return pd.DataFrame(list(samples), columns=Sample._fields, dtype=object)
