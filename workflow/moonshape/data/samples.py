"""The sample table, in which every source of images ends."""

from collections.abc import Iterable

import pandas as pd

from moonshape.formats.sample import Sample

CELL = ["label", "attribute"]


def sample_table(samples: Iterable[Sample]) -> pd.DataFrame:
    return pd.DataFrame(list(samples), columns=Sample._fields, dtype=object)
