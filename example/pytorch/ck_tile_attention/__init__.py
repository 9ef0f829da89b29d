"""flash-attention's functions, with its signatures and meanings, on ck_tile."""

from typing import Any

import torch
from torch import Tensor

from . import ops

__all__ = [
    "flash_attn_backward",
    "flash_attn_func",
    "flash_attn_varlen_func",
    "flash_attn_with_kvcache",
]


def _scores(
    softmax_scale: float | None, causal: bool, window_size: tuple[int, int], softcap: float
) -> tuple[float, int, int, float]:
    if softmax_scale is not None and not abs(softmax_scale) > 0:
        raise ValueError(f"softmax_scale is {softmax_scale}; it must be positive or negative")
    if not softcap >= 0:
        raise ValueError(f"softcap is {softcap}; it must not be negative")
    left, right = window_size
    return softmax_scale or 0.0, max(left, -1), 0 if causal else max(right, -1), softcap


def _dropout(q: Tensor, dropout_p: float, return_attn_probs: bool) -> tuple[float, Tensor | None]:
    """Draws seed and offset on the device, so whatever replays PyTorch's generator replays them."""
    if not 0 <= dropout_p < 1:
        raise ValueError(f"dropout_p is {dropout_p}; it must be at least 0 and under 1")
    if dropout_p == 0:
        return 0.0, None
    if return_attn_probs:
        raise NotImplementedError("return_attn_probs with dropout: the probabilities are not kept")
    return dropout_p, torch.randint(2**62, (2,), device=q.device)


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """Attention over [batch, rows, heads, columns]. Masks align with the bottom right corner.

    With `return_attn_probs`, returns (out, lse, None); lse is [batch, heads, rows].
    """
    ops.require_ranks(4, q=q, k=k, v=v)
    scores = _scores(softmax_scale, causal, window_size, softcap)
    dropout = _dropout(q, dropout_p, return_attn_probs)
    lengths = (None, None, q.shape[1], k.shape[1])
    out, lse = ops.attention(q, k, v, *scores, *dropout, alibi_slopes, *lengths, deterministic)
    return (out, lse, None) if return_attn_probs else out


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
) -> Any:
    """Attention over sequences that lie end to end in [rows, heads, columns].

    Rows outside every sequence get zeros in the output and the gradients, and an LSE of -inf.
    With `block_table`, k and v are [pages, page rows, heads, columns] and there is no gradient.
    """
    ops.require_ranks(3, q=q)
    ops.require_ranks(3 if block_table is None else 4, k=k, v=v)
    scores = _scores(softmax_scale, causal, window_size, softcap)
    if block_table is None:
        dropout = _dropout(q, dropout_p, return_attn_probs)
        lengths = (cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
        out, lse = ops.attention(q, k, v, *scores, *dropout, alibi_slopes, *lengths, deterministic)
    elif dropout_p != 0:
        raise NotImplementedError("dropout_p cannot be combined with block_table")
    else:
        limits = (cu_seqlens_q, max_seqlen_q, min(max_seqlen_k, ops.capacity(k, block_table)))
        cache = (cu_seqlens_k.diff(), None, block_table)
        out, lse = ops.cached_attention(q, k, v, *scores, alibi_slopes, *limits, *cache, 0)
    return (out, lse, None) if return_attn_probs else out


def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: int | Tensor | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
) -> Any:
    """Appends k and v to the cache in place, if given, and attends to it. There is no gradient."""
    if cache_leftpad is not None:
        raise NotImplementedError("cache_leftpad is not supported")
    if (k is None) != (v is None) or (rotary_cos is None) != (rotary_sin is None):
        raise ValueError("k goes with v, and rotary_cos with rotary_sin")
    if rotary_cos is not None and k is None:
        raise ValueError("rotary_cos needs k and v")
    ops.require_ranks(4, q=q, k_cache=k_cache, v_cache=v_cache)
    scores = _scores(softmax_scale, causal, window_size, softcap)
    capacity = ops.capacity(k_cache, block_table)
    appended = 0 if k is None else k.shape[1]
    if isinstance(cache_seqlens, int):
        if not 0 <= cache_seqlens <= capacity - appended:
            raise ValueError(f"cache_seqlens is {cache_seqlens}; the cache holds {capacity} rows")
        cache_seqlens = torch.full((q.shape[0],), cache_seqlens, dtype=torch.int32, device=q.device)
    cache = (cache_seqlens, cache_batch_idx, block_table)
    if k is not None and v is not None:
        if cache_seqlens is None:
            raise ValueError("k and v need cache_seqlens")
        ops.require_ranks(4, k=k, v=v)
        rotary = (rotary_cos, rotary_sin, rotary_interleaved)
        with torch.no_grad():
            out, lse = ops.append_and_attend(
                q, k_cache, v_cache, k, v, *cache, *rotary, *scores, alibi_slopes, num_splits
            )
    else:
        limits = (None, q.shape[1], capacity)
        out, lse = ops.cached_attention(
            q, k_cache, v_cache, *scores, alibi_slopes, *limits, *cache, num_splits
        )
    return (out, lse) if return_softmax_lse else out


def flash_attn_backward(
    d_out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    softmax_scale: float | None = None,
    causal: bool = False,
    deterministic: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """The share of dq, and the dk and dv, of some of the keys, given out and lse over them all."""
    ops.require_ranks(4, q=q, k=k, v=v)
    scores = (*_scores(softmax_scale, causal, (-1, -1), 0.0), 0.0, None, None)
    lengths = (None, None, q.shape[1], k.shape[1])
    return ops.attention_backward(q, k, v, out, lse, d_out, None, *scores, *lengths, deterministic)
