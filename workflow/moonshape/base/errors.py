"""Errors that the user can mend, and parts of their messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A fault in the user's config or files. It is shown as its message alone, with no traceback."""


def suggestion(typed: object, choices: Iterable[str]) -> str:
    """A sentence that offers the valid choice nearest to what was typed."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(str(typed).lower(), by_lower_case, n=1, cutoff=0)
    return f"Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""


def some(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, and how many more there are."""
    shown = [f"'{value}'" if isinstance(value, str) else str(value) for value in values]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit:,} more" if len(shown) > limit else "")
