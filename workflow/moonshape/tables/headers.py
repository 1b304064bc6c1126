"""Finding our columns among the user's headers."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from moonshape.base.errors import InputError, some, suggestion

UNNAMED = "unnamed"  # a first column without a header, as pandas and R write their index

# Our name for a column -> the headers that stand for it, best first. A header that the user chose is a `str`.
Names = Mapping[str, Sequence[str]]


def with_chosen(names: Names, chosen: Mapping[str, Any]) -> tuple[Names, list[str]]:
    """`names` with the user's `columns:` in place of ours, and the names that they gave."""
    given: dict[str, str] = {}
    for name, headers in chosen.items():
        given |= {name: headers} if isinstance(headers, str) else {f"{name}:{one}": one for one in headers}
    return {name: headers for name, headers in names.items() if name not in chosen} | given, list(given)


def listed(columns: Sequence[str], name: str) -> dict[str, str]:
    """The user's header -> the column's name, for each of the columns that were given as a list."""
    return {title.removeprefix(f"{name}:"): title for title in columns if title.startswith(f"{name}:")}


def find_columns(header: Sequence[str], names: Names) -> dict[str, int]:
    """Where our columns stand. Those that the user chose come first, and may share a header."""
    keys = {header_key(text): index for index, text in enumerate(header) if text}
    found = {}
    for name, wanted in names.items():
        if isinstance(wanted, str) and header_key(wanted) in keys:
            found[name] = header.index(wanted) if wanted in header else keys[header_key(wanted)]
    for name, known in names.items():
        places = [] if isinstance(known, str) else [keys.get(header_key(text)) for text in known]
        for index in [index for index in places if index is not None and index not in found.values()][:1]:
            found[name] = index
    return found


def titles(header: Sequence[str], found: Mapping[str, int]) -> dict[str, int]:
    """Each column's title, which is our name where we have one, and its place."""
    keys = Counter(map(header_key, header))
    ours = {index: [name for name in found if found[name] == index] for index in found.values()}
    places = [
        (title, index)
        for index, text in enumerate(header)
        for title in ours.get(index) or [f"{text} (2)" if text in found else text]  # another took its name
        if title
    ]
    repeated = [header[index] for index in ours if keys[header_key(header[index])] > 1]
    if repeated := repeated or [title for title, n in Counter(title for title, _ in places).items() if n > 1]:
        raise InputError(f"more than one column is called {some(repeated)}.")
    return dict(places)


def lacking_column(header: Sequence[str], names: Names, required: Sequence[str]) -> InputError:
    """The error for a header without all `required` columns. No column that has a use is suggested."""
    if not any(header):
        return InputError("the table is empty.")
    found = find_columns(header, names)
    name = next(name for name in [*required, *names] if name not in found)
    wanted = names[name] if isinstance(names[name], str) else names[name][0]
    hint = suggestion(wanted, [text for index, text in enumerate(header) if index not in found.values()])
    advice = f"Name yours under `columns: {{{name.partition(':')[0]}: ...}}`."
    return InputError(
        f"no column is called '{wanted}' among {some(header, 12)}. {f'{hint} {advice}'.strip()}"
    )


def is_match(title: str, pattern: str) -> bool:
    """Whether the user's header, or a pattern such as `seed*`, names this column."""
    return fnmatchcase(title, pattern) or (header_key(title) == header_key(pattern) and "*" not in pattern)


@lru_cache(maxsize=1024)
def header_key(header: str) -> str:
    """A header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", header.casefold()) or header


def words(header: str) -> list[str]:
    """The runs of letters in a header, in lower case: `ageYears_2` has `age` and `years`."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header).casefold())
