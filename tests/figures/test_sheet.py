"""Layout, fonts and names that are long or not Latin."""

import errno
import os
import warnings
from functools import partial
from itertools import combinations

import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import rc_context
from matplotlib.font_manager import fontManager

from moonshape.base.logs import log
from moonshape.figures import fonts
from moonshape.figures.marks import dots, frame, groups
from moonshape.figures.sheet import DPI, SIDE, add_legend, new_sheet, save
from moonshape.figures.wording import kept_apart

LONG = "Chest radiographs of three hospitals, with and without a drain, WHERE WIDE WORDS MATTER MOST"


def sheet_of(*texts, columns=2):
    with new_sheet([], columns) as sheet:
        for text in texts:
            axes = sheet.panel(text, text)
            frame(axes, (0, 1), [text, text])
            add_legend(axes, [(dots(axes, [0], [1]), f"{text} {size} {text}") for size in ("small", "large")])
    return sheet


@pytest.fixture
def system_fonts(monkeypatch):
    """The list of this machine's font files, which starts empty."""
    paths = []
    monkeypatch.setattr(fonts, "findSystemFonts", lambda: paths)
    monkeypatch.setattr(log, "propagate", True)
    caches = [fonts._system_fonts, fonts._system_family, fonts._say_that_a_font_is_missing]
    for cached in caches:
        cached.cache_clear()
    yield paths
    for cached in caches:
        cached.cache_clear()


def write_font(path, character):
    """A font whose one character is a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 900))
    pen.lineTo((1000, 0))
    pen.closePath()
    font, glyphs = FontBuilder(1000), {".notdef": TTGlyphPen(None).glyph(), "one": pen.glyph()}
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({ord(character): "one"})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=900, descent=-100)
    font.setupNameTable({"familyName": "Triangle", "styleName": "Regular", "psName": "Triangle"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return str(path)


def test_long_texts_wrap_whole_and_panels_keep_their_size():
    sheet = sheet_of(LONG, "short", "x" * 5000, "W" * 90)
    assert sheet.axes[0].get_title("left").split() == LONG.split()
    boxes = [axes.get_tightbbox() for axes in sheet.axes]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    for axes, box, note in zip(sheet.axes, boxes, sheet.texts, strict=True):
        assert sheet.bbox.contains(*box.min) and sheet.bbox.contains(*box.max)
        assert axes.bbox.size == pytest.approx(SIDE * DPI / 72, rel=0.03)
        parts = [note, axes._left_title, axes.xaxis.label, axes.get_legend()]
        assert not any(
            a.get_window_extent().overlaps(b.get_window_extent()) for a, b in combinations(parts, 2)
        )
        assert len({text.get_text() for text in axes.get_legend().texts}) == 2


def test_a_system_font_sets_what_the_usual_one_lacks(system_fonts, tmp_path, caplog):
    (tmp_path / "broken.ttf").write_text("no font")
    system_fonts += [str(tmp_path / "broken.ttf"), write_font(tmp_path / "triangle.ttf", "鸟")]
    sheet = sheet_of("bird 鸟")
    save(sheet, tmp_path / "sheet.png")
    assert b"Triangle" in (tmp_path / "sheet.pdf").read_bytes()
    assert not caplog.records


def test_without_such_a_font_there_is_one_notice(system_fonts, tmp_path, caplog):
    with warnings.catch_warnings(action="error"):
        for text in ("陆地鸟", "पक्षी"):
            save(sheet_of(text), tmp_path / "sheet.png")
    assert ["Install one" in record.message for record in caplog.records] == [True]


def test_a_pdf_embeds_truetype_and_is_the_same_each_time(tmp_path):
    for name in "ab":
        save(sheet_of("птица, R² “0.5”"), tmp_path / f"{name}.png")
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert b"/CIDFontType2" in pdf and b"/Type3" not in pdf
    assert pdf == (tmp_path / "b.pdf").read_bytes()


def test_a_returned_figure_can_be_relabelled_beyond_latin(tmp_path):
    sheet = sheet_of("birds")
    sheet.axes[0].set_xlabel("Δ ≥ 5 in Łódź")
    with warnings.catch_warnings(action="error"):
        sheet.canvas.draw()


def test_a_full_home_folder_leaves_the_usual_font(monkeypatch, tmp_path):
    def full(*_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(fonts, "get_cachedir", lambda: tmp_path)
    uncached = partial(fonts._latin_family.__wrapped__, fontManager.findfont("DejaVu Sans"))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert uncached() == []
    assert not list(tmp_path.iterdir())


def test_the_users_choice_of_font_is_kept():
    with rc_context({"font.family": "DejaVu Serif"}):
        font = sheet_of("birds").axes[0].xaxis.label.get_fontproperties()
    assert fontManager.findfont(font).endswith("DejaVuSerif.ttf")


@given(st.lists(st.text("ab ", max_size=30), min_size=1, unique=True), st.text("xy", max_size=40))
def test_names_stay_apart_when_shortened(names, shared):
    short = kept_apart([f"{shared}{name}{shared}" for name in names], 12)
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= 12 + len(f"{len(names)}: ")


def test_shortening_keeps_the_part_that_differs():
    names = [f"vit_large_patch14_clip_{size}.laion2b_ft_in12k_in1k" for size in (224, 336)]
    assert [size in name for size, name in zip(("224", "336"), kept_apart(names, 16), strict=True)] == [
        True
    ] * 2


def test_a_seed_is_written_in_full():
    assert list(groups(pd.Series([20261101, 20261102, None]))) == ["20261101", "20261102", "(none)"]
