"""The fonts that a text is set in: matplotlib's own, and the system's for the scripts that it lacks."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from fontTools import subset
from matplotlib import get_cachedir, rcParams
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font
from matplotlib.ft2font import FT2Font

from moonshape.base.digests import digest, file_digest
from moonshape.base.files import atomic
from moonshape.base.logs import log

LATIN = "Moonshape Latin"
LATIN_CHARACTERS = "".join(map(chr, range(0x20, 0x100))) + "“”…π₀₁\N{MINUS SIGN}"


def families(text: str) -> list[str]:
    """Font families for a text. Each character is set in the first that has it."""
    usual = list(rcParams["font.family"])
    first = _latin_family(findfont(FontProperties(family=usual)))
    return [*first, *usual, *borrowed_families(text)]


def borrowed_families(text: str) -> list[str]:
    """The system's font families for those characters of a text that the usual fonts lack."""
    if text.isascii():
        return []
    usual = [get_font(findfont(FontProperties(family=[family]))) for family in rcParams["font.family"]]
    codes = [ord(character) for character in dict.fromkeys(text) if character.isprintable()]
    lacking = [code for code in codes if not any(font.get_char_index(code) for font in usual)]
    return [family for family in dict.fromkeys(map(_system_family, lacking)) if family]


@cache
def _system_family(code: int) -> str | None:
    for path in _system_fonts():
        if code in _characters(path):
            return _added(path)
    _say_that_a_font_is_missing()
    return None


@cache
def _system_fonts() -> list[str]:
    """Upright sans-serif fonts first. matplotlib's own list would miss a font that was installed later."""
    ranks = {}
    for path in findSystemFonts():
        with suppress(OSError, RuntimeError):  # not a font that FreeType reads
            font = FT2Font(path)
            # Colour emoji are bitmaps, which matplotlib cannot draw. Last Resort has only placeholders.
            if font.scalable and "lastresort" not in font.postscript_name.lower():
                name = font.family_name
                ranks[path] = (font.style_name not in ("Regular", "Book"), "Sans" not in name, name, path)
    return sorted(ranks, key=ranks.__getitem__)


@cache
def _characters(path: str) -> frozenset[int]:
    return frozenset(FT2Font(path).get_charmap())


@cache
def _added(path: str) -> str:
    fontManager.addfont(path)
    return FT2Font(path).family_name


@cache
def _say_that_a_font_is_missing() -> None:
    log.warning(
        "No font on this machine has all the characters of this study's names, so its figures show boxes. "
        "Install one that has, such as Noto Sans CJK for Chinese, Japanese or Korean."
    )


@cache
def _latin_family(path: str) -> list[str]:
    """A copy of matplotlib's default font with the common characters alone; nothing for another font.

    Each PDF embeds a part of its font, and cutting that from the whole font took longer than drawing.
    The copy is kept in matplotlib's cache folder.
    """
    if Path(path).name != "DejaVuSans.ttf":
        return []
    copy = Path(get_cachedir(), f"moonshape-{digest([file_digest(path), LATIN_CHARACTERS])[:12]}.ttf")
    if not copy.exists():
        with suppress(OSError):  # a home that is full only makes figures slower
            _write_latin(path, copy)
    return [_added(str(copy))] if copy.exists() else []


def _write_latin(path: str, copy: Path) -> None:
    options = subset.Options(drop_tables=["FFTM", "GDEF", "GPOS", "GSUB", "MATH"], legacy_kern=True)
    cutter = subset.Subsetter(options)
    cutter.populate(text=LATIN_CHARACTERS)
    with subset.load_font(path, options) as font, atomic(copy) as scratch:
        cutter.subset(font)
        for record in font["name"].names:  # the font's licence wants a changed copy renamed
            names = {1: LATIN, 4: LATIN, 6: LATIN.replace(" ", ""), 16: LATIN}
            record.string = names.get(record.nameID, record.string)
        font.save(scratch)
