"""`scaled_dot_product_attention`, with PyTorch's signature and meaning."""

import math

import torch
from torch import Tensor

from ._attention import Attention, attend, draw_dropout_state, scale_of


def share_heads(tensors: list[Tensor], enable_gqa: bool) -> list[Tensor]:
    """The tensors with as many heads in key as in value, and a multiple of that in query."""
    query, key, value = tensors
    heads, heads_k, heads_v = query.shape[-3], key.shape[-3], value.shape[-3]
    if not enable_gqa and heads == 1:
        heads = heads_v if heads_k == 1 else heads_k
        query = query.expand(*query.shape[:-3], heads, -1, -1)
    for name, count in (("key", heads_k), ("value", heads_v)):
        if count not in (1, heads) and (not enable_gqa or count == 0 or heads % count != 0):
            rule = "divide" if enable_gqa else "be 1, or without enable_gqa equal"
            raise ValueError(f"{name} has {count} heads; that must {rule} query's {heads}")
    if heads_k != heads_v:
        shared = math.lcm(heads_k, heads_v)
        key, value = (x.repeat_interleave(shared // x.shape[-3], -3) for x in (key, value))
    return [query, key, value]


def with_one_batch(x: Tensor, batch: tuple[int, ...]) -> Tensor:
    return x.expand(*batch, -1, -1, -1).reshape(math.prod(batch), *x.shape[-3:])


def fit_mask(mask: Tensor, scores: tuple[int, ...]) -> Tensor:
    """The mask as [batch or 1, heads or 1, queries or 1, keys], without its repeats."""
    padding = len(scores) - mask.dim()
    sizes = zip(mask.shape, scores[padding:], strict=False)
    if padding < 0 or any(size != 1 and size != full for size, full in sizes):
        raise ValueError(
            f"attn_mask has shape {list(mask.shape)}; it must broadcast to {list(scores)}"
        )
    mask = mask[(None,) * padding]
    if not mask.requires_grad and not torch._C._are_functorch_transforms_active():
        for dim in range(mask.dim() - 1):
            if mask.stride(dim) == 0 and mask.shape[dim] > 1:
                mask = mask.narrow(dim, 0, 1)
    mask = mask.expand(*mask.shape[:-1], scores[-1])
    if math.prod(mask.shape[:-3]) == 1:
        return mask.reshape(1, *mask.shape[-3:])
    return with_one_batch(mask, scores[:-3])


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`torch.nn.functional.scaled_dot_product_attention` over [..., heads, rows, columns].

    `attn_mask` is boolean or float, of any shape that broadcasts, and a float one has a gradient.
    `is_causal` aligns with the top left corner. A row that sees no key gets zeros.
    """
    for name, x in (("query", query), ("key", key), ("value", value)):
        if x.is_nested or x.dim() < 2:
            raise ValueError(f"{name} must be [..., rows, columns], and not nested")
    rank = max(query.dim(), key.dim(), value.dim())
    batch: tuple[int, ...] = query.shape[:-3]
    is_regular = (
        query.dim() == key.dim() == value.dim() == 4
        and query.shape[0] == key.shape[0] == value.shape[0]
        and key.shape[1] == value.shape[1]
        and (enable_gqa or key.shape[1] == query.shape[1])
    )
    if not is_regular:
        tensors = [x[(None,) * (max(rank, 3) - x.dim())] for x in (query, key, value)]
        batch = torch.broadcast_shapes(*(x.shape[:-3] for x in tensors))
        query, key, value = (with_one_batch(x, batch) for x in share_heads(tensors, enable_gqa))

    top_left = True
    if attn_mask is not None and type(attn_mask).__name__ == "CausalBias":
        if is_causal:
            raise ValueError("attn_mask is a CausalBias, so is_causal must be false")
        top_left = attn_mask.variant.name == "UPPER_LEFT"
        attn_mask, is_causal = None, True
    if attn_mask is not None:
        attn_mask = fit_mask(attn_mask, (*batch, query.shape[1], query.shape[2], key.shape[2]))

    drops_all = dropout_p == 1
    call = Attention(
        q=query.transpose(1, 2),
        k=key.transpose(1, 2),
        v=value.transpose(1, 2),
        bias=attn_mask,
        scale=scale_of(scale),
        right=0 if is_causal else -1,
        top_left=top_left,
        dropout_p=dropout_p,
        dropout_state=None if drops_all else draw_dropout_state(query, dropout_p),
        # The output lies as the query does, so a caller's next `view` works.
        heads_first=rank != 4 or query.is_contiguous() or bool(query.stride(1) > query.stride(2)),
    )
    out = attend(call)[0].transpose(1, 2)
    if drops_all:
        out = out * 0
    return out if rank == 4 else out.reshape((*batch, *out.shape[1:])[-rank:])
