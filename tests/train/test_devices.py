"""Which device a job gets, on machines that are simulated."""

import os
import warnings
from types import SimpleNamespace

import pytest
import torch

from moonshape.base.errors import InputError
from moonshape.devices import claim
from moonshape.devices.claim import claim_device
from moonshape.devices.cuda import can_open
from moonshape.devices.host import Cpu
from moonshape.devices.seats import Seats

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


class FakeGpu:
    def __init__(self, index, seats):
        self.index, self.seats, self.occupied = index, seats, False

    def occupy(self):
        self.occupied = True
        return self


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Set up what nvidia-smi answers, and the compute capabilities that PyTorch sees."""

    def is_available():
        if not seen:
            warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old", stacklevel=1)
        return bool(seen)

    def set_up(answer, *capabilities):
        seen.extend(capabilities)
        if answer:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{answer}'\n")
            os.chmod(tmp_path / "nvidia-smi", 0o755)  # noqa: PTH101

    seen = []
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(claim.tempfile, "gettempdir", lambda: str(tmp_path))
    monkeypatch.setattr(claim, "Gpu", FakeGpu)
    monkeypatch.setattr(claim, "can_open", lambda _: True)
    answers = {
        "is_available": is_available,
        "get_arch_list": lambda: CUDA_13,
        "device_count": lambda: len(seen),
    }
    answers |= {
        "get_device_capability": seen.__getitem__,
        "get_device_properties": lambda i: SimpleNamespace(uuid=i),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, answer)
    return set_up


def test_without_a_card_only_auto_and_cpu_get_the_cpu(machine):
    machine(None)
    assert isinstance(claim_device("auto"), Cpu)
    with pytest.raises(InputError, match=r"reports no card\. To train on the CPU, set 'device: cpu'"):
        claim_device("cuda")
    with pytest.raises(InputError, match=r"was given a GPU.*'gpu: 0'"):
        claim_device("granted")


@pytest.mark.parametrize(
    ("answer", "capabilities", "words"),
    [
        ("NVIDIA A100, 535.104.05, 8.0", [], ["too old", "A100 with driver 535", "whl/cu126"]),
        ("Tesla V100-SXM2-16GB, 580.65.06, 7.0", [(7, 0)], ["built only for sm_75", "V100", "whl/cu126"]),
        ("NVIDIA A100, 470.57.02, 8.0", [], ["Install NVIDIA's driver 580"]),
        ("Some card, 470.57.02, [N/A]", [], ["Some card", "Install NVIDIA's driver 580"]),
        ("Tesla K80, 470.57.02, 3.7", [], ["No current PyTorch supports"]),
    ],
)
def test_a_card_that_cannot_be_used_is_never_a_silent_fall_to_the_cpu(machine, answer, capabilities, words):
    machine(answer, *capabilities)
    with pytest.raises(InputError) as error:
        claim_device("auto")
    assert all(word in str(error.value) for word in [*words, "'device: cpu'"]), error.value
    assert isinstance(claim_device("cpu"), Cpu)


def test_cards_that_the_user_has_hidden_are_left_alone(machine, monkeypatch):
    machine("NVIDIA A100, 580.65.06, 8.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert isinstance(claim_device("auto"), Cpu)


def test_local_jobs_spread_over_the_usable_cards(machine):
    machine("any", (6, 1), (8, 9), (13, 0))
    hosts = [claim_device("cuda") for _ in range(3)]
    assert [host.index for host in hosts] == [1, 2, 1]
    assert claim_device("granted").seats is None
    assert all(host.occupied for host in hosts) and not claim_device("cuda", as_job=False).occupied


def test_a_card_in_exclusive_mode_has_one_seat(machine):
    machine("GPU-0, Exclusive_Process\nGPU-1, Default", (9, 0), (9, 0))
    hosts = [claim_device("cuda") for _ in range(3)]
    assert [(host.index, host.seats.alone) for host in hosts] == [(0, True), (1, False), (1, False)]


def test_a_job_passes_over_or_waits_for_a_card_that_another_program_holds(tmp_path, monkeypatch, caplog):
    def set_device(index):
        if busy[index]:
            busy[index] -= 1
            raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable")

    busy = [3, 0]
    monkeypatch.setattr(torch.cuda, "set_device", set_device)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda _: None)
    monkeypatch.setattr("moonshape.devices.seats.PATIENCE", 0)
    seats = [Seats({"a": 1, "b": 1}, tmp_path, can_open) for _ in range(2)]
    assert [seat.card for seat in seats] == [1, 0]
    assert caplog.text.count("another program has it") == 1


def test_jobs_spread_over_the_cards_before_they_share_one(tmp_path):
    seats = [Seats({"a": 2, "b": 2}, tmp_path, lambda _: True) for _ in range(4)]
    assert [seat.card for seat in seats] == [0, 1, 0, 1]
    del seats[2]  # that job ends
    seats[0].take_all()
    del seats[1]
    assert Seats({"a": 2, "b": 2}, tmp_path, lambda _: True).card == 1


@pytest.mark.parametrize("shape", [(1, 16, 512, 512), (1, 1024, 400, 100), (36, 64, 256, 256)])
def test_a_jobs_matrix_products_keep_fp32(shape):
    sets, rows, inner, columns = shape
    first, second = torch.randn(sets, rows, inner), torch.randn(sets, inner, columns)
    claim_device("cpu")
    exact = first.double() @ second.double()
    assert (first @ second - exact).norm() < 1e-5 * exact.norm()  # bf16 would leave 2e-3


def test_a_processor_that_would_round_products_is_not_allowed_to(monkeypatch):
    def product(first, second):
        rounds = torch.get_float32_matmul_precision() == "medium"
        return torch.matmul(first.bfloat16().float() if rounds else first, second)

    monkeypatch.setattr(torch.Tensor, "__matmul__", product)
    claim_device("cpu")
    assert torch.get_float32_matmul_precision() == "highest"


def test_a_users_own_process_keeps_its_precision():
    torch.set_float32_matmul_precision("high")
    claim_device("cpu", as_job=False)
    assert torch.get_float32_matmul_precision() == "high"
