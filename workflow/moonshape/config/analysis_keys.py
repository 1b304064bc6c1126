"""Keys that say how a zoo is measured and shown."""

from typing import Literal

from pydantic import PositiveFloat

from moonshape.config.section import Section


class Analysis(Section):
    title: str | None = None
    metric: Literal["accuracy", "balanced_accuracy"] | None = None  # None: by the labels' balance
    bend_threshold: PositiveFloat = 3.0
    show_samples: bool | None = None  # None: only for built-in datasets
