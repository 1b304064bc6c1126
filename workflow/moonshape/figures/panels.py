"""Panels of accuracy against accuracy, where a dot is a model."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from moonshape.analysis.fits import from_probit, line_fit, probit
from moonshape.analysis.results import Results
from moonshape.figures.looks import PALE, PROBIT_LINE, RED, SHAPES, STROKES
from moonshape.figures.marks import (
    Entry,
    Span,
    check_scored,
    dots,
    frame,
    line,
    metric,
    models,
    number,
    side_labels,
    side_sizes,
    sides,
)
from moonshape.figures.sheet import Sheet, add_legend
from moonshape.figures.wording import kept_apart

MAX_BY_COLOUR = 5  # sets of models; more also differ in shape
PROBIT_TICKS = [0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999]


def scatter(
    sheet: Sheet, study: Results, title: str, xy: np.ndarray, limits: Span, labels: Sequence[str]
) -> None:
    """Any two accuracies of the models that the curve describes, with their linear fit."""
    axes = sheet.panel(title, f"{models(study)}, {fit_note(*xy)}")
    frame(axes, limits, labels)
    add_legend(axes, [(dots(axes, *xy), "model"), *_linear_fit(axes, *xy)])


def probits(study: Results) -> np.ndarray:
    return np.array([probit(*side) for side in zip(sides(study), side_sizes(study, "rows"), strict=True)])


def probit_scatter(sheet: Sheet, study: Results, title: str, limits: Span) -> None:
    axes = sheet.panel(title, f"{models(study)}, probit R² {number(study.summary['probit']['r2'])}")
    frame(axes, limits, [f"{label} (probit scale)" for label in side_labels(study)])
    low, high = from_probit(limits)
    ticks = [tick for tick in PROBIT_TICKS if low <= tick <= high]
    if len(ticks) < 4:  # a narrow range
        ticks = np.unique(from_probit(np.linspace(*limits, 6)[1:-1]).round(2 if high < 0.99 else 4)).tolist()
    for axis in axes.xaxis, axes.yaxis:
        axis.set_ticks(probit(ticks, np.inf), [f"{tick:g}" for tick in ticks], size=7)
    axes.set(xlim=limits, ylim=limits)
    xy = probits(study)
    add_legend(axes, [(dots(axes, *xy), "model"), *_linear_fit(axes, *xy, name=PROBIT_LINE)])


def coloured(
    sheet: Sheet,
    title: str,
    note: str,
    parts: dict[str, np.ndarray],
    colours: list,
    limits: Span,
    labels: Sequence[str],
) -> None:
    """Several named sets of models, each 2 x models, in one panel."""
    axes = sheet.panel(title, note)
    frame(axes, limits, labels)
    size = 4 if sum(xy.shape[1] for xy in parts.values()) <= 200 else 3
    markers = cycle(shape.matplotlib for shape in (SHAPES if len(parts) > MAX_BY_COLOUR else SHAPES[:1]))
    named = zip(parts.items(), colours, markers, strict=False)
    add_legend(
        axes, [(dots(axes, *xy, color=c, marker=m, markersize=size), name) for (name, xy), c, m in named]
    )


def highlighted(
    sheet: Sheet, study: Results, title: str, note: str, xy: np.ndarray, chosen: np.ndarray, limits: Span
) -> None:
    """Some of the models in `xy`, over the others."""
    axes = sheet.panel(title, f"{note}\n{chosen.sum():,} models, {fit_note(*xy[:, chosen])}")
    frame(axes, limits, side_labels(study))
    others = dots(axes, *xy[:, ~chosen], color=PALE, markersize=3)
    add_legend(axes, [(dots(axes, *xy[:, chosen]), "these models"), (others, "the others")])


def mixture(sheet: Sheet, study: Results, title: str, limits: Span) -> None:
    """A coin that picks model A or model B for each row reaches every point of the chord between them."""
    check_scored(study)
    xy = sides(study)
    ends = xy[:, np.lexsort(xy[::-1])[[0, -1]]]  # the weakest and the strongest on the majority
    x, y = xy[:, (xy[0] > ends[0, 0]) & (xy[0] < ends[0, 1])]
    below = np.interp(x, *ends) - y
    note = f"{np.sum(below > 0):,} of the {models(study, len(x))} between A and B lie below" if len(x) else ""
    axes = sheet.panel(title, note)
    frame(axes, limits, side_labels(study))
    entries = [(dots(axes, *xy), "model")]
    chord = line(
        axes, *ends, color=RED, marker="o", markersize=9, markerfacecolor="none", markeredgewidth=1.3
    )
    for name, end, offset in zip("AB", ends.T, [(-2, 7), (-13, 0)], strict=True):
        axes.annotate(name, end, offset, textcoords="offset points", color=RED)
    add_legend(axes, [*entries, (chord, "mixtures of A and B")])


def cube(sheet: Sheet, study: Results, title: str, accuracies: dict[str, np.ndarray], limits: Span) -> None:
    """Three subpopulations at once, with the models' shadow on the floor."""
    total = len(study.summary["subpopulations"])
    axes = sheet.panel(title, f"{metric(study)} on 3 of {total} subpopulations".capitalize(), projection="3d")
    x, y, z = accuracies.values()
    dots(axes, x, y, np.full(len(x), limits[0]), color=PALE)
    dots(axes, x, y, z)
    for letter, name in zip("xyz", kept_apart(list(accuracies), 20), strict=True):
        axes.set(**{f"{letter}lim": limits, f"{letter}label": name})
        getattr(axes, f"{letter}axis").labelpad = -3
    axes.locator_params(nbins=4)
    axes.tick_params(pad=-1, labelsize=7)
    axes.set_box_aspect(None, zoom=0.85)  # type: ignore[call-arg]  # the layout does not see 3D labels
    axes.view_init(20, -120)  # type: ignore[attr-defined]


def fit_note(x: np.ndarray, y: np.ndarray) -> str:
    fit = line_fit(x, y)
    return f"linear R² {number(fit.r2(x, y) if fit else None)}"


def _linear_fit(axes: Axes, x: np.ndarray, y: np.ndarray, *, name: str = "linear fit") -> list[Entry]:
    if not (fit := line_fit(x, y)):
        return []
    ends = [x.min(), x.max()]
    dashes = STROKES[name].matplotlib if name in STROKES else ":"
    return [(line(axes, ends, fit(ends), linestyle=dashes, linewidth=1), name)]
