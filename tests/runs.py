"""Small runs, and a CPU that acts like a GPU."""

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from moonshape.formats.task import Run
from moonshape.train.batches import Images
from moonshape.train.devices import Cpu, Lane
from moonshape.train.learner import Learner


def small_run(**changes):
    settings = {"image_size": 16, "batch_size": 8, "backbone_lr": 0.01, "head_lr": 0.05, "augment": "paper"}
    return Run(**{"architecture": "test_resnet"} | settings | changes)


def learner_of(run, subset, resident=False, weights=None):
    return Learner(run, weights, Images(subset, Cpu.device, resident), Cpu())


class ReplayLane(Lane):
    """Records a step's operators once and replays them with no Python, as a CUDA graph does.

    Tracing fails on whatever a capture could not hold, such as reading a tensor's value on the host.
    """

    def capture(self, step):
        return torch.no_grad()(make_fx(lambda: step())())


class ReplayHost(Cpu):
    lanes = 16
    captures = True

    def lane(self):
        return ReplayLane()

    def holds(self, subset):
        return True
