"""`diagnosis.html`: the five answers of one study, then the figures behind them."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd
from plotly.offline import get_plotlyjs

from moonshape.analysis import phrases, sentences
from moonshape.analysis.accuracy import DETAILS, SIDES
from moonshape.analysis.found_sentences import is_one_group
from moonshape.analysis.measures import MIN_ROWS, MIN_UNITS
from moonshape.analysis.results import Results
from moonshape.base.files import read_json, write_text
from moonshape.base.sheets import read_csv
from moonshape.pages.found_section import found_section
from moonshape.pages.galleries import galleries
from moonshape.pages.render import NEWER_KEYS, render
from moonshape.pages.row_cards import Cards
from moonshape.pages.scatter import scatter_data

OURS = "moonshape"
MAX_GROUP_ROWS = 300  # of one table; groups.csv has all
LINKED = [
    "groups.csv",
    "accuracy.csv",
    "rows.csv",
    "found.csv",
    "target.csv",
    "estimates.csv",
    "summary.json",
]


def write_page(
    results: Results, path: str | Path, trained: bool | None = None, show_rows: bool = False
) -> None:
    """Write a study's page. It holds single rows' images, cells and ids only with `show_rows`.

    A `trained` study has a subset, and its page says how to get a model's weights. None: as its folder shows.
    """
    home = results.home
    trained = bool(home and (home / "subset.json").exists()) if trained is None else trained
    cards = Cards(home / "subset" if home and trained else None) if show_rows else None
    scatter, summary = scatter_data(results), NEWER_KEYS | results.summary
    estimates = _estimates(results.folder) if results.folder and results.get_zoo else None
    page = render(
        "diagnosis.html",
        summary=summary,
        headline=sentences.headline(results.summary),
        answers=zip(sentences.QUESTIONS, sentences.answers(results.summary, estimates), strict=True),
        sides=[phrases.side(summary, which) for which in phrases.SIDES],
        weights=sentences.weights_command if trained else None,
        shipped=results.shipped,
        found_nothing=is_one_group(summary) and summary.get("search"),
        scatter=scatter,
        plotly=get_plotlyjs() if scatter else "",
        keys=results.keys,
        front=_front(results),
        groups=_groups(results),
        details=_details(results) if results.groups is None else None,
        limits={"rows": MIN_ROWS, "clusters": MIN_UNITS, "table": MAX_GROUP_ROWS},
        estimates=estimates,
        found=found_section(home, cards) if home and summary.get("search") else None,
        failures=galleries(results, cards),
        show_rows=show_rows,
        links=_links(results) if results.folder == Path(path).absolute().parent else {},
    )
    write_text(path, page)


def _links(results: Results) -> dict[str, str]:
    """From a page in its study's folder: to the index, and to the files beside it."""
    folder = results.folder
    assert folder
    index = "../index.html" if folder == results.home else "../../index.html"
    return {"All studies": index} | {name: name for name in LINKED if (folder / name).exists()}


def _front(results: Results) -> list[dict[str, Any]]:
    """Each point of the Pareto front once, with the number of models on it."""
    front = results.accuracy.set_index("model").loc[results.summary["pareto_front"], SIDES].reset_index()
    return front.groupby(SIDES, sort=False)["model"].agg(["first", "size"]).reset_index().to_dict("records")


def _groups(results: Results) -> dict[str, list[dict[str, Any]]]:
    """For each attribute, each group and class as a mapping from a model's role to its row of groups.csv."""
    if results.groups is None:
        return {}
    found: dict[str, dict[tuple, dict[str, Any]]] = {}
    for row in results.groups.fillna({"class": ""}).to_dict("records"):
        found.setdefault(row["attribute"], {}).setdefault((row["group"], row["class"]), {})[row["role"]] = row
    # A table that would be too long loses its classes first.
    return {
        attribute: [row for (_, label), row in rows.items() if len(rows) <= MAX_GROUP_ROWS or not label]
        for attribute, rows in found.items()
    }


def _details(results: Results) -> pd.DataFrame:
    """An earlier release stored no groups.csv: the chosen models' scores on each group, and the median's."""
    table, choice = results.accuracy.set_index("model"), results.summary["choice"]
    groups = table.loc[:, table.columns.str.startswith(DETAILS)]
    picks = {pick["by"]: groups.loc[pick["model"]] for pick in choice["picks"]} if choice else {}
    return pd.DataFrame(picks | {"median": groups.median()})


def _estimates(folder: Path) -> dict[str, Any] | None:
    if not (folder / "estimates.json").exists():
        return None
    found = read_json(folder / "estimates.json")
    rows = read_csv(folder / "estimates.csv", text=["model", "method"])
    if rows.empty:
        return found | {"table": None}
    methods = sorted(rows["method"].unique(), key=lambda method: method != OURS)
    table = rows.pivot(index="model", columns="method", values="estimate")[methods]
    # Only our method's rows have an interval; the truth is the same on all of a model's rows.
    table = table.join(rows.reindex(columns=["model", "low", "high", "truth"]).groupby("model").first())
    errors = pd.DataFrame(found.get("errors") or [], columns=["method", "minority_share", "mae", "bias"])
    return found | {
        "table": table.sort_values(methods[0], ascending=False, kind="stable"),
        "methods": methods,
        "errors": errors.pivot(index="method", columns="minority_share").reindex(errors["method"].unique()),
        "figure": base64.b64encode((folder / "figures" / "estimates.png").read_bytes()).decode(),
    }
