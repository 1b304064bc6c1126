"""Fitting users' names into a figure: wrapped where there is room, and else shortened but kept apart."""

import textwrap
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from moonshape.figures.fonts import families

MAX_CHARACTERS = 200  # of a wrapped text


def width(line: str, size: float) -> float:
    """Of one line at a font size, in points."""
    return _width(line, FontProperties(family=families(line), size=size))


@lru_cache(4096)
def _width(line: str, font: FontProperties) -> float:
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]


def wrapped(text: object, room: float, size: float) -> str:
    """The text at a font size, broken into lines of at most `room` points."""
    lines = [whole := shortened(text, MAX_CHARACTERS)]
    while lines and (widest := max(width(line, size) for line in lines)) > room:
        longest = max(map(len, lines))
        lines = textwrap.wrap(whole, max(1, min(longest - 1, round(longest * room / widest) + 3)))
        if longest == 1:
            break
    return "\n".join(lines)


def shortened(text: object, length: int) -> str:
    """One line that fits. Both ends stay, since long names often differ only at one."""
    line = " ".join(str(text).split())
    return line if len(line) <= length else f"{line[: length // 2]}…{line[1 - (length + 1) // 2 :]}"


def kept_apart(names: Sequence[str], length: int) -> list[str]:
    """Each name shortened. Where two would look alike, all lose what they share, or else get a number."""
    start, end = (max(0, _shared([name[::way] for name in names]) - length // 4) for way in (1, -1))
    differing = ["…" * bool(start) + name[start : len(name) - end] + "…" * bool(end) for name in names]
    for attempt in (names, differing):
        if len(set(short := [shortened(name, length) for name in attempt])) == len(set(names)):
            return short
    return [f"{number}: {shortened(name, length)}" for number, name in enumerate(names, 1)]


def _shared(names: Sequence[str]) -> int:
    """How many characters all names start with."""
    return len(list(takewhile(lambda characters: len(set(characters)) == 1, zip(*names, strict=False))))
