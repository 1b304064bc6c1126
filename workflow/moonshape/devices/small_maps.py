"""Convolutions on tiny feature maps, as matrix products.

At 64 px a network's widest layers see 2 x 2 pixels. A CPU's convolution then spends most of its time
rearranging the weights, which a matrix product reads as they lie. And over half of the work is on the
padding's zeros, which a product for each of the kernel's positions leaves out. Slightly larger maps go by
Winograd's method.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from math import prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from moonshape.devices import winograd

Pair = tuple[int, ...]

LARGEST = 4  # side of the output
CHANNELS_A_SIDE = 64  # for each pixel of that side. With fewer, the weights are cheap to rearrange


class SmallMapConv2d(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if input.ndim < 4:  # one map, and no batch
            return super().forward(input)
        size, stride, padding = self.kernel_size[0], self.stride[0], int(self.padding[0])
        side = (max(input.shape[2:]) + 2 * padding - size) // stride + 1
        is_fp32, is_wide = not torch.is_autocast_enabled("cpu"), self.in_channels >= CHANNELS_A_SIDE * side
        if self.groups > 1:
            # oneDNN's gradients take up to 30 times as long where the kernel is larger than the map.
            if side <= 2 and max(input.shape[2:]) < size and is_fp32 and torch.is_grad_enabled():
                return self._each_channel(input)
        elif is_fp32 and winograd.suits(self, input):
            return self._pixel_by_pixel(winograd.convolve, input)
        elif side == 1 or (size == 1 and side <= LARGEST):
            return self._one_product(input)
        elif is_wide and is_fp32 and padding and side <= LARGEST:
            return self._pixel_by_pixel(ByPosition.apply, input, stride, padding)
        elif is_wide and side <= 2:
            return self._by_patches(input)
        return super().forward(input)

    def _one_product(self, input: Tensor) -> Tensor:
        """For a kernel of one pixel, or an output of one. The padding's weights are left out."""
        size, stride, padding = self.kernel_size[0], self.stride[0], int(self.padding[0])
        pixels, weights = input.permute(0, 2, 3, 1), self.weight.permute(0, 2, 3, 1)
        if size > 1:
            pixels = pixels[:, : size - padding, : size - padding]
            weights = weights[:, padding : padding + pixels.shape[1], padding : padding + pixels.shape[2]]
            pixels = pixels.reshape(len(pixels), 1, 1, -1)
        elif stride > 1:
            pixels = pixels[:, ::stride, ::stride].contiguous()
        return functional.linear(pixels, weights.flatten(1), self.bias).permute(0, 3, 1, 2)

    def _by_patches(self, input: Tensor) -> Tensor:
        size, stride, padding = self.kernel_size[0], self.stride[0], int(self.padding[0])
        padded = functional.pad(input.permute(0, 2, 3, 1), (0, 0, *[padding] * 4))
        patches = padded.unfold(1, size, stride).unfold(2, size, stride).permute(0, 1, 2, 4, 5, 3)
        weights = self.weight.permute(0, 2, 3, 1).flatten(1)
        return functional.linear(patches.flatten(3), weights, self.bias).permute(0, 3, 1, 2)

    def _each_channel(self, input: Tensor) -> Tensor:
        """A depthwise layer, as the weight of each pixel in each output."""
        links = _links(input.shape[2:], self.kernel_size, self.stride, self.padding, self.weight.dtype)
        pixels = input.permute(0, 2, 3, 1).flatten(1, 2)[:, None, None]
        output = (pixels * (links @ self.weight.flatten(1).T)).sum(3)
        return (output if self.bias is None else output + self.bias).permute(0, 3, 1, 2)

    def _pixel_by_pixel(self, convolve: Callable[..., Tensor], input: Tensor, *arguments: int) -> Tensor:
        """`convolve` takes and gives height x width x images x channels."""
        output = convolve(input.permute(2, 3, 0, 1).contiguous(), self.weight, *arguments)
        output = output if self.bias is None else output + self.bias
        return output.permute(2, 3, 0, 1).clone(memory_format=torch.channels_last)


@cache
def _links(sides: Pair, size: Pair, stride: Pair, padding: Pair, dtype: torch.dtype) -> Tensor:
    """Output height x width x pixels x the kernel's positions: 1 where that position joins the two."""
    pixels, positions = (torch.eye(prod(pair), dtype=dtype).view(-1, 1, *pair) for pair in (sides, size))
    return functional.conv2d(pixels, positions, None, stride, padding).permute(2, 3, 0, 1).contiguous()


class ByPosition(torch.autograd.Function):
    """A convolution of height x width x images x channels. Autograd would copy the weights' gradient."""

    @staticmethod
    def forward(context: Any, pixels: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
        size, sides = weight.shape[-1], pixels.shape[:2]
        reaches = product(*(_reaches(side, size, stride, padding) for side in sides))
        context.pairs = [tuple(zip(*pair, strict=True)) for pair in reaches]
        context.save_for_backward(pixels, weight)
        height, width = ((side + 2 * padding - size) // stride + 1 for side in sides)
        output = pixels.new_zeros(height, width, pixels.shape[2], len(weight))
        for position, read, written in context.pairs:
            output[written].add_(functional.linear(pixels[read].contiguous(), weight[..., *position]))
        return output

    @staticmethod
    def backward(context: Any, of_output: Tensor) -> tuple[Tensor, Tensor, None, None]:
        pixels, weight = context.saved_tensors
        is_all_used = len(context.pairs) == weight[0, 0].numel()
        of_pixels = torch.zeros_like(pixels)
        of_weight = torch.empty_like(weight) if is_all_used else torch.zeros_like(weight)
        for position, read, written in context.pairs:
            part = of_output[written].contiguous()
            of_pixels[read].add_(part @ weight[..., *position])
            of_weight[..., *position].addmm_(part.flatten(0, 2).T, pixels[read].flatten(0, 2), beta=0)
        return of_pixels, of_weight, None, None


def _reaches(side: int, size: int, stride: int, padding: int) -> Iterator[tuple[int, slice, slice]]:
    """On one axis: each kernel position that meets pixels, those pixels, and the outputs that they go to."""
    for position in range(size):
        met = range(position - padding, side + padding - size + position + 1, stride)
        if real := [pixel for pixel in met if 0 <= pixel < side]:
            first, last = real[0], real[-1]
            yield position, slice(first, last + 1, stride), slice(met.index(first), met.index(last) + 1)


def use_matrix_products(network: nn.Module) -> None:
    for layer in network.modules():
        if type(layer) is nn.Conv2d and _is_plain(layer):
            layer.__class__ = SmallMapConv2d


def _is_plain(layer: nn.Conv2d) -> bool:
    is_square = all(len(set(pair)) == 1 for pair in (layer.kernel_size, layer.stride, layer.padding))
    is_dense_or_depthwise = layer.groups == 1 or layer.groups == layer.in_channels == layer.out_channels
    is_padded_with_zeros = layer.padding_mode == "zeros" and layer.padding[0] in range(layer.kernel_size[0])
    return is_square and is_dense_or_depthwise and is_padded_with_zeros and layer.dilation == (1, 1)
