"""The lines with which a run of the workflow ends."""

from collections.abc import Iterable
from pathlib import Path

from moonshape.base.files import read_json

AFTER_A_FAILURE = """
Finished training is kept. The same command carries on from there, and with the target `partial`
it draws the figures of what has finished."""


def closing_lines(studies: Iterable[str], since: float) -> str:
    """Each study's fit, and where to look. It covers what was built after the time `since`."""
    folders = [Path("results", study, part) for study in studies for part in ("", "partial")]
    lines = []
    for folder in folders:
        page = folder / "diagnosis.html"
        if page.exists() and (folder.name != "partial" or page.stat().st_mtime >= since):
            summary = read_json(folder / "summary.json")
            r2 = "undefined" if summary["linear"]["r2"] is None else f"{summary['linear']['r2']:.2f}"
            lines += [
                f"{summary['study']}: {summary['n_models']} models, linear R2 {r2}, {summary['verdict']}",
                f"  {(folder / 'figures').absolute()}",
                f"  {page.absolute()}",
            ]
    return "\n".join(["", *lines])
