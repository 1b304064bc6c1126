"""Decoding images of any common kind to squares of 8-bit RGB, on every core."""

import hashlib
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from math import ceil, log2, prod
from pathlib import Path
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
from joblib import Parallel, delayed
from PIL import Image, ImageOps
from tqdm import tqdm

from moonshape.base.errors import InputError
from moonshape.data.arrange import HEADER
from moonshape.data.deep_images import DeepImage, scale_for
from moonshape.data.image_files import Opened, is_jpeg, last_scan, opened, problem_of, starts_as_jpeg
from moonshape.formats.sample import Source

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

    A path or a file's content gives the study's very pixels. A PIL image is taken as Pillow decodes it,
    which differs slightly for a large JPEG, and much for colour of over 8 bits: pass those by path.
    """
    given = str(source) if isinstance(source, Path) else source
    try:
        with opened(given) as file:
            pixels, aspect, _ = _pixels(file, decoding)
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders report damage under many types
        name = given if isinstance(given, str) else "The image"
        raise InputError(f"{name} cannot be used: {problem_of(given, error)}.") from error
    return pixels, aspect


def _check_room(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"Decoding needs {tqdm.format_sizeof(needed, 'B')} in {folder}, which has "
            f"{tqdm.format_sizeof(free, 'B')} free. Make room, or lower `image_size`."
        )


def _decoding(headers: list[Header], max_side: int) -> Decoding:
    black, white = scale_for(min(h.darkest for h in headers), max(h.brightest for h in headers))
    side = min(max_side, max(max(header.width, header.height, 1) for header in headers))
    return Decoding(side, black, white, _lossless_areas(headers))


def _lossless_areas(headers: list[Header]) -> frozenset[int]:
    return frozenset(header.width * header.height for header in headers if not header.jpeg)


def _read_headers(sources: Sequence[Source], _start: int, max_side: int) -> list[Header]:
    headers = []
    is_side_known = False
    for source in sources:
        with suppress(Exception):  # decoding meets the same fault, and names it
            if is_side_known and starts_as_jpeg(source):
                continue  # it has nothing more to tell, and its header costs a tenth of decoding it
            with opened(source) as image:
                span = image.span if isinstance(image, DeepImage) else (0, 0)
                headers.append(Header(*image.size, is_jpeg(image), *span))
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
                found.append(Decoded(problem=problem_of(source, error)))
                continue
            rows.seek(HEADER + row * len(pixels))
            rows.write(pixels)
            found.append(decoded)
    return found


def _decode_row(source: Source, decoding: Decoding, other_areas: frozenset[int]) -> tuple[bytes, Decoded]:
    """`other_areas` are those of lossless images that had no say in `decoding`, and may be copies."""
    with opened(source) as file:
        size = file.size
        pixels, aspect, image = _pixels(file, decoding)
        identity = hashlib.sha256(last_scan(source) if is_jpeg(file) else image.tobytes()).digest()
        may_have_copy = is_jpeg(file) and prod(size) in other_areas and prod(size) != prod(file.size)
    content = picture = hashlib.sha256(pixels.data).digest()
    if may_have_copy:
        picture = hashlib.sha256(decode(source, replace(decoding, exact_areas=other_areas))[0].data).digest()
    return pixels.tobytes(), Decoded("", aspect, content, identity, picture)


def _pixels(file: Opened, decoding: Decoding) -> tuple[np.ndarray, float, Image.Image]:
    """The square to store, the aspect, and the upright RGB image that the square was made from."""
    if isinstance(file, DeepImage):
        file = file.to_8_bits(decoding.black, decoding.white)
    elongation = max(file.size) / min(file.size)
    if prod(file.size) not in decoding.exact_areas:
        file.draft(None, (decoding.side, decoding.side))  # a JPEG decodes faster at a fraction of its size
    ImageOps.exif_transpose(file, in_place=True)
    image = _to_rgb(file)
    aspect = elongation if image.width >= image.height else 1 / elongation
    return _squeeze(image, decoding.side), aspect, image


def _squeeze(image: Image.Image, side: int) -> np.ndarray:
    """Interpolate to the side times a power of two, then halve. Pillow's resize is as smooth, but slower."""
    halvings = [max(0, ceil(log2(length / side / MAX_SHRINK))) for length in image.size]
    pixels = np.asarray(image)
    for done in range(max(halvings) + 1):
        pixels = cv2.resize(pixels, [side << max(0, count - done) for count in halvings])
    return pixels


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
