"""Decoding images of any common kind to squares of 8-bit RGB, on every core."""

import hashlib
import io
import shutil
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from math import ceil, log2, prod
from pathlib import Path
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from joblib import Parallel, delayed
from PIL import Image, ImageOps, UnidentifiedImageError
from tqdm import tqdm

from moonshape.base.errors import InputError
from moonshape.data.arrange import HEADER
from moonshape.formats.sample import Source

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
    content: bytes = b""  # hash of the stored pixels
    identity: bytes = b""  # orders the draw, and so depends on no name, metadata or stored size
    picture: bytes = b""  # equal for duplicates: `content`, unless a JPEG was stored from a reduced decoding


@dataclass(frozen=True)
class Decoding:
    """What must be the same for all images of a study. The rows that may train decide it."""

    side: int
    black: float  # deep images share one scale, so that 12-bit scans keep their contrast
    white: float  # equal to black where no deep image may train: each then gets a scale of its own
    exact_areas: frozenset[int]  # JPEGs of these sizes may have a lossless copy, which they must equal

    def as_dict(self) -> dict[str, Any]:
        """The fields as JSON can hold them."""
        return asdict(self) | {"exact_areas": sorted(self.exact_areas)}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """The inverse of `as_dict`."""
        return cls(fields["side"], fields["black"], fields["white"], frozenset(fields["exact_areas"]))


def decode_all(
    sources: Sequence[Source],
    max_side: int,
    file: Path,
    cores: int,
    deciding: Sequence[bool] | None = None,
    decoding: Decoding | None = None,
) -> tuple[Decoding, list[Decoded]]:
    """Write each image's pixels to its row of `file`. Return how they were decoded, and what was found.

    `deciding` marks the rows that may train (by default all). No other row has a say in any stored pixel.
    A study's `decoding` takes the place of `max_side` and `deciding`, to decode new images as its own were.
    """
    marks = np.ones(len(sources), bool) if deciding is None else np.asarray(deciding, bool)
    marked = list(zip(sources, marks & (decoding is None), strict=True))
    with Parallel(n_jobs=max(1, min(cores, ceil(len(sources) / CHUNK))), max_nbytes=None) as parallel:

        def in_chunks(function: Callable[..., list[Any]], rows: Sequence[Source], *rest: Any) -> list[Any]:
            starts = range(0, len(rows), CHUNK)
            chunks = parallel(delayed(function)(rows[i : i + CHUNK], i, *rest) for i in starts)
            return [result for chunk in chunks for result in chunk]

        headers = in_chunks(_read_headers, [source for source, decides in marked if decides], max_side)
        others = in_chunks(_read_headers, [source for source, decides in marked if not decides], 0)
        decoding = decoding or _decoding([Header(), *headers], max_side)
        _check_room(file.parent, len(sources) * decoding.side**2 * 3)
        file.write_bytes(bytes(HEADER))
        other_areas = _lossless_areas(others) - decoding.exact_areas
        return decoding, in_chunks(_decode_rows, sources, decoding, other_areas, file)


def decode(source: Source | Path | Image.Image, decoding: Decoding) -> tuple[np.ndarray, float]:
    """One image as a study stores it: uint8 pixels of shape (side, side, 3), and its width over its height.

    A path or a file's content gives the study's very pixels. So does a PIL image or an array, except
    from a large JPEG, which the study decodes at a fraction of its size.
    """
    given = str(source) if isinstance(source, Path) else source
    try:
        with _open(given) as file:
            pixels, aspect, _ = _pixels(file, decoding)
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders report damage under many types
        name = given if isinstance(given, str) else "The image"
        raise InputError(f"{name} cannot be used: {_problem(given, error)}.") from error
    return pixels, aspect


def _check_room(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"Decoding needs {tqdm.format_sizeof(needed, 'B')} in {folder}, which has "
            f"{tqdm.format_sizeof(free, 'B')} free. Make room, or lower `image_size`."
        )


