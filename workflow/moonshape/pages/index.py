"""`results/index.html`: the studies side by side."""

from collections.abc import Iterable
from pathlib import Path

from moonshape.analysis.accuracy import SIDES
from moonshape.analysis.results import load_study
from moonshape.base.files import write_text
from moonshape.pages.render import render


def write_index(summaries: Iterable[str | Path], path: str | Path) -> None:
    studies = [load_study(Path(summary).parent) for summary in summaries]
    cards = [
        (study.summary, (100 * study.accuracy[SIDES]).dropna().round(1).drop_duplicates().to_numpy())
        for study in studies
    ]
    write_text(path, render("index.html", studies=cards))
