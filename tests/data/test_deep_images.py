"""Files of over 8 bits, written by other libraries than read them where there is one."""

import io

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from moonshape.data.arrange import HEADER
from moonshape.data.images import decode, decode_all

SHADES = np.random.default_rng(0).integers(0, 256, (32, 32, 3))
SHADES[0, 0] = 255


def stored(folder, *contents):
    decoding, found = decode_all(contents, 32, folder / "rows", 1)
    assert [row.problem for row in found] == [""] * len(found)
    return np.fromfile(folder / "rows", np.uint8, offset=HEADER).reshape(-1, decoding.side, decoding.side, 3)


def tiff(values, planar=False, alpha="unassalpha", **options):
    channels, file = values.shape[2], io.BytesIO()
    options = {"photometric": "rgb" if channels > 2 else "minisblack"} | options
    if channels in (2, 4):
        options["extrasamples"] = [alpha]
    if channels > 1:
        options["planarconfig"] = "separate" if planar else "contig"
    tifffile.imwrite(file, (np.moveaxis(values, 2, 0) if planar else values).squeeze(), **options)
    return file.getvalue()


def levels(white, dtype, channels=3):
    """`SHADES` up to `white`, with an opaque alpha as the second or fourth channel."""
    values = SHADES[..., : 3 if channels > 2 else 1] * (white / 255)
    is_float = np.dtype(dtype).kind == "f"
    alpha = [np.full((32, 32), 1 if is_float else np.iinfo(dtype).max)] * (channels in (2, 4))
    return np.dstack([values if is_float else values.round(), *alpha]).astype(dtype)


def expected(channels):
    return SHADES if channels > 2 else SHADES[..., [0, 0, 0]]


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("white", "dtype"),
    [(4095, "u2"), (65535, ">u2"), (1023, "i2"), (4095, "u4"), (1, "f2"), (1, "f4"), (255, "f8")],
)
def test_a_tiff_of_any_depth_and_layout_keeps_its_shades(tmp_path, channels, white, dtype):
    values = levels(white, dtype, channels)
    files = tiff(values), tiff(values, planar=True), tiff(values, compression="lzw", tile=(16, 16))
    assert (stored(tmp_path, *files) == expected(channels)).all()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("white", [1023, 4095, 65535])
def test_a_16_bit_png_keeps_its_shades(tmp_path, channels, white):
    content = imagecodecs.png_encode(levels(white, "u2", channels).squeeze())
    assert (stored(tmp_path, content) == expected(channels)).all()


def test_other_forms_of_12_bit_colour_keep_their_shades(tmp_path):
    values = levels(4095, "u2")
    forms = [
        b"P6 32 32 65535\n" + values.astype(">u2").tobytes(),
        bytes(imagecodecs.jpeg2k_encode(values, reversible=True)),
        bytes(imagecodecs.jpeg2k_encode(SHADES.astype(np.uint8), reversible=True)),
        cv2.imencode(".tif", values[..., ::-1])[1].tobytes(),
        tiff(values, photometric="minisblack"),  # three bands that are not marked as colour
        tiff(values, bitspersample=12),
        tiff(levels(4095, "u2", 4), alpha="unspecified"),
        values,
    ]
    assert (stored(tmp_path, *forms) == SHADES).all()


def test_colour_and_grey_share_one_scale(tmp_path):
    grey, colour = np.full((8, 8, 1), 4095, np.uint16), np.full((8, 8, 3), [0, 819, 273], np.uint16)
    assert stored(tmp_path, tiff(grey), imagecodecs.png_encode(colour))[:, 0, 0].tolist() == [
        [255] * 3,
        [0, 51, 17],
    ]


@pytest.mark.parametrize(
    ("pixel", "alpha", "shown"),
    [
        ([819, 819, 819, 4095], "unassalpha", 51),  # the alpha has 12 bits too
        ([60_000, 0, 0, 0], "unassalpha", 255),  # and what it hides does not darken the other image
        ([0, 0, 0, 13_107], "unassalpha", 204),
        ([819, 819, 819, 13_107], "assocalpha", 255),
    ],
)
def test_deep_transparency_is_shown_on_white(tmp_path, pixel, alpha, shown):
    files = tiff(np.full((8, 8, 4), pixel, np.uint16), alpha=alpha), tiff(np.full((8, 8, 3), 4095, np.uint16))
    assert stored(tmp_path, *files)[:, 0, 0].tolist() == [[shown] * 3, [255] * 3]


def test_a_grey_png_s_transparent_level_is_shown_on_white(tmp_path):
    Image.fromarray(np.array([[7, 819]] * 2, np.uint16)).save(tmp_path / "keyed.png", transparency=7)
    assert stored(tmp_path, str(tmp_path / "keyed.png"))[0, 0, :, 0].tolist() == [255, 204]


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_deep_tiff_is_turned_upright(tmp_path, dtype, channels):
    turned = tiff(np.rot90(levels(4095, dtype, channels)), extratags=[(274, "H", 1, 6, True)])
    assert (stored(tmp_path, turned) == expected(channels)).all()


def test_one_deep_image_is_decoded_as_its_study_was(tmp_path):
    files = [tiff(levels(4095, "u2")), tiff(levels(4095, "u2") // 5)]
    decoding, _ = decode_all(files, 32, tmp_path / "rows", 1)
    assert np.abs(decode(files[1], decoding)[0] - SHADES / 5).max() < 0.6


def test_deep_files_that_cannot_be_shown_are_named(tmp_path):
    png, floats = imagecodecs.png_encode(levels(4095, "u2")), tiff(levels(1, "f4"))
    bands = tiff(np.ones((8, 8, 6), np.float32), photometric="minisblack")
    _, found = decode_all([png[: len(png) // 2], floats[: len(floats) // 2], bands], 32, tmp_path / "rows", 1)
    assert [row.problem.split()[0] for row in found[:2]] == ["unreadable"] * 2
    assert "neither grey nor RGB" in found[2].problem
