"""What panels are made of: a square frame, dots, lines, and groups of models."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from moonshape.analysis.accuracy import SIDES
from moonshape.analysis.levels import level_names
from moonshape.analysis.results import Results
from moonshape.figures.sheet import BLUE, COLOURS, GREY, PALE, Unsupported
from moonshape.figures.wording import shortened

Span = tuple[float, float]
Entry = tuple[Artist, str]  # of a legend

MAX_GROUPS = len(COLOURS)
MARKERS = "osD^vP<X>p"
MAX_VECTOR_DOTS = 5000  # more are stored in a PDF as a picture


def sides(study: Results) -> np.ndarray:
    """The majority's and the minority's accuracy: 2 x models."""
    return study.accuracy[SIDES].to_numpy(float).T


def scored_sides(study: Results) -> np.ndarray:
    """The same, for a panel that means nothing without models."""
    if not (xy := sides(study)).size or np.isnan(xy).any():
        raise Unsupported(study, "models that are scored on the majority and on a minority")
    return xy


def metric(study: Results) -> str:
    return str(study.summary["metric"]).replace("_", " ")


def side_labels(study: Results) -> tuple[str, str]:
    if len(names := study.summary["subpopulations"]) > 2:
        majority = shortened(study.summary["majority"], 24)
        return f"{majority}: {metric(study)}", f"Mean of the other {len(names) - 1}: {metric(study)}"
    return f"Majority {metric(study)}", f"Minority {metric(study)}"


def span(values: Iterable[ArrayLike]) -> Span:
    """One range for both axes of every panel, so that the diagonal means the same everywhere."""
    known = np.concatenate([np.ravel(part) for part in values]).astype(float)
    known = known[np.isfinite(known)]
    low, high = (known.min(), known.max()) if len(known) else (0, 1)
    margin = max(0.04 * (high - low), 0.005)
    return low - margin, high + margin


def frame(axes: Axes, limits: Span, labels: Sequence[str]) -> None:
    """Equal axes, with the diagonal."""
    ticks = round_ticks(limits)
    axes.set(xticks=ticks, yticks=ticks, xlim=limits, ylim=limits, xlabel=labels[0], ylabel=labels[1])
    axes.plot(limits, limits, color=PALE, linewidth=0.8, zorder=0)


def round_ticks(limits: Span) -> np.ndarray:
    ticks = np.round(MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(*limits), 6)
    return ticks[(ticks >= max(limits[0], 0)) & (ticks <= min(limits[1], 1))]


def dots(axes: Axes, *coordinates: Any, color: Any = BLUE, **style: Any) -> Artist:
    count = len(coordinates[0])
    defaults = {"marker": "o", "markersize": 4 if count <= 200 else 3, "markeredgewidth": 0, "alpha": 0.7}
    rasterized = count > MAX_VECTOR_DOTS
    return line(axes, *coordinates, linestyle="", color=color, rasterized=rasterized, **defaults | style)


def line(axes: Axes, *coordinates: Any, color: Any = GREY, **style: Any) -> Artist:
    return axes.plot(*coordinates, color=color, **style)[0]


def number(value: float | None, digits: int = 3) -> str:
    return "undefined" if value is None else f"{value:.{digits}f}"


def groups(values: pd.Series) -> dict[str, np.ndarray]:
    """A mask for each value. Too many numbers are grouped into ranges, and rare names into one group."""
    level = level_names(values, MAX_GROUPS - values.hasnans)
    masks = {name: level == name for name in level.cat.categories}
    if values.hasnans:
        masks["(none)"] = values.isna()
    return {name: mask.to_numpy() for name, mask in masks.items()}


def palette(count: int, ordered: bool = False) -> list[Any]:
    if ordered or count > len(COLOURS):
        return list(colormaps["viridis"](np.linspace(0, 0.9, count)))
    return COLOURS[:count]


def _name(value: Any, digits: int) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if value.is_integer() and abs(value) < 2**53 else f"{value:.{digits}g}"
