"""The table of label-attribute cells: how many rows each has and, on request, some of its images."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from moonshape.analysis.results import Results
from moonshape.base.files import read_arrays
from moonshape.base.sheets import read_csv
from moonshape.figures.looks import INK, PALE, RED
from moonshape.figures.sheet import MEDIUM, SIDE, Sheet, Unsupported, add_legend
from moonshape.figures.wording import kept_apart, wrapped
from moonshape.formats.predictions import Zoo
from moonshape.formats.subset import SAMPLES, open_images

MAX_LABELS, MAX_ATTRIBUTES, IMAGES_A_CELL = 7, 4, 6
CELL = ["label", "attribute"]
TINT = "#FBE9DD"


def cell_counts(zoo: Zoo) -> pd.DataFrame:
    """Each cell's training `share`, labelled `test` rows, and whether it is in the `majority`.

    Where the training cells are unknown, a cell is a whole subpopulation.
    """
    train = pd.DataFrame({"subpopulation": zoo.train_subpopulation, "share": zoo.train_share, "test": 0})
    test = pd.DataFrame({"subpopulation": zoo.subpopulation, "share": 0.0, "test": 1})
    if zoo.attribute is not None and zoo.train_attribute is not None and zoo.train_label is not None:
        train = train.assign(label=zoo.classes[zoo.train_label], attribute=zoo.train_attribute)
        test = test.assign(label=zoo.classes[zoo.label], attribute=zoo.attribute)
    else:
        train, test = _by_subpopulation(train), _by_subpopulation(test)
    rows = pd.concat([train, test[zoo.label >= 0]], ignore_index=True)
    rows = rows.assign(majority=rows.subpopulation == zoo.majority)[rows.attribute != ""]
    return rows.groupby(CELL).agg({"share": "sum", "test": "sum", "majority": "any"})


def _by_subpopulation(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(label="all labels", attribute=rows.subpopulation)


def table(sheet: Sheet, study: Results, title: str, with_images: bool = False) -> None:
    if study.zoo is None or (counts := cell_counts(study.zoo)).empty:
        raise Unsupported(study, "predictions on labelled rows")
    labels, attributes = (
        sorted(counts["share"].groupby(level).sum().nlargest(most).index)
        for level, most in zip(CELL, (MAX_LABELS, MAX_ATTRIBUTES), strict=True)
    )
    cells_known = study.zoo.train_attribute is not None  # if not, the shares are assumed and count no rows
    size = study.zoo.train_size if cells_known else None
    note = "training rows / test rows" if size else "share of training / test rows"
    if (shown := len(labels) * len(attributes)) < (total := np.prod(counts.index.levshape)):
        note += f"\n{shown} of {total:,} cells: the commonest labels and attributes"
    axes = sheet.panel(title, note)
    known, pictures = counts.to_dict("index"), _pictures(study, cells_known) if with_images else {}
    gap = 0.006 * np.array([len(attributes), len(labels)])
    font = 10 if max(len(labels), len(attributes)) <= 2 else 6
    for (row, label), (column, attribute) in product(enumerate(labels), enumerate(attributes)):
        cell = known.get((label, attribute), dict.fromkeys(counts, 0))
        axes.add_patch(_box((column + gap[0], row + gap[1]), 1 - 2 * gap, cell["majority"]))
        if pictured := (label, attribute) in pictures:
            _show(axes, pictures[label, attribute], column, row, len(labels) / len(attributes))
        trained = f"{round(cell['share'] * size):,}" if size else f"{cell['share']:.1%}"
        centre = column + 0.5, row + (0.84 if pictured else 0.5)
        axes.text(*centre, f"{trained} / {cell['test']:,}", ha="center", va="center", color=INK, size=font)
    own_names = {} if cells_known else study.summary.get("names", {})
    _name_cells(axes, labels, [own_names.get(attribute, attribute) for attribute in attributes])
    add_legend(axes, [(_box((0, 0), np.ones(2), majority=True), "majority")])


def _box(corner: tuple[float, float], size: np.ndarray, majority: bool) -> Rectangle:
    face, edge = (TINT, RED) if majority else ("white", PALE)
    return Rectangle(corner, *size, facecolor=face, edgecolor=edge, zorder=0)


def _name_cells(axes: Axes, labels: list[str], attributes: list[str]) -> None:
    axes.set(xlim=(0, len(attributes)), ylim=(len(labels), 0), frame_on=False)
    axes.tick_params(length=0)
    across = [
        wrapped(name, 0.95 * SIDE / len(attributes), MEDIUM)
        for name in kept_apart(attributes, 80 // len(attributes))
    ]
    axes.set_xticks(np.arange(len(attributes)) + 0.5, across)
    upright = len(labels) <= 4  # names then have more room along the side than in the margin
    down = [
        wrapped(name, 0.95 * SIDE / min(len(labels), 4), MEDIUM)
        for name in kept_apart(labels, 80 // min(len(labels), 5))
    ]
    axes.set_yticks(np.arange(len(labels)) + 0.5, down, rotation=90 if upright else 0, va="center")


def _pictures(study: Results, cells_known: bool) -> dict[tuple[str, str], np.ndarray]:
    """A fixed random draw of each cell's images."""
    if (home := study.home) is None or not (home / "subset" / SAMPLES).is_file():
        raise Unsupported(study, "the study's images")
    images, samples = open_images(home / "subset"), read_arrays(home / "subset" / SAMPLES)
    if "attribute" in samples:
        manifest = pd.DataFrame({key: samples[key] for key in ("attribute", "subpopulation")})
        manifest = manifest.assign(label=samples["classes"][samples["label"]])[samples["label"] >= 0]
    else:  # release 0.1 kept the attributes only there
        manifest = read_csv(home / "manifest.csv", text=[*CELL, "subpopulation"])
    manifest = manifest if cells_known else _by_subpopulation(manifest)
    drawn = manifest.sample(frac=1, random_state=0).groupby(CELL).head(IMAGES_A_CELL)
    return {cell: images[rows.index] for cell, rows in drawn.groupby(CELL)}


def _show(axes: Axes, images: np.ndarray, column: int, row: int, aspect: float) -> None:
    """As many square images as fit above the count, in a cell that is `aspect` times as wide as high."""
    lines = 2 if aspect <= 1 and len(images) == IMAGES_A_CELL else 1
    room = 0.92 * aspect  # this and `side` are in heights of a cell
    side = min(0.62 / lines, room / 2)
    across = min(len(images) // lines, round(room / side))
    side = min(side, room / across)
    border = max(1, images.shape[1] // 32)
    framed = np.pad(images, [(0, 0), (border, border), (border, border), (0, 0)], constant_values=255)
    mosaic = np.vstack([np.hstack(list(part)) for part in np.split(framed[: lines * across], lines)])
    half = across * side / aspect / 2
    extent = (column + 0.5 - half, column + 0.5 + half, row + 0.08 + lines * side, row + 0.08)
    axes.imshow(mosaic, extent=extent, aspect="auto", interpolation="none")
