"""What the answers say of groups that the user did not give. It needs only the standard library."""

from moonshape.analysis.phrases import Summary, percent, percent_range
from moonshape.formats.search_modes import NONE_GIVEN, SOME_GIVEN


def is_one_group(summary: Summary) -> bool:
    """Whether a model was chosen, with no minority to compare."""
    return bool(summary["id_pick"]) and not summary["gap"]


def is_found(summary: Summary) -> bool:
    """Whether held-out rows confirmed a hidden group."""
    return bool((summary.get("search") or {}).get("confirmed"))


def how_found(summary: Summary) -> list[str]:
    """What the finding must add about where its groups came from, or about one that hides within them."""
    search = summary.get("search") or {"mode": None}
    if search["mode"] == SOME_GIVEN:
        found = [
            f"{search['inferred']:,} rows' attribute was inferred from the {search['given']:,} that have one."
        ]
        return [*found, f"Tried on those, it is right for {search['recall']:.0%} of the average group."]
    if not is_found(summary):
        return []
    if search["mode"] == NONE_GIVEN:
        return [
            "No attribute was given, so a model found this minority; found.csv lists it.",
            "It takes in some rows that are merely hard, which widens the gap.",
        ]
    worst = search["groups"][0]
    own, rest = (percent(worst["held_out"][side]) for side in ("group", "rest"))
    return [
        f"A model also found a group that lags inside “{worst['label']}/{worst['within']}”: on "
        f"{worst['share']:.0%} of those training rows a plain head scores {own}, against {rest} on the rest. "
        "found.csv lists them."
    ]


def without_groups(summary: Summary) -> list[list[str]]:
    """The first four answers of a study whose rows are all of one group."""
    search, pick = summary.get("search"), summary["id_pick"]
    if search and is_found(summary):
        own, rest = (percent(search["groups"][0]["held_out"][side]) for side in ("group", "rest"))
        finding = [
            f"Yes, in training. A model found a minority on which a plain head scores {own}, against {rest}.",
            "But no test row is in it, so the test scores say nothing of it: add some. found.csv lists it.",
        ]
    elif not search:
        finding = ["Not known: all labelled rows are of one group."]
    elif not search["searched"]:
        finding = ["Not known: no attribute was given, and there are too few rows to look for hidden groups."]
    else:
        finding = [
            "None was found: no attribute was given, and no hidden group held up on held-out rows.",
            "One can be missed if it is small, if the features hardly show it, or with under 2,000 rows.",
            "If you suspect one, give its attribute.",
        ]
    remedy = [f"{pick['model']}, the usual pick. It scores {percent_range(pick['id'])} overall."]
    unknown = ["Not known: it takes test rows of a minority."]
    return [finding, unknown, unknown, remedy]


def headline_without_groups(summary: Summary) -> str:
    if not (search := summary.get("search")):
        return "All labelled rows are of one group"
    if is_found(summary):
        return "A hidden minority is behind, and no test row is in it"
    return "No hidden group was found" if search["searched"] else "Too few rows to look for hidden groups"
