"""block_sparse_attention against attention under the mask that its lists stand for."""

import ck_tile
import pytest
import torch
from support import DEVICE, assert_accurate, randn
from torch.nn.attention.flex_attention import BlockMask

pytestmark = pytest.mark.usefixtures("block_sparse_kernels")


def tensors(s=200, s_k=300, dtype=torch.bfloat16):
    torch.manual_seed(0)
    return [randn(2, heads, rows, 64, dtype=dtype) for heads, rows in [(2, s), (1, s_k), (1, s_k)]]


def lists_of(kept):
    """Counts, and indices in random order with garbage behind them."""
    counts = kept.sum(-1)
    indices = (kept + torch.rand(kept.shape, device=DEVICE) / 2).argsort(-1, descending=True)
    is_garbage = torch.arange(kept.shape[-1], device=DEVICE) >= counts[..., None]
    return counts.int(), indices.masked_fill(is_garbage, -7).int()


@pytest.mark.parametrize(
    ("lead", "block_size", "causal"),
    [((1, 1), 128, False), ((2, 2), 128, True), ((1, 2), (64, 48), True), ((2, 1), 32, False)],
)
def test_matches_masked_attention(lead, block_size, causal):
    inputs = tensors()
    rows, columns = (block_size,) * 2 if isinstance(block_size, int) else block_size
    kept = torch.rand(*lead, -(-200 // rows), -(-300 // columns), device=DEVICE) < 0.4
    kept[..., 0] = True
    seen = kept.repeat_interleave(rows, -2).repeat_interleave(columns, -1)[..., :200, :300]
    if causal:
        seen = seen.tril()
    counts, indices = lists_of(kept)

    def plain(q, k, v):
        return (q @ k.mT / 8).masked_fill(~seen, -torch.inf).softmax(-1) @ v

    def ours(q, k, v):
        return ck_tile.block_sparse_attention(q, k, v, counts, indices, block_size, causal)

    assert_accurate(ours, plain, inputs)


def test_takes_a_block_mask_and_gives_zeros_to_an_empty_list():
    q, k, v = tensors()
    counts = torch.tensor([[[0, 1]]], dtype=torch.int32, device=DEVICE)
    indices = torch.tensor([[[[0, 1, 2], [1, 0, 2]]]], dtype=torch.int32, device=DEVICE)
    mask = BlockMask.from_kv_blocks(counts, indices)
    out = ck_tile.block_sparse_attention(q, k, v, mask.kv_num_blocks, mask.kv_indices)
    assert not out[:, :, :128].any()
    alone = ck_tile.scaled_dot_product_attention(
        q[:, :, 128:], k[:, :, 128:256], v[:, :, 128:256], enable_gqa=True
    )
    torch.testing.assert_close(out[:, :, 128:], alone, atol=1e-2, rtol=1e-2)


@pytest.mark.parametrize("index", [3, -1, 2**32])
def test_a_bad_index_voids_its_batch_entry(index):
    counts = torch.ones(2, 1, 2, dtype=torch.int64, device=DEVICE)
    indices = torch.tensor([[[[0], [1]]], [[[2], [index]]]], device=DEVICE)
    out = ck_tile.block_sparse_attention(*tensors(), counts, indices)
    assert out[0].isfinite().all()
    assert out[1].isnan().all()


def test_refusals_name_the_argument():
    counts, indices = lists_of(torch.ones(1, 1, 2, 3, dtype=torch.bool, device=DEVICE))
    for words, given in [
        ("kv_num_blocks", (counts[..., :1], indices)),
        ("kv_num_blocks", (counts.float(), indices)),
        ("kv_indices", (counts, indices[0])),
        ("kv_indices", (counts, indices.expand(3, -1, -1, -1))),
        ("block_size", (counts, indices, 100)),
    ]:
        with pytest.raises(ValueError, match=words):
            ck_tile.block_sparse_attention(*tensors(), *given)
