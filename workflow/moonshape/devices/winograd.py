"""A 3 x 3 convolution with a quarter of the multiplications (Lavin and Gray 2016). oneDNN has none for CPUs.

A convolution is the transpose of a product of polynomials, and that product follows from its values at a few
points. So each tile of 4 x 4 outputs takes 6 x 6 products of channels, and not 144.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

TILE, KERNEL = 4, 3
REACH = TILE + KERNEL - 1
POINTS = [0, 1, -1, 2, -0.5]  # and infinity. Small ones keep fp32's relative error near 2e-6
SIDES = (4, 8)  # a whole axis is transformed by one matrix, which for larger maps costs what it saves
LEAST_CHANNELS, CHANNELS_A_TILE = 128, 4  # with fewer channels or tiles, the transforms cost what they save


def suits(layer: nn.Conv2d, images: Tensor) -> bool:
    """Whether `convolve` can stand in for a layer without groups or dilation, and is quicker."""
    count, channels, height, width = images.shape
    is_possible = (layer.kernel_size[0], layer.stride[0], layer.padding[0]) == (KERNEL, 1, 1)
    pays = LEAST_CHANNELS <= channels <= CHANNELS_A_TILE * count * (height // TILE) ** 2
    return is_possible and height == width and height in SIDES and pays


def convolve(pixels: Tensor, weight: Tensor) -> Tensor:
    """From height x width x images x channels to the same, with a padding of 1."""
    side, _, count, channels = pixels.shape
    of_pixels, of_weight, to_outputs = _transforms(side, pixels.dtype)
    tiles = _through(of_pixels, pixels).view(REACH**2, -1, channels)
    kernels = (of_weight @ weight.permute(2, 3, 0, 1).reshape(KERNEL**2, -1)).view(REACH**2, -1, channels)
    return _through(to_outputs, Products.apply(tiles, kernels)).view(side, side, count, -1)


def _through(stages: list[Tensor], values: Tensor) -> Tensor:
    """Each stage has a matrix for each part of the values."""
    for matrices in stages:
        values = torch.bmm(matrices, values.view(len(matrices), matrices.shape[2], -1))
    return values


class Products(torch.autograd.Function):
    """`tiles @ kernels.mT`. Autograd would give the kernels' gradient transposed, and then copy it."""

    @staticmethod
    def forward(context: Any, tiles: Tensor, kernels: Tensor) -> Tensor:
        context.save_for_backward(tiles, kernels)
        return tiles @ kernels.mT

    @staticmethod
    def backward(context: Any, of_output: Tensor) -> tuple[Tensor, Tensor]:
        tiles, kernels = context.saved_tensors
        return of_output @ kernels, of_output.mT @ tiles


@cache
def _transforms(side: int, dtype: torch.dtype) -> tuple[list[Tensor], Tensor, list[Tensor]]:
    """From a map and from a kernel to their values at each point and tile, and from the products to a map."""

    def values(terms: int) -> np.ndarray:
        """Points x a polynomial's coefficients. Its value at infinity is its last one."""
        return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])

    def stages(axis: np.ndarray) -> list[Tensor]:
        """From tiles x points x pixels along one axis. With several tiles, each axis goes in turn."""
        if len(axis) == 1:
            return [torch.tensor(np.kron(axis, axis), dtype=dtype)]
        down = axis.swapaxes(0, 1).reshape(1, -1, side)
        across = np.einsum("tu,sbw->btsuw", np.eye(len(axis)), axis).reshape(1, -1, len(axis) * side)
        return [torch.tensor(each, dtype=dtype) for each in (down, across.repeat(REACH, 0))]

    padded = np.eye(side + 2)[:, 1:-1]
    read = np.linalg.inv(values(REACH)).T @ [padded[first : first + REACH] for first in range(0, side, TILE)]
    written = values(TILE) @ np.eye(side).reshape(-1, TILE, side)
    of_weight = torch.tensor(np.kron(values(KERNEL), values(KERNEL)), dtype=dtype)
    return stages(read), of_weight, [stage.mT.contiguous() for stage in reversed(stages(written))]
