"""The moon's panel: plain training's models and curve, the remedies over them, and the models of note."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from moonshape.analysis.accuracy import PLAIN
from moonshape.analysis.fits import Fit, clopper_pearson, from_probit, probit
from moonshape.analysis.results import Results
from moonshape.figures.marks import (
    MARKERS,
    Entry,
    Span,
    dots,
    every_side,
    frame,
    groups,
    line,
    models,
    number,
    side_labels,
    side_sizes,
    sides,
    span,
)
from moonshape.figures.sheet import BLUE, COLOURS, GREY, INK, Sheet, add_legend
from moonshape.figures.wording import shortened

MAX_ERROR_BARS = 200  # models; with more, the bars hide the dots
OF_NOTE: dict[str, Any] = {
    "markersize": 7,
    "alpha": 1,
    "markeredgewidth": 0.5,
    "markeredgecolor": "white",
    "zorder": 4,
}
PICKS: dict[str, tuple[str, dict[str, Any]]] = {
    "id_pick": ("ID pick", {"markersize": 10, "color": "none"}),
    "recommended": ("recommended", {"markersize": 10, "marker": "*", "color": "white"}),
}


def moon_span(studies: Sequence[Results]) -> Span:
    return span([*map(every_side, studies), *map(_constant_guess, studies)])


def moon_panel(sheet: Sheet, study: Results, title: str, limits: Span) -> None:
    axes = sheet.panel(title, _note(study))
    frame(axes, limits, side_labels(study))
    name = "model" if study.baseline.all() else PLAIN
    entries = [(dots(axes, *sides(study)), f"{name}, 95% interval" if _error_bars(axes, study) else name)]
    entries += _remedies(axes, study) + _curves(axes, study)
    if guess := _constant_guess(study):
        mark = dots(axes, guess[:1], guess[1:], color=INK, marker="X", **OF_NOTE)
        entries.append((mark, f"always “{shortened(study.summary['constant_guess']['label'], 12)}”"))
    add_legend(axes, entries + _picks(axes, study))


def _note(study: Results) -> str:
    summary = study.summary
    fits = ", ".join(f"{scale} R² {number(summary[scale]['r2'])}" for scale in ("linear", "probit"))
    lines = [f"{models(study)}: {fits}"]
    if cause := summary.get("cause"):
        # A share of a gap that may be zero says nothing.
        share = (
            f", {cause['shortcut_share']:.0%} of the gap"
            if summary["gap"]["low"] > 0 and cause["shortcut_share"] is not None
            else ""
        )
        lines.append(f"shortcut {_points(cause['shortcut'])}{share}")
    bend = "" if summary["bend"]["low"] is None else f", bend {_points(summary['bend'])}"
    return "\n".join([*lines, f"curve: {summary['verdict']}{bend}"])


def _points(interval: dict[str, float]) -> str:
    return f"{interval['estimate']:z.1f} points ({interval['low']:z.1f} to {interval['high']:z.1f})"


def _curves(axes: Axes, study: Results) -> list[Entry]:
    """The summary's line and parabola, which are fitted on probit axes, and the parabola's turning point."""
    summary, size = study.summary, side_sizes(study, "rows")[0]
    if summary["probit"]["slope"] is None:
        return []
    x = probit(sides(study)[0], size)
    along = np.linspace(x.min(), x.max(), 200)
    straight = from_probit(summary["probit"]["intercept"] + summary["probit"]["slope"] * along)
    entries = [
        (line(axes, from_probit(along), straight, color=GREY, linestyle="--", linewidth=1), "probit line")
    ]
    if (coefficients := summary["quadratic"]["coefficients"]) is not None:
        curve = Fit(np.array(coefficients), None)
        entries.append((line(axes, from_probit(along), from_probit(curve(along)), color=INK), "fitted curve"))
        if (turn := summary["turning_point"]) is not None:
            height = from_probit(curve(probit([turn], size)))
            entries.append(
                (
                    dots(axes, [turn], height, color=INK, marker="D", **OF_NOTE | {"markersize": 5}),
                    "turning point",
                )
            )
    return entries


def _remedies(axes: Axes, study: Results) -> list[Entry]:
    if study.baseline.all():
        return []
    xy = every_side(study)[:, ~study.baseline]
    algorithms = groups(study.accuracy["algorithm"][~study.baseline])
    looks = zip(algorithms.items(), cycle(COLOURS[1:]), cycle(MARKERS[1:] + "h"))
    size = 3.5 if xy.shape[1] <= 200 else 2.5
    return [
        (dots(axes, *xy[:, mask], color=colour, marker=marker, markersize=size), name)
        for (name, mask), colour, marker in looks
    ]


def _picks(axes: Axes, study: Results) -> list[Entry]:
    entries = []
    for key, (name, look) in PICKS.items():
        if pick := study.summary.get(key):
            xy = every_side(study)[:, study.accuracy["model"] == pick["model"]]
            outlined = OF_NOTE | {"markeredgecolor": INK, "markeredgewidth": 0.9, "clip_on": False}
            entries.append((dots(axes, *xy, **outlined | look), name))
    return entries


def _error_bars(axes: Axes, study: Results) -> bool:
    (x, y), sizes = sides(study), side_sizes(study, "effective")
    if len(study.accuracy) > MAX_ERROR_BARS or not (sizes[0] and sizes[1]):
        return False
    axes.hlines(y, *clopper_pearson(x, sizes[0]), color=BLUE, alpha=0.2, linewidth=0.6, zorder=1)
    axes.vlines(x, *clopper_pearson(y, sizes[1]), color=BLUE, alpha=0.2, linewidth=0.6, zorder=1)
    return True


def _constant_guess(study: Results) -> list[float]:
    guess = study.summary["constant_guess"]
    return [guess["majority_accuracy"], guess["minority_accuracy"]] if guess else []
