"""Choosing a job's device. A GPU that cannot be used is an error that says what to install."""

import getpass
import os
import platform
import re
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import torch

from moonshape.base.errors import InputError
from moonshape.base.logs import log
from moonshape.devices.cuda import Gpu, can_open
from moonshape.devices.host import Cpu, Host
from moonshape.devices.seats import SEATS, Seats

# PyTorch's builds, from its RELEASE.md: the name, the oldest driver, and the range of compute capabilities.
BUILDS = [("cu130", 580, 7.5, float("inf")), ("cu126", 525, 5.0, 9.0)]


class Card(NamedTuple):
    name: str
    driver: str
    capability: float


def claim_device(request: str, as_job: bool = True) -> Host:
    """`request` is `cpu`, `cuda`, `auto`, or `granted` where a scheduler gave this job a GPU.

    A job shares a local GPU with other jobs, so it may wait for one. A user's own process just gets the card.
    """
    cpu = Cpu().occupy if as_job else Cpu
    if request == "cpu":
        return cpu()
    usable, trouble = _usable_cards()
    if not usable:
        cards = _installed_cards()
        if request == "auto" and not cards:
            if torch.backends.mps.is_available():
                log.info("Apple's GPU is not supported: this job runs on the CPU.")
            return cpu()
        raise InputError(_advice(request, cards, trouble))
    if not as_job:
        return Gpu(usable[0], None)
    if request == "granted":
        return Gpu(usable[0], None).occupy()
    names, exclusive = (
        [str(torch.cuda.get_device_properties(index).uuid) for index in usable],
        _exclusive_cards(),
    )
    folder = Path(tempfile.gettempdir()) / f"moonshape-gpus-{getpass.getuser()}"
    counts = {name: 1 if name in exclusive else SEATS for name in names}
    seats = Seats(counts, folder, lambda card: can_open(usable[card]))
    return Gpu(usable[seats.card], seats).occupy()


def _usable_cards() -> tuple[list[int], str]:
    """The cards that this PyTorch has code for; and if there are none, its reason."""
    with warnings.catch_warnings(record=True) as caught:  # an old driver is only a warning
        warnings.simplefilter("always")
        if not torch.cuda.is_available():
            return [], str(caught[0].message).splitlines()[0] if caught else "it finds no GPU"
        built = torch.cuda.get_arch_list()
        cards = range(torch.cuda.device_count())
        usable = [
            i for i in cards if torch.version.hip or _runs_on(built, torch.cuda.get_device_capability(i))
        ]
    return usable, f"it was built only for {' '.join(built)}"


def _runs_on(built: list[str], capability: tuple[int, int]) -> bool:
    """Binary code (sm_86) runs on later cards of its major version, and PTX (compute_86) on any later one."""
    for kind, _, number in (name.rstrip("af").partition("_") for name in built):
        target = divmod(int(number), 10)
        if target <= capability and (kind == "compute" or target[0] == capability[0]):
            return True
    return False


def _installed_cards() -> list[Card]:
    """What NVIDIA's driver reports, unless the user has hidden every card."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles") or not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    if answer.returncode:  # a driver that is too old to answer, or broken, beside a card
        is_there = Path("/dev/nvidia0").exists()
        return [Card(f"an NVIDIA card ({answer.stdout.strip()[:100]})", "0", 0)] if is_there else []
    fields = re.findall(r"^(.*), ([\d.]+), ([\d.]*).*$", answer.stdout, re.MULTILINE)  # the last may be [N/A]
    return [Card(name, driver, float(capability or 0)) for name, driver, capability in fields]


def _exclusive_cards() -> list[str]:
    """The UUIDs of those that take one process at a time."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid,compute_mode", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True).stdout
    return re.findall(r"^GPU-(\S+), Exclusive", answer, re.MULTILINE)


def _advice(request: str, cards: list[Card], trouble: str) -> str:
    build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "no CUDA"
    subject = "This job was given a GPU, but " if request == "granted" else ""
    found = (
        f"{subject}PyTorch {torch.__version__} ({build}) cannot use a GPU on {platform.node()}: {trouble}."
    )
    otherwise = "'gpu: 0' in slurm/config.yaml" if request == "granted" else "'device: cpu'"
    otherwise = f"To train on the CPU, set {otherwise}."
    if not cards:
        return f"{found} NVIDIA's driver reports no card. {otherwise}"
    name, driver, capability = cards[0]
    fitting = [(build, least) for build, least, low, high in BUILDS if low <= capability <= high]
    if working := [build for build, least in fitting if int(driver.split(".")[0]) >= least]:
        index = f"https://download.pytorch.org/whl/{working[0]}"
        remedy = (
            f"Install a build for it: pip install --force-reinstall torch torchvision --index-url {index}"
        )
    elif fitting or not capability:
        remedy = f"Install NVIDIA's driver {(fitting or [BUILDS[0][:2]])[0][1]} or later."
    else:
        remedy = "No current PyTorch supports that card."
    card = f"{name} with driver {driver} and compute capability {capability}" if capability else name
    return f"{found} The machine has {card}.\n{remedy}\n{otherwise}"
