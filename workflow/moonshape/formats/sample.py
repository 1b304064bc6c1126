"""One image with its label, as every source gives it."""

from typing import NamedTuple

import numpy as np

Source = str | bytes | np.ndarray  # a file's path, a file's content, or uint8 pixels


class Sample(NamedTuple):
    path: str  # the name that the manifest and `exclude` use
    image: Source
    label: str  # "" on target rows
    attribute: str = ""
    split: str = ""  # "" if the draw decides
    cluster: str = ""
    attributes: dict[str, str] = {}  # with several columns: the value of each; `attribute` joins them
