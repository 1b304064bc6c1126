"""Decoding images of any common kind to squares of 8-bit RGB, on every core."""

import hashlib
import io
import shutil
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import ceil, log2
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from joblib import Parallel, delayed
from PIL import Image, ImageOps, UnidentifiedImageError

from moonshape.base.errors import InputError
from moonshape.data.arrange import HEADER

Source = str | bytes | np.ndarray  # a file's path, a file's content, or uint8 pixels

FORMATS = ["JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "JPEG2000", "AVIF"]
MAX_PIXELS = 120_000_000
TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels: shrink it"
DICOM = "DICOM is not read: convert it to PNG, as with `dcm2pnm +on +Wm in.dcm out.png` from DCMTK"
# Those below 255 keep the shades of floats. There is none at 1/4, so a dim picture from 0 to 1 stays dim.
WHITE_LEVELS = [*(4.0**-n for n in range(10, 1, -1)), 1, 4, 16, 64, *(2**n - 1 for n in range(8, 17, 2))]
JPEG_START, START_OF_SCAN = b"\xff\xd8", b"\xff\xda"
CHUNK = 100
MAX_SHRINK = 1.15  # in one interpolation; more would alias

cv2.setNumThreads(1)  # each core has a process already


class Header(NamedTuple):
    width: int = 0
    height: int = 0
    jpeg: bool = False
    darkest: float = 0  # this and the next only for images of more than 8 bits
    brightest: float = 0


class Decoded(NamedTuple):
    problem: str = ""
    aspect: float = 1
    content: bytes = b""  # hash of the stored pixels: equal for duplicates
    identity: bytes = b""  # orders the draw, and so depends on no name, metadata or stored size


@dataclass(frozen=True)
class Decoding:
    """What must be the same for all images of a study."""

    side: int
    black: float  # deep images share one scale, so that 12-bit scans keep their contrast
    white: float
    exact_areas: frozenset[int]  # JPEGs of these sizes may have a lossless copy, which they must equal


def decode_all(sources: Sequence[Source], max_side: int, file: Path, cores: int) -> tuple[int, list[Decoded]]:
    """Write each image's pixels to its row of `file`. Return the rows' side, and what was found."""
    starts = range(0, len(sources), CHUNK)
    with Parallel(n_jobs=max(1, min(cores, len(starts))), max_nbytes=None) as parallel:

        def in_chunks(function: Callable[..., list[Any]], *arguments: Any) -> list[Any]:
            chunks = parallel(delayed(function)(sources[i : i + CHUNK], i, *arguments) for i in starts)
            return [result for chunk in chunks for result in chunk]

        decoding = _decoding(in_chunks(_read_headers, max_side), max_side)
        _check_room(file.parent, len(sources) * decoding.side**2 * 3)
        file.write_bytes(bytes(HEADER))
        return decoding.side, in_chunks(_decode_rows, decoding, file)


def _check_room(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"Decoding needs {needed / 1e9:.1f} GB in {folder}, and {free / 1e9:.1f} GB are free. "
            "Make room, or lower `image_size`."
        )


def _decoding(headers: list[Header], max_side: int) -> Decoding:
    brightest = max(header.brightest for header in headers)
    return Decoding(
        side=min(max_side, max(max(header.width, header.height, 1) for header in headers)),
        black=min(0, *(header.darkest for header in headers)),
        white=next((level for level in WHITE_LEVELS if level >= brightest), brightest),
        exact_areas=frozenset(header.width * header.height for header in headers if not header.jpeg),
    )


def _read_headers(sources: Sequence[Source], _start: int, max_side: int) -> list[Header]:
    headers = [Header()]
    is_side_known = False
    for source in sources:
        with suppress(Exception):  # decoding meets the same fault, and names it
            if is_side_known and _first_bytes(source).startswith(JPEG_START):
                continue  # it has nothing more to tell, and its header costs a tenth of decoding it
            with _open(source) as image:
                levels = _levels(image) if _is_deep(image) else np.zeros(1)
                headers.append(Header(*image.size, _is_jpeg(image), float(levels.min()), float(levels.max())))
                is_side_known |= max(image.size) >= max_side
    return headers


def _decode_rows(sources: Sequence[Source], start: int, decoding: Decoding, file: Path) -> list[Decoded]:
    found = []
    with file.open("r+b") as rows:
        for row, source in enumerate(sources, start):
            try:
                pixels, decoded = _decode(source, decoding)
            except MemoryError:
                raise
            except Exception as error:  # Pillow's decoders report damage under many types
                found.append(Decoded(problem=_problem(source, error)))
                continue
            rows.seek(HEADER + row * len(pixels))
            rows.write(pixels)
            found.append(decoded)
    return found


def _decode(source: Source, decoding: Decoding) -> tuple[bytes, Decoded]:
    square = (decoding.side, decoding.side)
    with _open(source) as file:
        elongation = max(file.size) / min(file.size)
        if file.width * file.height not in decoding.exact_areas:
            file.draft(None, square)  # a JPEG decodes several times faster at a fraction of its size
        ImageOps.exif_transpose(file, in_place=True)
        image = _to_rgb(file, decoding)
        pixels = _squeeze(image, decoding.side).tobytes()
        aspect = elongation if image.width >= image.height else 1 / elongation
        original = _last_scan(source) if _is_jpeg(file) else image.tobytes()
    return pixels, Decoded("", aspect, hashlib.sha256(pixels).digest(), hashlib.sha256(original).digest())


def _squeeze(image: Image.Image, side: int) -> np.ndarray:
    """Interpolate to the side times a power of two, then halve. Pillow's resize is as smooth, but slower."""
    halvings = [max(0, ceil(log2(length / side / MAX_SHRINK))) for length in image.size]
    pixels = np.asarray(image)
    for done in range(max(halvings) + 1):
        pixels = cv2.resize(pixels, [side << max(0, count - done) for count in halvings])
    return pixels


def _open(source: Source) -> Image.Image:
    if isinstance(source, np.ndarray):
        return Image.fromarray(source)
    with warnings.catch_warnings(action="ignore"):
        image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise Image.DecompressionBombError
    return image


def _to_rgb(image: Image.Image, decoding: Decoding) -> Image.Image:
    if _is_deep(image):
        scaled = (_levels(image) - decoding.black) * (255 / (decoding.white - decoding.black))
        image = Image.fromarray(scaled.round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _levels(image: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)


def _is_deep(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def _is_jpeg(image: Image.Image) -> bool:
    return image.format in ("JPEG", "MPO")


def _last_scan(source: Source) -> bytes:
    """A JPEG's compressed picture, without the metadata before it."""
    content = Path(source).read_bytes() if isinstance(source, str) else bytes(source)
    return content[content.rfind(START_OF_SCAN) :]


def _problem(source: Source, error: Exception) -> str:
    match error:
        case FileNotFoundError():
            return "missing"
        case Image.DecompressionBombError():
            return TOO_LARGE
        case UnidentifiedImageError():
            return DICOM if _is_dicom(source) else f"not an image in any of {', '.join(FORMATS)}"
    return f"unreadable ({getattr(error, 'strerror', None) or error})"


def _is_dicom(source: Source) -> bool:
    is_named_so = isinstance(source, str) and source.lower().endswith((".dcm", ".dicom"))
    return is_named_so or _first_bytes(source)[128:] == b"DICM"


def _first_bytes(source: Source) -> bytes:
    if not isinstance(source, str):
        return source[:132] if isinstance(source, bytes) else b""
    with Path(source).open("rb", buffering=0) as file:
        return file.read(132)
