import pytest
import torch

from runs import bright_subset


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.set_num_threads(1)
    torch.set_float32_matmul_precision("highest")  # as in a new process


@pytest.fixture(scope="session")
def subset():
    return bright_subset()
