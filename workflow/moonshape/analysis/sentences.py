"""The five answers in plain sentences, for the page and the terminal. It needs only the standard library."""

import shlex
from typing import Any

Summary = dict[str, Any]

QUESTIONS = [
    "Is anyone behind?",
    "Will better models close the gap?",
    "Why?",
    "Which model should I ship?",
    "How is it doing on new data?",
]
SIDES = ("majority", "minority")


def answers(summary: Summary, estimate: dict[str, float] | None = None) -> list[str]:
    """A short paragraph for each of `QUESTIONS`. Ranges in brackets are 95% intervals.

    `estimate` is the interval of the shipped model's accuracy on the unlabelled rows, if it is known.
    """
    if "finding" not in summary:
        unknown = "An earlier release stored this study. Build it again to learn this."
        return [unknown, summary["meaning"], unknown, unknown, unknown]
    parts = [
        _finding(summary),
        _trend(summary),
        _cause(summary),
        _remedy(summary),
        _new_data(summary, estimate),
    ]
    return [" ".join(sentences) for sentences in parts]


def headline(summary: Summary) -> str:
    """The finding in a few words."""
    if "finding" not in summary:
        return f"Verdict on the shape: {summary['verdict']}"
    if summary["finding"] == "no-gap":
        return "No group is behind"
    if summary["finding"] == "unclear":
        return "It is unclear whether a group is behind"
    gap, clearest = summary["gap"], summary["differences"][0]
    if (gap["estimate"] if gap["low"] is None else gap["low"]) > summary["gap_threshold"]:
        verb = "are" if len(summary["subpopulations"]) > 2 else "is"
        minority = _group(summary, summary["names"]["minority"])
        return _capital(f"{minority} {verb} {gap['estimate']:.0f} points behind")
    points = clearest["difference"]["estimate"]
    behind = _group(summary, clearest["group" if points > 0 else "reference"])
    return _capital(f"{behind} is {abs(points):.0f} points behind{_on_class(clearest)}")


def weights_command(study: str, model: str) -> str:
    """The command that gives a trained model's weights."""
    return "snakemake --cores 8 " + shlex.quote(f"results/{study}/models/{model}/model.safetensors")


def side(summary: Summary, which: str) -> str:
    """The majority or the minority, with its own name if it has one."""
    name = summary.get("names", {}).get(which, which)
    return f"the {which}" if name == which else f"the {which} ({name})"


def _finding(summary: Summary) -> list[str]:
    pick, threshold = summary["id_pick"], summary["gap_threshold"]
    if not pick:
        return ["Unclear: it takes a model, and labelled test rows of both the majority and the minority."]
    by = "overall" if pick["id"] else "on the majority"
    gap = summary["gap"]
    direction = "behind" if gap["estimate"] >= 0 else "ahead"
    found = [
        {"gap": "Yes.", "no-gap": "No.", "unclear": "Unclear."}[summary["finding"]],
        f"The usual pick, the model that does best {by}, scores {_percent(pick['majority'])} on "
        f"{side(summary, 'majority')} and {_percent(pick['minority'])} on {side(summary, 'minority')}: "
        f"{_points(gap if direction == 'behind' else _negated(gap))} {direction}.",
    ]
    each = next(iter(summary["differences"]), None)
    if each and each["clear"] and abs(each["difference"]["estimate"] - gap["estimate"]) > 0.5:
        found.append(
            f"The clearest difference is{_on_class(each) or ' overall'}: "
            f"{each['score']:.0%} for {_group(summary, each['group'])} "
            f"against {each['reference_score']:.0%} for {_group(summary, each['reference'])}."
        )
    elif summary["finding"] == "no-gap":
        found.append(f"No group that is large enough to judge differs by more than {threshold:g} points.")
    elif summary["finding"] == "unclear" and gap["low"] is None:
        found.append("Give `test_size` to learn whether that is more than noise.")
    elif summary["finding"] == "unclear" and not summary["n_comparisons"]:
        found.append("The groups have too few test rows to be compared.")
    elif summary["finding"] == "unclear":
        found.append(f"The test rows neither show nor rule out a difference of over {threshold:g} points.")
    if (chance := summary["chance"]) and summary["n_comparisons"]:
        minority, level = pick["minority"], chance["level"]
        if minority["estimate"] <= level:
            found.append(f"The minority is at or below chance, which is {level:.0%}.")
        elif minority["low"] is not None and minority["low"] <= level < pick["majority"]["low"]:
            found.append(f"The minority cannot be told from chance, which is {level:.0%}.")
        elif chance["n_models"] >= summary["n_baseline"] / 4:
            found.append(
                f"{chance['n_models']:,} of {summary['n_baseline']:,} models beat chance ({level:.0%}) "
                "on the majority alone."
            )
    return found


