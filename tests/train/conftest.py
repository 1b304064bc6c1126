import numpy as np
import pytest
import torch

from runs import subset_of


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def subset():
    """40 training and 12 test images, whose brightness tells the label."""
    random = np.random.default_rng(0)
    label = np.arange(52) % 2
    images = (random.integers(0, 180, (52, 12, 12, 3)) + 60 * label[:, None, None, None]).astype(np.uint8)
    aspect = random.uniform(0.6, 1.6, 52).astype(np.float32)
    return subset_of(label, (np.arange(52) % 5 == 0).astype(int), 40, images, aspect)
