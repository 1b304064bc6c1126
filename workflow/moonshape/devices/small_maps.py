"""Convolutions on tiny feature maps, as matrix products.

At 64 px a network's widest layers see 2 x 2 pixels. A CPU's convolution then spends most of its time
rearranging the weights, which a matrix product reads as they lie.
"""

from torch import Tensor, nn
from torch.nn import functional


class SmallMapConv2d(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        size, stride = self.kernel_size[0], self.stride[0]
        if max(input.shape[2:]) > (2 * stride if size > 1 else 1):
            return super().forward(input)
        padded = functional.pad(input.permute(0, 2, 3, 1), (0, 0, *[int(self.padding[0])] * 4))
        patches = padded.unfold(1, size, stride).unfold(2, size, stride).permute(0, 1, 2, 4, 5, 3)
        weights = self.weight.permute(0, 2, 3, 1).flatten(1)
        return functional.linear(patches.flatten(3), weights, self.bias).permute(0, 3, 1, 2)


def use_matrix_products(network: nn.Module) -> None:
    for layer in network.modules():
        if type(layer) is nn.Conv2d and _is_plain(layer):
            layer.__class__ = SmallMapConv2d


def _is_plain(layer: nn.Conv2d) -> bool:
    square = all(len(set(pair)) == 1 for pair in (layer.kernel_size, layer.stride, layer.padding))
    return square and (layer.groups, layer.dilation, layer.padding_mode) == (1, (1, 1), "zeros")