def _trend(summary: Summary) -> list[str]:
    if slope := summary["slope"]:
        strong, rate = summary["stronger"], _number(slope, 2)
        among = f"Among the stronger models ({strong['low']:.0%} to {strong['high']:.0%} on the majority)"
        if summary["trend"] == "falls":
            cost = _number(_negated(slope), 2)
            found = [
                "No: better models make it worse.",
                f"{among}, each point gained there costs the minority {cost}.",
            ]
        elif summary["trend"] == "flat":
            found = [
                "No.",
                f"{among}, the minority stays where it is: each point gained there brings it {rate}.",
            ]
        elif summary["trend"] == "unclear":
            found = ["Unclear.", f"{among}, each point gained there brings the minority {rate}."]
        else:
            lead = "Not clearly: the minority rises, but perhaps no faster than the majority."
            if slope["low"] > 1:
                lead = "They narrow it: the minority rises faster than the majority."
            elif slope["high"] < 1:
                lead = "No: the minority rises, but more slowly than the majority."
            found = [lead, f"{among}, each point gained there brings the minority {rate}."]
    else:
        found = ["Unclear.", summary["trend_reason"]]
    if summary["finding"] == "no-gap" and summary["trend"] != "falls":
        found[0] = "There is none to close."
    if (turn := summary["turning_point"]) is not None:
        shape = "peaks" if summary["peak"] else "is lowest"
        found.append(f"The minority {shape} where the majority is near {turn:.0%}.")
    if spread := summary["spread"]:
        found.append(
            f"Models that all score about {spread['majority_accuracy']:.0%} on the majority range from "
            f"{spread['low']:.0%} to {spread['high']:.0%} on the minority, so the majority alone is no guide."
        )
    if leaves := summary["departure"]:
        where, height = ("above", leaves) if leaves["estimate"] > 0 else ("below", _negated(leaves))
        found.append(f"The strongest tenth leave the line of the others, {_points(height)} {where} it.")
    return found


def _cause(summary: Summary) -> list[str]:
    cause, gap = summary["cause"], summary["gap"]
    if not cause:
        if not summary["recommended"]:
            return ["Not known: the groups have too few test rows."]
        return [
            "Not known: it takes predictions of models trained by `erm`, `decorrelate` and `reweight`, "
            "as a study without a `grid` has."
        ]
    parts = (
        f"a shortcut accounts for {_points(cause['shortcut'])}, rarity for {_number(cause['rarity'])}, "
        f"and {_number(cause['remaining'])} remain."
    )
    if gap["low"] <= 0:
        return [
            f"The minority as a whole is not clearly behind, so the split of that gap says little: {parts}"
        ]
    meanings = {
        "shortcut": "The models lean on the attribute, which goes with the label in training: rebalance.",
        "rarity": f"Training has too little of “{cause['rarest']}”: collect more of it, or weight it up.",
        "remaining": "What remains outlasts rebalancing: look at that group's task, inputs and labels.",
    }
    leads = {"shortcut": "a shortcut", "rarity": "rarity", "remaining": "neither a shortcut nor rarity"}
    clear = sorted((key for key in leads if cause[key]["low"] > 0), key=lambda key: -cause[key]["estimate"])
    if not clear:
        return ["Unclear.", f"Of the gap, {parts}"]
    share = cause[clear[0]]["estimate"] / gap["estimate"]
    lead = f"{'Mostly' if share > 0.5 else 'Partly'} {leads[clear[0]]}."
    return [lead, f"Of the gap, {parts}", *(meanings[key] for key in clear)]


def _remedy(summary: Summary) -> list[str]:
    best, usual = summary["recommended"], summary["id_pick"]
    if not best:
        return ["None can be recommended: the groups have too few test rows."]
    worst = f"{_percent(best['worst_group'])} on its worst group, {_group(summary, best['worst_group_name'])}"
    if best["model"] == usual["model"]:
        return [f"{best['model']}, the usual pick: no other model beats it. It scores {worst}."]
    gain, cost = best["gain"], best["id_cost"]
    where = "overall" if usual["id"] else "on the majority"
    price = f"costs {_points(cost)}" if cost["estimate"] >= 0 else f"gains {_points(_negated(cost))}"
    before = best["worst_group"]["estimate"] - gain["estimate"] / 100  # on the same rows
    if gain["low"] is None or gain["low"] > 0:
        return [
            f"{best['model']}. It scores {worst}.",
            f"That is {_points(gain)} above the usual pick's {before:.0%}, and it {price} {where}.",
        ]
    return [
        f"No model clearly beats the usual pick, {usual['model']}.",
        f"The best bet is {best['model']}, with {worst}.",
        f"That is a change of {_points(gain)}, and it {price} {where}.",
    ]


def _new_data(summary: Summary, estimate: dict[str, float] | None) -> list[str]:
    if not summary["n_target"]:
        need = "each model's predictions, also on" if summary["source"] == "accuracies" else "a `target` of"
        return [f"Not known: it takes {need} unlabelled rows."]
    rows = f"the {summary['n_target']:,} unlabelled rows"
    if not estimate:
        return [
            f"For {rows}, target.csv has that model's predictions, and estimates.csv its estimated accuracy."
        ]
    return [
        f"On {rows}, that model's accuracy is an estimated {_percent(estimate)} "
        f"({estimate['low']:.0%} to {estimate['high']:.0%}). Its predictions are in target.csv."
    ]


def _group(summary: Summary, name: str) -> str:
    """A group within a sentence. A side that is named by a list of cells goes by its role."""
    for which in SIDES:
        if summary["names"][which] == name and (name == which or (", " in name and "/" in name)):
            return f"the {which}"
    return name if name.startswith("the ") else f"“{name}”"


def _on_class(difference: dict[str, Any]) -> str:
    return "" if difference["class"] is None else f" on the class “{difference['class']}”"


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _percent(found: dict[str, float]) -> str:
    return f"{found['estimate']:.0%}"


def _negated(found: dict[str, Any]) -> dict[str, Any]:
    swapped = {"estimate": found["estimate"], "low": found["high"], "high": found["low"]}
    return {key: None if value is None else -value for key, value in swapped.items()}


def _number(found: dict[str, Any], digits: int = 1, unit: str = "") -> str:
    text = f"{found['estimate']:z.{digits}f}{unit}"
    return (
        text
        if found["low"] == found["high"]
        else f"{text} ({found['low']:z.{digits}f} to {found['high']:z.{digits}f})"
    )


def _points(found: dict[str, Any]) -> str:
    return _number(found, unit=" points")
