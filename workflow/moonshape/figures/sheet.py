"""A sheet of square panels in one style. It needs no pyplot, and lays itself out without a trial drawing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from math import ceil
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from moonshape.analysis.results import Results
from moonshape.base.errors import InputError
from moonshape.base.files import atomic

# Okabe and Ito's colours stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
COLOURS = [BLUE, ORANGE, GREEN, RED, "#CC79A7", "#56B4E9", "#F0E442", "#000000", "#8C564B", "#7F7F7F"]
INK, GREY, PALE = "#222222", "#666666", "#D0D0D0"

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' text stays text
    "text.usetex": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "font.size": 8,
    "axes.titlesize": 10,  # not bold: each further font costs every PDF a tenth of a second
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "savefig.bbox": "standard",
}
DPI = 200
# In inches: a panel's side, the room around it, and a line of small text.
SIDE, LEFT, RIGHT, TITLE, AXIS, LINE = 2.8, 0.68, 0.2, 0.3, 0.5, 0.135
CHARACTERS = 54  # of small text across a panel


class Unsupported(InputError):
    """The study's data does not allow this figure."""

    def __init__(self, study: Results, needs: str, hint: str = "") -> None:
        super().__init__(f"study '{study.name}': this figure needs {needs}. {hint}".strip())
        self.needs = needs


class Sheet(Figure):
    """Panels fill rows from left to right. Each has a title and a note above it, and a legend below."""

    def __init__(self, columns: int) -> None:
        super().__init__(dpi=DPI)
        FigureCanvasAgg(self)
        self.columns = columns
        self.rows: list[list[Axes]] = [[]]
        self.note_lines = 0

    def panel(self, title: str, note: str = "", projection: str | None = None) -> Axes:
        if len(self.rows[-1]) == self.columns:
            self.new_row()
        axes = self.add_axes((0, 0, 1, 1), projection=projection)
        self.rows[-1].append(axes)
        lines = [shortened(line, CHARACTERS + 4) for line in note.splitlines()]
        self.note_lines = max(self.note_lines, len(lines))
        Axes.set_title(axes, shortened(title, 38), pad=5 + 72 * LINE * len(lines))  # 3D axes would move it
        self.text(0, 1.015, "\n".join(lines), transform=axes.transAxes, va="bottom", size=7, color=GREY)
        return axes

    def new_row(self) -> None:
        if self.rows[-1]:
            self.rows.append([])

    def arrange(self, banner: str) -> None:
        """Size the sheet to its panels. A legend that repeats is kept once, at the bottom left."""
        seen = []
        for axes in (axes for row in reversed(self.rows) for axes in row):
            if legend := axes.get_legend():
                entries = [text.get_text() for text in legend.texts]
                entries += [to_hex(line.get_color()) for line in legend.get_lines()]
                if entries in seen:
                    legend.remove()
                seen.append(entries)
        above = TITLE + LINE * self.note_lines
        heights = [above + SIDE + AXIS + max(map(self._footer, row)) for row in self.rows]
        width = (LEFT + SIDE + RIGHT) * max(map(len, self.rows))
        height = sum(heights) + (TITLE if banner else 0)
        self.set_size_inches(width, height)
        for number, row in enumerate(self.rows):
            bottom = sum(heights[number:]) - above - SIDE
            for column, axes in enumerate(row):
                left = LEFT + column * (LEFT + SIDE + RIGHT)
                axes.set_position((left / width, bottom / height, SIDE / width, SIDE / height))
        if banner:
            self.text(LEFT / width, 1 - 0.1 / height, banner, va="top", color=RED, weight="bold")

    def _footer(self, axes: Axes) -> float:
        if legend := axes.get_legend():
            return legend.get_window_extent().height / DPI + 0.05
        return 0.55 if axes.child_axes else 0  # a colour bar

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with rc_context(STYLE):  # ticks and fonts are settled only now
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        """Show in a notebook, also where pyplot was never imported."""
        picture = BytesIO()
        self.savefig(picture, format="png", dpi=DPI * 0.6)
        return picture.getvalue()


@contextmanager
def new_sheet(studies: Sequence[Results], columns: int) -> Iterator[Sheet]:
    with rc_context(STYLE):
        sheet = Sheet(columns)
        yield sheet
        unfinished = sum(study.summary["n_unfinished"] for study in studies)
        sheet.arrange(f"PARTIAL: {unfinished:,} models are still to train" if unfinished else "")


def add_legend(axes: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Below the panel, where it hides no model. Explicit entries keep labels that start with `_`."""
    if not entries:
        return
    labels = [shortened(label, CHARACTERS - 6) for _, label in entries]
    lines = ceil(len(labels) / max(1, CHARACTERS // (max(map(len, labels)) + 6)))
    axes.legend(
        [handle for handle, _ in entries],
        labels,
        ncols=ceil(len(labels) / lines),
        loc="upper left",
        bbox_to_anchor=(0, -AXIS / SIDE),
        borderaxespad=0,
        borderpad=0,
        columnspacing=1,
        handlelength=1.6,
        handletextpad=0.5,
    )


def shortened(text: object, length: int) -> str:
    """One line that fits. Both ends stay, since long names often differ only at one."""
    line = " ".join(str(text).split())
    return line if len(line) <= length else f"{line[: length // 2]}…{line[1 - (length + 1) // 2 :]}"


def save(figure: Figure, png: str | Path) -> None:
    """Write the PNG, and a PDF beside it."""
    with atomic(png) as scratch:
        figure.savefig(scratch, dpi=DPI)
    with atomic(Path(png).with_suffix(".pdf")) as scratch:
        figure.savefig(scratch, dpi=DPI, metadata={"CreationDate": None})
