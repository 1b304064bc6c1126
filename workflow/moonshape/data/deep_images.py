"""Images of over 8 bits a channel, and the scale that takes them to 8.

Pillow reads such images only if they are grey. Of a colour image it keeps the high byte, which leaves 12-bit
data nearly black. OpenCV reads those whole, but garbles a TIFF that is stored plane by plane, so TIFFs go to
tifffile.
"""

from dataclasses import dataclass
from typing import IO, Self

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, TiffImagePlugin

from moonshape.base.errors import InputError

MAX_PIXELS = 120_000_000
INTEGER_WHITES = [2**n - 1 for n in range(8, 17, 2)]
# Those below 255 keep the shades of floats. There is none at 1/4, so a dim picture from 0 to 1 stays dim.
WHITE_LEVELS = [*(4.0**-n for n in range(10, 1, -1)), 1, 4, 16, 64, *INTEGER_WHITES]
UPRIGHT = 1  # the EXIF orientation that turns nothing


def scale_for(darkest: float, brightest: float) -> tuple[float, float]:
    """The levels of black and white for images within these levels. Equal, if there is nothing to show."""
    if darkest == brightest == 0:
        return 0, 0
    return min(0, darkest), next((level for level in WHITE_LEVELS if level >= brightest), brightest)


@dataclass(frozen=True)
class DeepImage:
    levels: np.ndarray  # float32: height x width x 1 or 3
    opacity: np.ndarray | None = None  # from 0 to 1: height x width x 1
    orientation: int = UPRIGHT

    @classmethod
    def from_array(cls, values: np.ndarray, orientation: int = UPRIGHT, premultiplied: bool = False) -> Self:
        """From height x width, or with a last axis of grey or RGB and then perhaps alpha."""
        levels = np.atleast_3d(np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0))
        if levels.ndim > 3 or levels.shape[2] > 4:
            raise InputError(f"of shape {values.shape}, which is not height x width x up to four channels")
        if levels.shape[2] in (1, 3):
            return cls(levels, None, orientation)
        levels, alpha = levels[..., :-1], levels[..., -1:]
        full = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
        opacity = (alpha / (alpha.max() if alpha.max() in INTEGER_WHITES else full)).clip(0, 1)
        hidden = opacity == 0  # such levels must not stretch the scale
        np.divide(levels, opacity, out=levels, where=~hidden & premultiplied)
        return cls(np.where(hidden, 0, levels), opacity, orientation)

    @property
    def size(self) -> tuple[int, int]:
        return self.levels.shape[1], self.levels.shape[0]

    @property
    def span(self) -> tuple[float, float]:
        return float(self.levels.min()), float(self.levels.max())

    def to_8_bits(self, black: float, white: float) -> Image.Image:
        """On this scale, or on its own if black equals white. Levels beyond the scale are clipped."""
        if black == white:
            black, white = scale_for(*self.span)
        scaled = (self.levels - black) * (255 / (white - black or 1))
        if np.mean((scaled < -255) | (scaled > 2 * 255)) > 0.5:
            raise InputError(
                f"on another scale than the training images, which go from {black:g} to {white:g}"
            )
        if self.opacity is not None:
            scaled = np.dstack([scaled, 255 * self.opacity])
        pixels = scaled.clip(0, 255).round().astype(np.uint8)
        image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        image.getexif()[ExifTags.Base.Orientation] = self.orientation
        return image


def deepened(image: Image.Image) -> DeepImage | None:
    """All the bits of an image that Pillow has just opened, or None if it has no more than 8."""
    if image.mode[0] in "IF":
        ImageOps.exif_transpose(image, in_place=True)
        values = np.asarray(image)
        if "transparency" in image.info:  # a PNG's one level that is see-through
            values = np.dstack([values, (values != image.info["transparency"]) * np.uint16(2**16 - 1)])
        return DeepImage.from_array(values)
    if not isinstance(image, ImageFile.ImageFile) or image.mode not in ("RGB", "RGBA", "LA") or not image.fp:
        return None
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return deep_tiff(image.fp) if max(image.tag_v2[TiffImagePlugin.BITSPERSAMPLE]) > 8 else None
    if not _may_have_16_bits(image):
        return None
    image.fp.seek(0)
    read = cv2.imdecode(np.frombuffer(image.fp.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if read is None or read.itemsize == 1:  # Pillow then reads it, or names the damage
        return None
    read[..., :3] = read[..., 2::-1]  # from OpenCV's BGR
    return DeepImage.from_array(read, image.getexif().get(ExifTags.Base.Orientation, UPRIGHT))


def deep_tiff(file: IO[bytes]) -> DeepImage | None:
    """The first page of a TIFF, or None if it has no more than 8 bits."""
    from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile

    file.seek(0)
    with TiffFile(file, name="image") as tiff:
        page = tiff.pages.first
        if page.bitspersample <= 8:
            return None
        if page.imagewidth * page.imagelength * page.imagedepth > MAX_PIXELS:
            raise Image.DecompressionBombError
        alphas = {EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA}
        has_alpha = not alphas.isdisjoint(page.extrasamples[-1:])
        colours = 3 if page.photometric == PHOTOMETRIC.RGB else page.samplesperpixel - has_alpha
        is_known = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK) and colours in (1, 3)
        if not is_known or page.samplesperpixel > 4:
            raise InputError("a TIFF of over 8 bits that is neither grey nor RGB: convert it to one of those")
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes x height x width x samples
        values = np.dstack(list(planes))[..., : colours + has_alpha]
        orientation = int(page.tags.valueof("Orientation", UPRIGHT))
        return DeepImage.from_array(values, orientation, EXTRASAMPLE.ASSOCALPHA in page.extrasamples)


def _may_have_16_bits(image: ImageFile.ImageFile) -> bool:
    """Pillow's decoder arguments tell: a PNG's raw mode, a PPM's largest value. For JPEG 2000 they do not."""
    arguments = image.tile[0].args if image.tile else None
    return image.format == "JPEG2000" or arguments in ("RGB;16B", "RGBA;16B", "LA;16B", ("RGB", 2**16 - 1))
