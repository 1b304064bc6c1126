"""`diagnosis.html`: the verdict, the scatter and the model choice of one study."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd
from plotly.offline import get_plotlyjs

from moonshape.analysis.results import Results
from moonshape.base.files import read_json, write_text
from moonshape.base.sheets import read_csv
from moonshape.pages.render import render
from moonshape.pages.scatter import scatter_data

OURS = "moonshape"


def write_page(results: Results, path: str | Path, trained: bool = False) -> None:
    """Write a study's page. That of a `trained` study says how to get a chosen model's weights."""
    scatter = scatter_data(results)
    page = render(
        "diagnosis.html",
        summary=results.summary,
        scatter=scatter,
        plotly=get_plotlyjs() if scatter else "",
        keys=results.keys,
        front=results.accuracy.set_index("model").loc[results.summary["pareto_front"]],
        details=_details(results),
        estimates=_estimates(results.folder) if results.folder and results.get_zoo else None,
        trained=trained,
    )
    write_text(path, page)


def _details(results: Results) -> dict[str, pd.DataFrame]:
    """For each kind of group in the table: the chosen models' scores, and the median model's."""
    table, choice = results.accuracy.set_index("model"), results.summary["choice"]
    picks = {pick["by"]: pick["model"] for pick in choice["picks"]} if choice else {}
    details = {}
    for kind in ("subpopulation", "cell", "recall"):
        groups = table.loc[:, table.columns.str.startswith(f"{kind}:")]
        if not groups.empty:
            scores = {by: groups.loc[model] for by, model in picks.items()} | {"median": groups.median()}
            details[kind] = pd.DataFrame(scores).rename(index=lambda name: name.partition(":")[2])
    return details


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
        "table": table.sort_values(methods[0], ascending=False),
        "methods": methods,
        "errors": errors.pivot(index="method", columns="minority_share").reindex(errors["method"].unique()),
        "figure": base64.b64encode((folder / "figures" / "estimates.png").read_bytes()).decode(),
    }
