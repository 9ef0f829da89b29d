"""The tests run unchanged on a GPU, and under ck-emu on the CPU. The smoke instances serve them."""

import ck_tile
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


@pytest.fixture
def block_sparse_kernels():
    """The smoke instances have block-sparse kernels for one target only."""
    x = torch.zeros(1, 1, 1, 64, dtype=torch.bfloat16, device=ck_tile.default_device())
    zeros = x[..., :1].int()
    try:
        ck_tile.block_sparse_attention(x, x, x, zeros[0], zeros)
    except NotImplementedError as error:
        if "instance serves" not in str(error):
            raise
        pytest.skip(f"not among this build's instances: {error}")