def _decoding(headers: list[Header], max_side: int) -> Decoding:
    black, white = _scale(min(h.darkest for h in headers), max(h.brightest for h in headers))
    side = min(max_side, max(max(header.width, header.height, 1) for header in headers))
    return Decoding(side, black, white, _lossless_areas(headers))


def _scale(darkest: float, brightest: float) -> tuple[float, float]:
    """The levels of black and white for images within these levels."""
    if darkest == brightest == 0:
        return 0, 0
    return min(0, darkest), next((level for level in WHITE_LEVELS if level >= brightest), brightest)


def _lossless_areas(headers: list[Header]) -> frozenset[int]:
    return frozenset(header.width * header.height for header in headers if not header.jpeg)


def _read_headers(sources: Sequence[Source], _start: int, max_side: int) -> list[Header]:
    headers = []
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


def _decode_rows(
    sources: Sequence[Source], start: int, decoding: Decoding, other_areas: frozenset[int], file: Path
) -> list[Decoded]:
    found = []
    with file.open("r+b") as rows:
        for row, source in enumerate(sources, start):
            try:
                pixels, decoded = _decode_row(source, decoding, other_areas)
            except MemoryError:
                raise
            except Exception as error:  # Pillow's decoders report damage under many types
                found.append(Decoded(problem=_problem(source, error)))
                continue
            rows.seek(HEADER + row * len(pixels))
            rows.write(pixels)
            found.append(decoded)
    return found


def _decode_row(source: Source, decoding: Decoding, other_areas: frozenset[int]) -> tuple[bytes, Decoded]:
    """`other_areas` are those of lossless images that had no say in `decoding`, and may be copies."""
    with _open(source) as file:
        size = file.size
        pixels, aspect, image = _pixels(file, decoding)
        identity = hashlib.sha256(_last_scan(source) if _is_jpeg(file) else image.tobytes()).digest()
        may_have_copy = _is_jpeg(file) and prod(size) in other_areas and prod(size) != prod(file.size)
    content = picture = hashlib.sha256(pixels.data).digest()
    if may_have_copy:
        picture = hashlib.sha256(decode(source, replace(decoding, exact_areas=other_areas))[0].data).digest()
    return pixels.tobytes(), Decoded("", aspect, content, identity, picture)


def _pixels(file: Image.Image, decoding: Decoding) -> tuple[np.ndarray, float, Image.Image]:
    """The square to store, the aspect, and the upright RGB image that the square was made from."""
    elongation = max(file.size) / min(file.size)
    if prod(file.size) not in decoding.exact_areas:
        file.draft(None, (decoding.side, decoding.side))  # a JPEG decodes faster at a fraction of its size
    ImageOps.exif_transpose(file, in_place=True)
    image = _to_rgb(file, decoding)
    aspect = elongation if image.width >= image.height else 1 / elongation
    return _squeeze(image, decoding.side), aspect, image


def _squeeze(image: Image.Image, side: int) -> np.ndarray:
    """Interpolate to the side times a power of two, then halve. Pillow's resize is as smooth, but slower."""
    halvings = [max(0, ceil(log2(length / side / MAX_SHRINK))) for length in image.size]
    pixels = np.asarray(image)
    for done in range(max(halvings) + 1):
        pixels = cv2.resize(pixels, [side << max(0, count - done) for count in halvings])
    return pixels


def _open(source: Source | Image.Image) -> Image.Image:
    if isinstance(source, Image.Image):
        return source.copy()  # the caller's image stays open and unchanged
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
        image = Image.fromarray(_to_bytes(_levels(image), decoding.black, decoding.white))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_bytes(levels: np.ndarray, black: float, white: float) -> np.ndarray:
    """Levels beyond the scale are clipped. An image that lies far beyond it is on another scale."""
    if black == white:
        black, white = _scale(float(levels.min()), float(levels.max()))
    scaled = (levels - black) * (255 / (white - black or 1))
    if np.mean((scaled < -255) | (scaled > 2 * 255)) > 0.5:
        raise InputError(f"on another scale than the training images, which go from {black:g} to {white:g}")
    return scaled.clip(0, 255).round().astype(np.uint8)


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


def _problem(source: Source | Image.Image, error: Exception) -> str:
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
