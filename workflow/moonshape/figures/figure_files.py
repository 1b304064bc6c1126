"""The figure rules' work, from a study's folder to files."""

import gc
from collections.abc import Collection, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from moonshape.analysis.results import Results, load_study
from moonshape.base.logs import log
from moonshape.config import figure_keys as config
from moonshape.figures import plots
from moonshape.figures.sheet import MEDIUM, SIDE, Unsupported, new_sheet, save
from moonshape.figures.wording import wrapped


def draw(figure: config.Figure, studies: Sequence[Results], images: Collection[str] = ()) -> Figure:
    """`images` names the studies whose images may be shown."""
    options = figure.model_dump(include={"by", "columns"}, exclude_none=True)
    if figure.kind == "samples":
        options["images"] = images
    drawn: Figure = getattr(plots, figure.kind.replace("-", "_"))(*studies, **options)
    return drawn


def write_figure(png: str, figure: config.Figure, summaries: list[str], images: Collection[str]) -> None:
    save(draw(figure, [load_study(Path(summary).parent) for summary in summaries], images), png)


def write_study_figures(summary: str, promised: list[str], details: str, images: Collection[str]) -> None:
    """Write each `promised` PNG, and into the folder `details` whatever else the study's data allows."""
    study, paths = load_study(Path(summary).parent), {Path(png).stem: png for png in promised}
    gc.freeze()  # a fifth of the time went into scanning the imported libraries for garbage
    Path(details).mkdir(parents=True, exist_ok=True)
    for kind in config.OF_ONE_STUDY:
        try:
            figure = draw(config.Figure(kind=kind, studies=[study.name]), [study], images)
        except Unsupported as reason:
            log.info("No %s figure: %s", kind, reason)
            if kind not in paths:
                continue
            figure = _notice(study, reason)
        save(figure, paths.get(kind) or Path(details) / f"{kind}.png")


def _notice(study: Results, reason: Unsupported) -> Figure:
    with new_sheet([study], 1) as sheet:
        axes = sheet.panel(study.title)
        axes.set_axis_off()
        axes.text(0, 0.5, wrapped(f"This figure needs {reason.needs}.", SIDE, MEDIUM))
    return sheet
