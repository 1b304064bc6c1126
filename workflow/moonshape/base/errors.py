"""Errors that the user can mend, and parts of their messages."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import product

ALIKE = 0.75  # the share of their letters that a slip and its word have in common
SWAPPED = 0.9  # what two exchanged letters count as, however short the word
NEGATIONS = {"no", "non", "not"}
PREFIXES = NEGATIONS | {"un", "in", "ab", "fe", "wo"}  # as in unlabelled, abnormal and female
OPPOSITES = [
    {"majority", "minority"},
    {"min", "max"},
    {"train", "test"},
    {"low", "high"},
    {"north", "south"},
    {"east", "west"},
    {"indoor", "outdoor"},
    {"include", "exclude"},
]


class InputError(ValueError):
    """A fault in the user's config or files. It is shown as its message alone, with no traceback."""


def suggestion(typed: object, choices: Iterable[str]) -> str:
    """A sentence that offers the one choice of which `typed` looks like a slip, or "" if there is none."""
    text = str(typed).casefold()
    scores = {choice: _likeness(text, choice.casefold()) for choice in choices}
    best = max(scores.values(), default=0)
    nearest = [choice for choice, score in scores.items() if score == best]
    return f"Did you mean '{nearest[0]}'?" if best >= ALIKE and len(nearest) == 1 else ""


def _likeness(typed: str, choice: str) -> float:
    """From 0 to 1. Opposites get 0, though they are often spelled alike."""
    matcher = SequenceMatcher(None, choice, typed)
    if matcher.quick_ratio() < ALIKE:
        return 0
    ours, theirs = (set(re.findall(r"[^\W\d_]+", text)) for text in (typed, choice))
    if (ours ^ theirs) & NEGATIONS or any(
        _are_opposite(*sorted(pair, key=len)) for pair in product(ours - theirs, theirs - ours)
    ):
        return 0
    is_swap = sorted(typed) == sorted(choice) and sum(a != b for a, b in zip(typed, choice, strict=True)) == 2
    return max(matcher.ratio(), SWAPPED * is_swap)


def _are_opposite(short: str, long: str) -> bool:
    return {short, long} in OPPOSITES or (long.endswith(short) and long.removesuffix(short) in PREFIXES)


def some(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, and how many more there are."""
    shown = [f"'{value}'" if isinstance(value, str) else str(value) for value in values]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit:,} more" if len(shown) > limit else "")
