"""A 3 x 3 convolution with a quarter of the multiplications (Lavin and Gray 2016). oneDNN has none for CPUs.

A convolution is the transpose of a product of polynomials, and that product follows from its values at a few
points. So each tile of 4 x 4 outputs takes 6 x 6 products of channels, and not 144.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

TILE, KERNEL = 4, 3
POINTS = [0, 1, -1, 2, -0.5]  # and infinity. Small ones keep fp32's relative error near 2e-6
SIDES = (4, 8)  # a whole map is transformed by one matrix, which grows with the fourth power of its side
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
    tiles = (of_pixels @ pixels.view(side**2, -1)).view(len(of_weight), -1, channels)
    kernels = (of_weight @ weight.permute(2, 3, 0, 1).reshape(KERNEL**2, -1)).view(len(tiles), -1, channels)
    return (to_outputs @ (tiles @ kernels.mT).view(len(of_pixels), -1)).view(side, side, count, -1)


@cache
def _transforms(side: int, dtype: torch.dtype) -> tuple[Tensor, ...]:
    """Matrices from a map and from a kernel to their values at each point and tile, and from the products."""

    def values(terms: int) -> np.ndarray:
        """Points x a polynomial's coefficients. Its value at infinity is its last one."""
        return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])

    reach, padded = TILE + KERNEL - 1, np.eye(side + 2)[:, 1:-1]
    read = np.linalg.inv(values(reach)).T @ [padded[first : first + reach] for first in range(0, side, TILE)]
    written = values(TILE) @ np.eye(side).reshape(-1, TILE, side)
    # Both are tiles x points x pixels, along one axis.
    into, back = (np.einsum("tah,sbw->abtshw", each, each).reshape(-1, side**2) for each in (read, written))
    matrices = into, np.kron(values(KERNEL), values(KERNEL)), back.T.copy()
    return tuple(torch.tensor(matrix, dtype=dtype) for matrix in matrices)
