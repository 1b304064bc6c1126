import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from miniatures import save
from moonshape.base.errors import InputError
from moonshape.data import images
from moonshape.data.arrange import HEADER
from moonshape.data.images import Decoding, decode_all


def decode(folder, *files, side=16, **keys):
    decoding, found = decode_all([str(file) for file in files], side, folder / "rows", 1, **keys)
    side = decoding.side
    return np.fromfile(folder / "rows", np.uint8, offset=HEADER).reshape(-1, side, side, 3), found


def palette_with_transparency():
    image = Image.new("P", (8, 8), 0)
    image.putpalette([10, 20, 30])
    image.info["transparency"] = 0
    return image


@pytest.mark.parametrize(
    ("image", "name", "colour"),
    [
        (Image.new("L", (8, 8), 70), "grey.PNG", [70, 70, 70]),
        (Image.new("1", (8, 8), 1), "bits.png", [255, 255, 255]),
        (Image.new("RGB", (8, 8), (10, 20, 30)).quantize(), "palette.gif", [10, 20, 30]),
        (Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "print.JPG", [0, 255, 255]),
        (Image.new("RGBA", (8, 8), (0, 0, 200, 0)), "clear.png", [255, 255, 255]),
        (Image.new("LA", (8, 8), (0, 51)), "veil.png", [204, 204, 204]),
        (palette_with_transparency(), "keyed.png", [255, 255, 255]),
        (Image.new("I;16", (8, 8), 100 * 257), "deep.png", [100, 100, 100]),
        (Image.new("I;16B", (8, 8), 100 * 257), "deep.tif", [100, 100, 100]),
        (Image.new("F", (8, 8), 0.2), "float.tiff", [51, 51, 51]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kind_of_image_keeps_its_colour(tmp_path, image, name, colour):
    image.save(tmp_path / name)
    pixels, _ = decode(tmp_path, tmp_path / name)
    assert pixels.shape == (1, 8, 8, 3)  # never stored larger than the source
    assert (pixels == colour).all()


def test_deep_images_share_the_scale_of_their_real_depth(tmp_path):
    files = [save(tmp_path / f"{level}.png", np.full((8, 8), level, np.uint16)) for level in (4095, 819)]
    assert decode(tmp_path, *files)[0][:, 0, 0, 0].tolist() == [255, 51]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_exif_orientation_is_applied(tmp_path, suffix):
    upright = np.zeros((64, 32, 3), np.uint8)
    upright[:32] = 250
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise to view
    pixels, [found] = decode(tmp_path, save(tmp_path / f"turned.{suffix}", np.rot90(upright), exif=exif))
    assert found.aspect == 0.5
    assert pixels[0, :6].min() > 240 and pixels[0, 10:].max() < 10


def test_a_large_jpeg_is_close_to_a_plain_resize_and_equals_its_lossless_copy(tmp_path):
    Image.fromarray(load_sample_image("china.jpg")).save(tmp_path / "photo.jpg")
    with Image.open(tmp_path / "photo.jpg") as photo:
        plain = np.asarray(photo.resize((147, 147), Image.BILINEAR), int)
        photo.save(tmp_path / "copy.png")
    assert np.abs(decode(tmp_path, tmp_path / "photo.jpg", side=147)[0][0] - plain).mean() < 3
    _, (original, copy) = decode(tmp_path, tmp_path / "photo.jpg", tmp_path / "copy.png")
    assert original.content == copy.content


@pytest.mark.parametrize("side", [11_000, 30_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    (tmp_path / "huge.pgm").write_bytes(b"P5 %d %d 255\n" % (side, side))
    assert "120 megapixels" in decode(tmp_path, tmp_path / "huge.pgm")[1][0].problem


@pytest.mark.parametrize(("darkest", "brightest"), [(0, 1), (0, 1.02), (-3, 3), (0, 0.01), (0, 40)])
def test_floating_point_images_keep_their_shades(tmp_path, darkest, brightest):
    ramp = np.linspace(darkest, brightest, 256, dtype=np.float32).reshape(16, 16)
    Image.fromarray(ramp).save(tmp_path / "ramp.tif")
    decode_all([str(tmp_path / "ramp.tif")], 16, tmp_path / "rows", 1)
    shades = np.fromfile(tmp_path / "rows", np.uint8, offset=HEADER)[::3]
    assert len(set(shades)) >= 64 and np.corrcoef(shades, ramp.ravel())[0, 1] > 0.999


@pytest.fixture
def photo_and_copy(tmp_path):
    photo = save(tmp_path / "photo.jpg", load_sample_image("china.jpg"))
    with Image.open(photo) as image:
        image.save(tmp_path / "copy.png")
    return photo, tmp_path / "copy.png"


def test_a_lossless_test_copy_is_found_and_changes_no_training_pixel(tmp_path, photo_and_copy):
    alone, [before] = decode(tmp_path, photo_and_copy[0])
    both, (original, copy) = decode(tmp_path, *photo_and_copy, deciding=[True, False])
    assert np.array_equal(alone[0], both[0]) and before.picture == before.content == original.content
    assert original.picture == copy.picture == copy.content != original.content


def test_larger_and_brighter_test_rows_change_no_training_pixel(tmp_path):
    train = save(tmp_path / "train.png", np.full((8, 8), 1023, np.uint16))
    bright = save(tmp_path / "bright.png", np.full((32, 32), 1500, np.uint16))
    other = save(tmp_path / "other.png", np.full((32, 32), 40_000, np.uint16))
    pixels, found = decode(tmp_path, train, bright, other, deciding=[True, False, False])
    assert pixels.shape == (2, 8, 8, 3) and (pixels == 255).all()
    assert "another scale" in found[2].problem and "0 to 1023" in found[2].problem


def test_a_deep_test_image_keeps_its_shades_where_no_training_image_is_deep(tmp_path):
    train = save(tmp_path / "train.png", np.full((8, 8), 9, np.uint8))
    test = save(tmp_path / "test.png", np.full((8, 8), 100 * 257, np.uint16))
    assert decode(tmp_path, train, test, deciding=[True, False])[0][:, 0, 0, 0].tolist() == [9, 100]


def test_new_images_are_decoded_as_the_study_s_were(tmp_path, photo_and_copy):
    scans = [save(tmp_path / f"{level}.png", np.full((8, 12), level, np.uint16)) for level in (4095, 819)]
    files = [*photo_and_copy, *scans]
    study, found = decode_all([str(file) for file in files], 16, tmp_path / "rows", 1)
    stored = np.fromfile(tmp_path / "rows", np.uint8, offset=HEADER).reshape(-1, 16, 16, 3)
    decoding = Decoding.from_dict(json.loads(json.dumps(study.as_dict())))
    assert decoding == study
    for file, pixels, row in zip(files, stored, found, strict=True):
        assert np.array_equal(decode(tmp_path, file, side=99, decoding=decoding)[0][0], pixels)
        with Image.open(file) as image:
            for source in (file, str(file), file.read_bytes(), image, np.asarray(image)):
                again, aspect = images.decode(source, decoding)
                assert np.array_equal(again, pixels) and aspect == row.aspect
    with pytest.raises(InputError, match=r"gone\.png cannot be used: missing"):
        images.decode(tmp_path / "gone.png", decoding)


def test_a_full_disk_names_the_size_that_is_needed(tmp_path, monkeypatch, photo_and_copy):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2000))
    with pytest.raises(InputError, match=r"needs 30\.0kB in .* has 2\.00kB free"):
        decode(tmp_path, photo_and_copy[0], side=100)
