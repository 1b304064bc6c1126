"""Opening an image from a path, bytes or pixels, and naming what is wrong with one that does not open."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, TiffImagePlugin, UnidentifiedImageError

from moonshape.base.errors import InputError
from moonshape.data.deep_images import MAX_PIXELS, DeepImage, deep_tiff, deepened
from moonshape.formats.sample import Source

FORMATS = ["JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "JPEG2000", "AVIF"]
TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels: shrink it"
DICOM = "DICOM is not read: convert it to PNG, as with `dcm2pnm +on +Wm in.dcm out.png` from DCMTK"
JPEG_START, START_OF_SCAN = b"\xff\xd8", b"\xff\xda"

Opened = Image.Image | DeepImage


@contextmanager
def opened(source: Source | Image.Image) -> Iterator[Opened]:
    """The image, of which only the header is read so far unless it has over 8 bits."""
    if isinstance(source, np.ndarray):
        yield Image.fromarray(source) if source.itemsize == 1 else DeepImage.from_array(source)
    elif isinstance(source, Image.Image):
        copy = source.copy()  # the caller's image stays as it is
        yield deepened(copy) or copy
    else:
        with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file:  # noqa: PTH123
            yield _identified(file)


def _identified(file: IO[bytes]) -> Opened:
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        if file.read(4) in TiffImagePlugin.PREFIXES and (deep := deep_tiff(file)):
            return deep
        raise
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return deepened(image) or image


def is_jpeg(image: Opened) -> bool:
    return isinstance(image, Image.Image) and image.format in ("JPEG", "MPO")


def starts_as_jpeg(source: Source) -> bool:
    return _first_bytes(source).startswith(JPEG_START)


def last_scan(source: Source) -> bytes:
    """A JPEG's compressed picture, without the metadata before it."""
    content = Path(source).read_bytes() if isinstance(source, str) else bytes(source)
    return content[content.rfind(START_OF_SCAN) :]


def problem_of(source: Source | Image.Image, error: Exception) -> str:
    """What the user is told of an error in opening or decoding the image."""
    match error:
        case InputError():
            return str(error)
        case FileNotFoundError():
            return "missing"
        case Image.DecompressionBombError():
            return TOO_LARGE
        case UnidentifiedImageError():
            return DICOM if _is_dicom(source) else f"not an image in any of {', '.join(FORMATS)}"
    return f"unreadable ({getattr(error, 'strerror', None) or error})"


def _is_dicom(source: Source | Image.Image) -> bool:
    is_named_so = isinstance(source, str) and source.lower().endswith((".dcm", ".dicom"))
    return is_named_so or _first_bytes(source)[128:] == b"DICM"


def _first_bytes(source: Source | Image.Image) -> bytes:
    if not isinstance(source, str):
        return source[:132] if isinstance(source, bytes) else b""
    with Path(source).open("rb", buffering=0) as file:
        return file.read(132)
