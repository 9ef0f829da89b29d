"""The tests run unchanged on a GPU, and under ck-emu on the CPU. The smoke instances serve them."""

import pytest
import torch

pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def nan_in_new_tensors():
    """In deterministic mode, PyTorch fills the memory of `empty` tensors with NaN."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)
