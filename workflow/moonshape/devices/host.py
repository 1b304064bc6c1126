"""What training asks of a device, and the CPU's answers."""

import platform
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.metadata import version
from typing import Any, Self

import torch
from torch import nn

from moonshape.devices.small_maps import use_matrix_products
from moonshape.formats.subset import Subset

Action = Callable[[], None]


class Lane:
    """Where one run's work is queued. On a CPU, it is done at once."""

    def __call__(self) -> AbstractContextManager[object]:
        return nullcontext()

    def capture(self, step: Action) -> Action:
        return step


class Host(ABC):
    device: torch.device
    lanes: int  # runs of a pack that may train side by side
    captures: bool  # steps are recorded once, and replayed

    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def place(self, network: Any) -> None:
        """Move a network here, in the form that is fastest."""

    @abstractmethod
    def lane(self) -> Lane: ...

    @abstractmethod
    def uses_bf16(self, network: nn.Module) -> bool: ...

    @abstractmethod
    def holds(self, subset: Subset) -> bool:
        """Whether to copy all the images here."""

    @abstractmethod
    def free_memory(self) -> None:
        """Wait for queued work, and give back what is cached."""

    @abstractmethod
    def peak_bytes(self) -> int:
        """On the card."""

    @abstractmethod
    def take_all_memory(self) -> bool:
        """Wait for more memory. False if there is none to wait for."""

    def mark(self) -> Action:
        """An action that waits for all that the current lane has queued until now."""
        return lambda: None

    def record(self, bf16: bool = False) -> dict[str, str]:
        """How a result was computed here."""
        versions = {"torch": str(torch.__version__), "timm": version("timm")}
        return {"device": self.name(), "precision": "bf16" if bf16 else "fp32", **versions}


class Cpu(Host):
    device = torch.device("cpu")
    lanes = 1
    captures = False

    def occupy(self) -> Self:
        """Give this process's matrix products to oneDNN: on AMD's AVX-512, MKL's take twice as long.

        PyTorch does so only with leave to round to bf16. That is withdrawn on a processor that uses it.
        """
        fine = torch.full((256, 256), 1 + 2**-20)
        torch.set_float32_matmul_precision("medium")
        if not torch.equal(fine @ torch.eye(len(fine)), fine):
            torch.set_float32_matmul_precision("highest")
        return self

    def name(self) -> str:
        return f"{platform.machine()} CPU ({torch.backends.cpu.get_cpu_capability()})"

    def place(self, network: Any) -> None:
        use_matrix_products(network.to(memory_format=torch.channels_last))

    def lane(self) -> Lane:
        return Lane()

    def uses_bf16(self, network: nn.Module) -> bool:
        """It speeds up wide, dense layers, and slows depthwise convolutions and small networks."""
        native = torch.cpu._is_avx512_bf16_supported()
        grouped = any(isinstance(layer, nn.Conv2d) and layer.groups > 1 for layer in network.modules())
        return native and not grouped and sum(map(torch.numel, network.parameters())) > 5e6

    def holds(self, subset: Subset) -> bool:
        """Jobs on a CPU share the mapped file's pages, so a copy would only cost memory."""
        return False

    def free_memory(self) -> None:
        pass

    def peak_bytes(self) -> int:
        return 0

    def take_all_memory(self) -> bool:
        return False


def is_out_of_memory(error: Exception) -> bool:
    """cuBLAS, cuDNN and the compiler report it in their own words."""
    words = ("out of memory", "ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(word in str(error) for word in words)
