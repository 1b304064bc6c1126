"""A run's optimiser, through torch.optim's functions. Its classes would import the compiler in each job."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from moonshape.formats.task import Run
from moonshape.train.network import head_parameters

SGD: dict = {"momentum": 0.9, "dampening": 0.0, "nesterov": True}
ADAM: dict = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False}
STATE = {"sgd": ["momentum_buffer"], "adam": ["exp_avg", "exp_avg_sq", "step"]}


class Optimiser:
    """Its state exists from the start, as zeros, so the first step is like any other."""

    def __init__(self, run: Run, network: nn.Module) -> None:
        self.run = run
        self.parameters = dict(network.named_parameters())
        head = head_parameters(network)
        self.groups = [
            (run.backbone_lr, [name for name in self.parameters if name not in head]),
            (run.head_lr, list(head)),
        ]
        self.state: dict[str, Tensor] = {
            f"{kind}.{name}": parameter.new_zeros(()) if kind == "step" else torch.zeros_like(parameter)
            for name, parameter in self.parameters.items()
            for kind in STATE[run.optimizer]
        }

    @torch.no_grad()
    def step(self) -> None:
        """Update each parameter that has a gradient."""
        for lr, group in self.groups:
            names = [name for name in group if self.parameters[name].grad is not None]
            parameters: list = [_as_stored(self.parameters[name]) for name in names]
            gradients = [_as_stored(self.parameters[name].grad) for name in names]
            kinds = STATE[self.run.optimizer]
            state: list = [[_as_stored(self.state[f"{kind}.{name}"]) for name in names] for kind in kinds]
            keys: dict = {"lr": lr, "weight_decay": self.run.weight_decay, "maximize": False, "fused": True}
            if self.run.optimizer == "sgd":
                sgd(parameters, gradients, state[0], **keys | SGD)
            elif names:
                capturable = parameters[0].is_cuda
                adam(
                    parameters,
                    gradients,
                    state[0],
                    state[1],
                    [],
                    state[2],
                    capturable=capturable,
                    **keys | ADAM,
                )

    def drop_gradients(self) -> None:
        for parameter in self.parameters.values():
            parameter.grad = None

    def restart(self) -> None:
        """Forget all earlier steps."""
        torch._foreach_zero_(list(self.state.values()))


def _as_stored(tensor: Any) -> Tensor:
    """A channels_last tensor as a contiguous view. Else the CPU's fused kernels copy each such gradient."""
    return tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 and not tensor.is_contiguous() else tensor
