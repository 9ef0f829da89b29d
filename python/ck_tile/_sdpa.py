"""`scaled_dot_product_attention`, with PyTorch's signature and meaning."""

import math

import torch
from torch import Tensor

from ._attention import Attention, attend, draw_dropout_state, interleaves_heads, scale_of


def shape_of(name: str, x: Tensor) -> torch.Size:
    if x.is_nested or len(shape := x.shape) < 2:
        raise ValueError(f"{name} must be [..., rows, columns], and not nested")
    return shape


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


def broadcast(
    tensors: list[Tensor], rank: int, enable_gqa: bool
) -> tuple[list[Tensor], tuple[int, ...]]:
    """The tensors with one batch dimension, and the dimensions that it stands for."""
    tensors = [x[(None,) * (rank - x.dim())] for x in tensors]
    batch = torch.broadcast_shapes(*(x.shape[:-3] for x in tensors))
    return [with_one_batch(x, batch) for x in share_heads(tensors, enable_gqa)], batch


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
    q, k, v = shape_of("query", query), shape_of("key", key), shape_of("value", value)
    batch: tuple[int, ...]
    if (
        len(q) == len(k) == len(v) == 4
        and q[0] == k[0] == v[0]
        and k[1] == v[1]
        and (enable_gqa or k[1] == q[1])
    ):
        rank, batch = 4, (q[0],)
    else:
        rank = max(len(q), len(k), len(v))
        (query, key, value), batch = broadcast([query, key, value], max(rank, 3), enable_gqa)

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
        q=query,
        k=key,
        v=value,
        bias=attn_mask,
        scale=scale_of(scale),
        right=0 if is_causal else -1,
        top_left=top_left,
        dropout_p=dropout_p,
        dropout_state=None if drops_all else draw_dropout_state(query, dropout_p),
        heads_first=True,
        interleaves_heads=rank == 4 and interleaves_heads(query),
    )
    out = attend(call)[0]
    if drops_all:
        out = out * 0
    return out if rank == 4 else out.reshape((*batch, *out.shape[1:])[-rank:])
