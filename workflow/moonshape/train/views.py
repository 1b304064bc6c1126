"""Augmentation. Its parameters are drawn beforehand on the host, and applied to a batch on the device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from moonshape.formats.subset import TEST_CROP

MILD_SIDE = (0.85, 1.0)
AREA = {"paper": (0.08, 1.0), "domainbed": (0.7, 1.0)}
RATIO = (3 / 4, 4 / 3)
CROP_TRIES = 10
JITTER = {"paper": 0.4, "domainbed": 0.3}  # DomainBed also turns the hue, by up to as much of a circle
GREY_SHARE = 0.1  # of DomainBed's views
LIGHTING = 0.1
GREY = (0.2989, 0.587, 0.114)
# The principal components of ImageNet's colours, as columns, each scaled by its eigenvalue.
COLOUR_AXES = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
) * [0.2175, 0.0188, 0.0045]

# A view is a row of numbers. The box is width, height, centre x and centre y, where the image spans
# -1 to 1 and a negative width flips it. The colour columns are there only in training: the paper's
# view has three blends and a shift; DomainBed's has three blends, a turn of the hue, and four blends more.
BOX, BLENDS, SHIFT = slice(0, 4), slice(4, 13), slice(13, 16)
TURN, LATER_BLENDS = 13, slice(14, 26)
BRIGHTNESS, CONTRAST, SATURATION, HUE = range(4)


def training_views(augment: str, aspect: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A random view for each image."""
    count = len(aspect)
    if augment == "none":
        return scoring_views(augment, aspect)
    if augment == "mild":
        size, moves = random.uniform(*MILD_SIDE, (count, 2)), np.ones((count, 1))
    else:
        size, moves = _crop_sizes(aspect, AREA[augment], random)
    columns = [size, random.uniform(-1, 1, (count, 2)) * (1 - size) * moves]
    if augment in JITTER:
        size[:, 0] *= random.choice([-1, 1], count)
        changes = (count, 3 if augment == "paper" else 4)
        factors = random.uniform(1 - JITTER[augment], 1 + JITTER[augment], changes)
        order = random.random(changes).argsort(axis=1)
        if augment == "paper":
            columns += [blends(factors, order), random.normal(0, LIGHTING, (count, 3)) @ COLOUR_AXES.T]
        else:
            columns.append(domainbed_colours(factors, order, random.random(count) < GREY_SHARE))
    return np.hstack(columns, dtype=np.float32)


def scoring_views(augment: str, aspect: np.ndarray) -> np.ndarray:
    """The paper's centre crop, or else the whole image."""
    size = np.ones((len(aspect), 2))
    if augment == "paper":
        size = TEST_CROP * _largest_box(aspect, 1)
    return np.hstack([size, np.zeros_like(size)], dtype=np.float32)


def blends(factors: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Brightness, contrast and saturation in each image's order, as weights of pixel, mean grey and grey."""
    factor = np.take_along_axis(factors, order, axis=1)
    weights = [factor, (1 - factor) * (order == CONTRAST), (1 - factor) * (order == SATURATION)]
    return np.stack(weights, axis=2).reshape(len(factors), -1)


def domainbed_colours(factors: np.ndarray, order: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """The colour columns of `augment_transform` in DomainBed's datasets.py: four changes, then perhaps grey.

    The hue turns by its factor less 1. Each other change has a place before it and one after it, and
    does nothing (a factor of 1) in one of the two.
    """
    side = np.sign(order.argsort(axis=1) - (order == HUE).argmax(axis=1)[:, None])
    others = order[order != HUE].reshape(-1, 3)
    before, after = (blends(np.where(side == wanted, factors, 1), others) for wanted in (-1, 1))
    return np.column_stack([before, factors[:, HUE] - 1, after, ~grey, np.zeros(len(grey)), grey])


def _crop_sizes(
    aspect: np.ndarray, areas: tuple[float, float], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The first try that fits in the original image, and True; or else the largest central box."""
    area = random.uniform(*areas, (len(aspect), CROP_TRIES))
    stretch = np.exp(random.uniform(np.log(RATIO[0]), np.log(RATIO[1]), area.shape)) / aspect[:, None]
    tried = np.sqrt(np.stack([area * stretch, area / stretch], axis=2))
    sizes = np.concatenate([tried, _largest_box(aspect, aspect.clip(*RATIO))[:, None]], axis=1)
    first = (sizes <= 1).all(axis=2).argmax(axis=1)
    return sizes[np.arange(len(aspect)), first], first[:, None] < CROP_TRIES


def _largest_box(aspect: np.ndarray, ratio: np.ndarray | float) -> np.ndarray:
    return np.stack([ratio / aspect, aspect / ratio], axis=1).clip(max=1)


class Renderer(torch.nn.Module):
    """Turns stored pixels and their views into a network's input."""

    mean: Tensor
    sd: Tensor
    grey: Tensor
    ticks: Tensor

    def __init__(self, size: int, mean: tuple[float, ...], sd: tuple[float, ...]) -> None:
        super().__init__()
        for name, values in {"mean": mean, "sd": sd, "grey": GREY}.items():
            self.register_buffer(name, torch.tensor(values).view(-1, 1, 1))
        self.register_buffer("ticks", (2 * torch.arange(size) + 1) / size - 1)

    def forward(self, pixels: Tensor, views: Tensor) -> Tensor:
        width, height, across, down = views[:, BOX, None, None].unbind(1)
        x, y = torch.broadcast_tensors(across + width * self.ticks, down + height * self.ticks[:, None])
        images = functional.grid_sample(
            pixels.permute(0, 3, 1, 2) / 255,
            torch.stack([x, y], 3),
            padding_mode="border",
            align_corners=False,
        )
        if views.shape[1] == SHIFT.stop:
            images = self._blended(images, views[:, BLENDS]).add_(views[:, SHIFT, None, None])
        elif views.shape[1] == LATER_BLENDS.stop:
            images = _turned(self._blended(images, views[:, BLENDS]), views[:, TURN])
            images = self._blended(images, views[:, LATER_BLENDS])
        return images.sub_(self.mean).div_(self.sd).contiguous(memory_format=torch.channels_last)

    def _blended(self, images: Tensor, blends: Tensor) -> Tensor:
        for blend in blends[..., None, None, None].split(3, 1):
            of_pixel, of_mean, of_grey = blend.unbind(1)
            grey = (images * self.grey).sum(1, keepdim=True)
            base = torch.addcmul(of_mean * grey.mean((2, 3), keepdim=True), of_grey, grey)
            images = torch.addcmul(base, of_pixel, images).clamp_(0, 1)
        return images


def _turned(images: Tensor, turn: Tensor) -> Tensor:
    """Each image with its HSV hue turned by a share of the circle. Value and chroma stay."""
    red, green, blue = images.unbind(1)
    value = images.amax(1)
    chroma = value - images.amin(1)
    # The hue in sixths of the circle, times the chroma: red is at 0, green at 2 and blue at 4.
    not_red = torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = torch.where(value == red, green - blue, not_red) / chroma.clamp(min=1e-6) + 6 * turn[:, None, None]
    # A channel is at the value within one sixth of its own hue, and a chroma lower beyond two.
    distances = torch.stack([((hue + 3 - own) % 6 - 3).abs() for own in (0, 2, 4)], 1)
    return value[:, None] - chroma[:, None] * (distances - 1).clamp(0, 1)
