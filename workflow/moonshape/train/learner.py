"""A network, its optimiser, and the one training step that CPUs and GPUs share."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from moonshape.formats.task import Run
from moonshape.train.batches import Batches, Images
from moonshape.train.devices import Cpu
from moonshape.train.network import build_network, colours, head_parameters
from moonshape.train.objectives import OBJECTIVES
from moonshape.train.views import Renderer, scoring_views

SCORING_ROWS = 64


class Learner:
    def __init__(self, run: Run, weights: str | None, images: Images, host: Cpu) -> None:
        self.run = run
        self.images = images
        self.batches = Batches(run, images)
        seed = int(run.random("weights").integers(2**63))
        self.network = build_network(
            run.architecture, run.image_size, len(images.subset.classes), weights, seed
        )
        host.place(self.network)
        self.renderer = Renderer(run.image_size, *colours(self.network)).to(host.device)
        self.environments = run.rows_per_step(images.subset) // run.batch_size
        self.objective = OBJECTIVES[run.algorithm](self.environments).to(host.device)
        self.optimizer = build_optimizer(run, self.network)
        self.bf16 = not run.force_fp32 and host.uses_bf16(self.network)
        self.loss = torch.zeros((), device=host.device)
        self.forward: Callable[..., Tensor] = forward
        self._training_mode()

    def prepare(self, step: int) -> None:
        """The host's share of a step: all that a CUDA graph cannot hold."""
        self.batches.prepare(step)
        if self.run.penalty is not None:
            self.objective.penalty.fill_(self.run.penalty if step >= (self.run.anneal_steps or 0) else 1.0)
        if step == self.run.anneal_steps:  # the gradients' scale jumps here, which would upset Adam
            torch._foreach_zero_(list(self._optimizer_state().values()))

    def step(self) -> None:
        pixels, views, labels = self.batches.take()
        logits = self.forward(self.renderer, self.network, pixels, views, self.bf16)
        shape = (self.environments, self.run.batch_size)
        loss = self.objective(logits.unflatten(0, shape), labels.view(shape))
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.loss.copy_(loss.detach())

    @torch.no_grad()
    def score(self) -> np.ndarray:
        """Logits of the test rows, never in bf16, which would round close logits into ties."""
        subset = self.images.subset
        rows = np.arange(subset.n_train, len(subset.label))
        views = torch.from_numpy(scoring_views(self.run.augment, subset.aspect[rows])).to(self.images.device)
        self.network.eval()
        parts = [slice(start, start + SCORING_ROWS) for start in range(0, len(rows), SCORING_ROWS)]
        logits = [self.network(self.renderer(self.images.read(rows[part]), views[part])) for part in parts]
        self._training_mode()
        return torch.cat(logits).cpu().numpy()

    def state(self) -> dict[str, np.ndarray]:
        """A copy of all that steps change."""
        return {name: tensor.to("cpu", copy=True).numpy() for name, tensor in self._tensors().items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        """Write in place, because a captured graph keeps the tensors' addresses."""
        self.optimizer.zero_grad()
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.from_numpy(state[name]))

    def _tensors(self) -> dict[str, Tensor]:
        modules = self.network.state_dict(prefix="network.") | self.objective.state_dict(prefix="objective.")
        return modules | self._optimizer_state() | {"loss": self.loss}

    def _optimizer_state(self) -> dict[str, Tensor]:
        return {
            f"{kind}.{name}": tensor
            for name, parameter in self.network.named_parameters()
            for kind, tensor in self.optimizer.state[parameter].items()
        }

    def _training_mode(self) -> None:
        self.network.train()
        for layer in self.network.modules() if self.run.freeze_batchnorm else []:
            if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.eval()


def forward(renderer: Renderer, network: nn.Module, pixels: Tensor, views: Tensor, bf16: bool) -> Tensor:
    """Augmentation and network together, so that compiling fuses both."""
    images = renderer(pixels, views)
    with torch.autocast(images.device.type, torch.bfloat16, enabled=bf16, cache_enabled=False):
        return network(images).float()


def build_optimizer(run: Run, network: nn.Module) -> torch.optim.Optimizer:
    """Its state exists from the start, as zeros, so the first step is like any other."""
    head = head_parameters(network)
    backbone = [parameter for name, parameter in network.named_parameters() if name not in head]
    groups = [{"params": backbone, "lr": run.backbone_lr}, {"params": list(head.values()), "lr": run.head_lr}]
    optimizer: torch.optim.Optimizer
    if run.optimizer == "sgd":
        optimizer = torch.optim.SGD(
            groups, momentum=0.9, nesterov=True, weight_decay=run.weight_decay, fused=True
        )
        for parameter in network.parameters():
            optimizer.state[parameter] = {"momentum_buffer": torch.zeros_like(parameter)}
    else:
        optimizer = torch.optim.Adam(
            groups, weight_decay=run.weight_decay, fused=True, capturable=backbone[0].is_cuda
        )
        for parameter in network.parameters():
            moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
            optimizer.state[parameter] = moments | {"step": parameter.new_zeros(())}
    return optimizer
