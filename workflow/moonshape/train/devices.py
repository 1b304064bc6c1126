"""All that differs between a CPU and a GPU."""

import getpass
import platform
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from weakref import WeakSet

import torch
from filelock import FileLock, Timeout
from torch import nn

from moonshape.base.errors import InputError
from moonshape.base.logs import log
from moonshape.formats.subset import Subset
from moonshape.train.small_maps import use_matrix_products

Action = Callable[[], None]

SEATS = 2  # jobs on one local GPU: one trains while the other starts
USABLE_MEMORY = 0.92  # of a card; each job's CUDA context needs the rest
RESIDENT_SHARE = 0.5  # of a job's memory, for images


class Lane:
    """Where one run's work is queued. On a CPU, it is done at once."""

    def __call__(self) -> AbstractContextManager[object]:
        return nullcontext()

    def capture(self, step: Action) -> Action:
        return step


class CudaLane(Lane):
    """A stream of its own, for capture too: graphs from one stream would share cuBLAS's workspace."""

    living: "WeakSet[CudaLane]" = WeakSet()

    def __init__(self) -> None:
        taken = [lane.stream for lane in self.living]  # PyTorch hands out the same 32 streams in turn
        self.stream: Any = torch.cuda.Stream()
        while self.stream in taken:
            self.stream = torch.cuda.Stream()
        self.living.add(self)
        self.stream.wait_stream(torch.cuda.current_stream())

    def __call__(self) -> AbstractContextManager[object]:
        return torch.cuda.stream(self.stream)

    def capture(self, step: Action) -> Action:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
            step()
        return graph.replay


class Cpu:
    device = torch.device("cpu")
    lanes = 1  # runs of a pack that may train side by side
    captures = False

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
        """On the card."""
        return 0

    def take_all_memory(self) -> bool:
        """Wait for more memory. False if there is none to wait for."""
        return False


class Gpu(Cpu):
    lanes = 16
    captures = True

    def __init__(self, index: int, seats: "Seats | None") -> None:
        self.device = torch.device("cuda", index)
        self.seats = seats  # None once the card is ours alone
        torch.cuda.set_device(index)
        torch.cuda.set_per_process_memory_fraction(self._share())

    def name(self) -> str:
        return torch.cuda.get_device_name(self.device)

    def place(self, network: Any) -> None:
        network.to(self.device, memory_format=torch.channels_last)

    def lane(self) -> Lane:
        return CudaLane()

    def uses_bf16(self, network: nn.Module) -> bool:
        return torch.cuda.is_bf16_supported(including_emulation=False)

    def holds(self, subset: Subset) -> bool:
        memory = torch.cuda.get_device_properties(self.device).total_memory
        return subset.images.nbytes <= RESIDENT_SHARE * self._share() * memory

    def free_memory(self) -> None:
        torch.cuda.synchronize()
        torch.cuda.empty_cache()

    def peak_bytes(self) -> int:
        return torch.cuda.max_memory_reserved()

    def take_all_memory(self) -> bool:
        if self.seats is None or self.seats.alone:
            return False
        log.info("Out of memory: waiting for the whole card.")
        self.seats.take_all()
        torch.cuda.set_per_process_memory_fraction(self._share())
        return True

    def _share(self) -> float:
        return USABLE_MEMORY / (1 if self.seats is None or self.seats.alone else SEATS)


class Seats:
    """Spreads this machine's jobs over its GPUs, through lock files. Waits for a seat."""

    def __init__(self, cards: list[str], folder: Path) -> None:
        self.locks = [[FileLock(folder / f"{card}-{seat}") for seat in range(SEATS)] for card in cards]
        self.alone = False
        log.info("Waiting for a seat on one of %d GPUs.", len(cards))
        while (card := self._free_card()) is None:
            time.sleep(0.2)
        self.card = card

    def _free_card(self) -> int | None:
        for seat in range(SEATS):  # no card gets a second job while another has its first seat free
            for card, locks in enumerate(self.locks):
                try:
                    locks[seat].acquire(blocking=False)
                    return card
                except Timeout:
                    continue
        return None

    def take_all(self) -> None:
        """Stand up first and sit down in order, so that two jobs never wait for each other."""
        for lock in self.locks[self.card]:
            lock.release(force=True)
        for lock in self.locks[self.card]:
            lock.acquire()
        self.alone = True


def claim_device(granted_gpu: bool) -> Cpu:
    """The GPU that a scheduler granted, or a seat on a local one, or else the CPU."""
    if not torch.cuda.is_available():
        if granted_gpu:
            raise InputError(
                f"This job was given a GPU, but PyTorch cannot use one on {platform.node()}. "
                "Check the node's driver, or set 'gpu: 0' in slurm/config.yaml to train on CPUs."
            )
        return Cpu()
    if granted_gpu:
        return Gpu(0, None)
    cards = [str(torch.cuda.get_device_properties(index).uuid) for index in range(torch.cuda.device_count())]
    seats = Seats(cards, Path(tempfile.gettempdir()) / f"moonshape-gpus-{getpass.getuser()}")
    return Gpu(seats.card, seats)


def is_out_of_memory(error: Exception) -> bool:
    """cuBLAS, cuDNN and the compiler report it in their own words."""
    words = ("out of memory", "ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(word in str(error) for word in words)
