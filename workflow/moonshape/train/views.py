"""Augmentation. Its parameters are drawn beforehand on the host, and applied to a batch on the device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from moonshape.formats.subset import TEST_CROP

MILD_SIDE = (0.85, 1.0)
AREA = (0.08, 1.0)
RATIO = (3 / 4, 4 / 3)
CROP_TRIES = 10
JITTER = 0.4
LIGHTING = 0.1
GREY = (0.2989, 0.587, 0.114)
# The principal components of ImageNet's colours, as columns, each scaled by its eigenvalue.
COLOUR_AXES = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
) * [0.2175, 0.0188, 0.0045]

# A view is a row of numbers. The box is width, height, centre x and centre y, where the image spans
# -1 to 1 and a negative width flips it. The colour columns are there only for the paper's training view.
BOX, BLENDS, SHIFT = slice(0, 4), slice(4, 13), slice(13, 16)


def training_views(augment: str, aspect: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A random view for each image."""
    count = len(aspect)
    if augment == "none":
        return scoring_views(augment, aspect)
    if augment == "mild":
        size, moves = random.uniform(*MILD_SIDE, (count, 2)), np.ones((count, 1))
    else:
        size, moves = _crop_sizes(aspect, random)
    columns = [size, random.uniform(-1, 1, (count, 2)) * (1 - size) * moves]
    if augment == "paper":
        size[:, 0] *= random.choice([-1, 1], count)
        factors = random.uniform(1 - JITTER, 1 + JITTER, (count, 3))
        order = random.random((count, 3)).argsort(axis=1)
        columns += [blends(factors, order), random.normal(0, LIGHTING, (count, 3)) @ COLOUR_AXES.T]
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
    weights = [factor, (1 - factor) * (order == 1), (1 - factor) * (order == 2)]
    return np.stack(weights, axis=2).reshape(len(factors), 9)


def _crop_sizes(aspect: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The first try that fits in the original image, and True; or else the largest central box."""
    area = random.uniform(*AREA, (len(aspect), CROP_TRIES))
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
        if views.shape[1] > BOX.stop:
            for blend in views[:, BLENDS].view(-1, 3, 3, 1, 1, 1).unbind(1):
                of_pixel, of_mean, of_grey = blend.unbind(1)
                grey = (images * self.grey).sum(1, keepdim=True)
                base = torch.addcmul(of_mean * grey.mean((2, 3), keepdim=True), of_grey, grey)
                images = torch.addcmul(base, of_pixel, images).clamp_(0, 1)
            images += views[:, SHIFT, None, None]
        return images.sub_(self.mean).div_(self.sd).contiguous(memory_format=torch.channels_last)
