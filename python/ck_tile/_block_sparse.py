"""`block_sparse_attention`, over the lists of blocks of PyTorch's `BlockMask`."""

from torch import Tensor

from ._attention import Attention, attend, interleaves_heads, scale_of
from ._operator import as_int32


def block_sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    kv_num_blocks: Tensor,
    kv_indices: Tensor,
    block_size: int | tuple[int, int] = 128,
    is_causal: bool = False,
    *,
    scale: float | None = None,
) -> Tensor:
    """Attention over [batch, heads, rows, columns], in which a block of queries sees only the
    blocks of keys that it lists. It has gradients, and key and value may have fewer heads.

    `kv_num_blocks` is [batch or 1, heads or 1, query blocks], and counts the entries in use along
    the last dimension of `kv_indices`. They may be in any order. `block_size` is a multiple of 16,
    or one for queries and one for keys; multiples of 128 waste no work. `is_causal` aligns with the
    top left corner. A row that sees no key gets zeros. A count or an index that is out of range
    makes all the results of its batch entry NaN.
    """
    for name, x in (("query", query), ("key", key), ("value", value)):
        if x.is_nested or x.dim() != 4:
            raise ValueError(f"{name} must be [batch, heads, rows, columns], and not nested")
    sizes = tuple(block_size) if isinstance(block_size, (tuple, list)) else (block_size,) * 2
    if len(sizes) != 2 or any(size % 16 != 0 or size <= 0 for size in sizes):
        raise ValueError(
            f"block_size is {block_size}; it must be one or two positive multiples of 16"
        )
    call = Attention(
        q=query,
        k=key,
        v=value,
        kv_num_blocks=as_int32(kv_num_blocks),
        kv_indices=as_int32(kv_indices),
        block_q=sizes[0],
        block_k=sizes[1],
        scale=scale_of(scale),
        right=0 if is_causal else -1,
        top_left=True,
        heads_first=True,
        interleaves_heads=interleaves_heads(query),
    )
    return attend(call)[0]
