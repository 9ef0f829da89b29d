"""flash-attention's functions, with its signatures and meanings, on ck_tile.

Masks align with the bottom right corner. `sinks`, [heads], adds a score with no value to each row.
"""

from typing import Any

import ck_tile  # noqa: F401  It goes first, to explain a PyTorch that is missing or unfit.
import torch
from ck_tile._attention import (
    AppendAndAttend,
    Attention,
    AttentionBackward,
    CachedAttention,
    Scores,
    attend,
    draw_dropout_state,
    like_cache,
    scale_of,
)
from ck_tile._operator import autocast
from torch import Tensor

from ._probabilities import signed_probabilities

__all__ = [
    "flash_attn_backward",
    "flash_attn_func",
    "flash_attn_kvpacked_func",
    "flash_attn_qkvpacked_func",
    "flash_attn_varlen_func",
    "flash_attn_varlen_kvpacked_func",
    "flash_attn_varlen_qkvpacked_func",
    "flash_attn_with_kvcache",
]

_INTEGERS = (int, torch.SymInt)


def _require_ranks(rank: int, **tensors: Tensor) -> None:
    for name, x in tensors.items():
        if x.dim() != rank:
            layout = "[batch, rows, heads, columns]" if rank == 4 else "[rows, heads, columns]"
            raise ValueError(f"{name} has shape {list(x.shape)}; it must be {layout}")


def _unpack(name: str, packed: Tensor, rank: int) -> Any:
    if packed.dim() != rank or packed.shape[-3] != len(name):
        layout = f"[{'batch, ' * (rank - 4)}rows, {len(name)}, heads, columns]"
        raise ValueError(f"{name} has shape {list(packed.shape)}; it must be {layout}")
    return packed.unbind(-3)


def _integer(x: Any) -> int:
    """Callers also give NumPy's integers, and tensors of one element."""
    return x if isinstance(x, _INTEGERS) else int(x)


def _set_scores(
    call: Scores,
    softmax_scale: float | None,
    causal: bool,
    window_size: tuple[int, int],
    softcap: float,
    alibi_slopes: Tensor | None,
    deterministic: bool,
    sinks: Tensor | None,
) -> None:
    if not softcap >= 0:
        raise ValueError(f"softcap is {softcap}; it must not be negative")
    left, right = window_size
    call.scale, call.softcap = scale_of(softmax_scale), softcap
    call.left, call.right = _integer(left), 0 if causal else _integer(right)
    call.alibi_slopes, call.sinks = alibi_slopes, None if sinks is None else sinks.float()
    call.deterministic = bool(deterministic)


def _attend(call: Attention, dropout_p: float, return_attn_probs: bool) -> Any:
    call.dropout_p, call.dropout_state = dropout_p, draw_dropout_state(call.q, dropout_p)
    if not return_attn_probs:
        return attend(call)[0]
    out, lse = attend(call, wants_lse=True)
    return out, lse, signed_probabilities(call, lse) if dropout_p > 0 else None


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
    *,
    sinks: Tensor | None = None,
) -> Any:
    """Attention over [batch, rows, heads, columns].

    With `return_attn_probs`, returns (out, lse, probabilities). lse is [batch, heads, rows]. The
    probabilities are None without dropout, and otherwise negative where they were dropped.
    """
    _require_ranks(4, q=q, k=k, v=v)
    call = Attention(q=q, k=k, v=v)
    _set_scores(
        call, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, sinks
    )
    return _attend(call, dropout_p, return_attn_probs)


def flash_attn_kvpacked_func(
    q: Tensor,
    kv: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    *,
    sinks: Tensor | None = None,
) -> Any:
    """`flash_attn_func` with k and v in one tensor, [batch, rows, 2, heads, columns]."""
    k, v = _unpack("kv", kv, 5)
    options = (dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic)
    return flash_attn_func(q, k, v, *options, return_attn_probs, sinks=sinks)


def flash_attn_qkvpacked_func(
    qkv: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    *,
    sinks: Tensor | None = None,
) -> Any:
    """`flash_attn_func` with q, k and v in one tensor, [batch, rows, 3, heads, columns]."""
    q, k, v = _unpack("qkv", qkv, 5)
    options = (dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic)
    return flash_attn_func(q, k, v, *options, return_attn_probs, sinks=sinks)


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
    *,
    sinks: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    kv_indices: Tensor | None = None,
) -> Any:
    """Attention over sequences that lie end to end in [rows, heads, columns].

    Rows outside every sequence get zeros in the output and the gradients, and an LSE of -inf.
    With `block_table`, k and v are [pages, page rows, heads, columns] and there is no gradient.
    `kv_indices` may take its place, with `cu_seqlens_k` as its `kv_indptr`. For that, `k_descale`
    and `v_descale`, see `flash_attn_with_kvcache`.
    """
    is_paged = block_table is not None or kv_indices is not None
    _require_ranks(3, q=q)
    _require_ranks(4 if is_paged else 3, k=k, v=v)
    call: Attention | CachedAttention
    if not is_paged:
        if k_descale is not None or v_descale is not None:
            raise ValueError("k_descale and v_descale need block_table or kv_indices")
        call = Attention(q=q, k=k, v=v, cu_seqlens_k=cu_seqlens_k)
    elif dropout_p != 0:
        raise NotImplementedError("dropout_p cannot be combined with block_table or kv_indices")
    else:
        call = CachedAttention(
            q=like_cache(k, q),
            k_cache=k,
            v_cache=v,
            cache_seqlens=cu_seqlens_k.diff() if kv_indices is None else None,
            block_table=block_table,
            kv_indptr=None if kv_indices is None else cu_seqlens_k,
            kv_indices=kv_indices,
            k_descale=k_descale,
            v_descale=v_descale,
        )
    call.cu_seqlens_q = cu_seqlens_q
    call.max_seqlen_q, call.max_seqlen_k = _integer(max_seqlen_q), _integer(max_seqlen_k)
    _set_scores(
        call, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, sinks
    )
    if isinstance(call, Attention):
        return _attend(call, dropout_p, return_attn_probs)
    return (*call(), None) if return_attn_probs else call(wants_all=False)[0]


def flash_attn_varlen_kvpacked_func(
    q: Tensor,
    kv: Tensor,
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
    *,
    sinks: Tensor | None = None,
) -> Any:
    """`flash_attn_varlen_func` with k and v in one tensor, [rows, 2, heads, columns]."""
    k, v = _unpack("kv", kv, 4)
    options = (dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic)
    return flash_attn_varlen_func(
        q,
        k,
        v,
        cu_seqlens_q,
        cu_seqlens_k,
        max_seqlen_q,
        max_seqlen_k,
        *options,
        return_attn_probs,
        sinks=sinks,
    )


def flash_attn_varlen_qkvpacked_func(
    qkv: Tensor,
    cu_seqlens: Tensor,
    max_seqlen: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    *,
    sinks: Tensor | None = None,
) -> Any:
    """`flash_attn_varlen_func` with q, k and v in one tensor, [rows, 3, heads, columns]."""
    q, k, v = _unpack("qkv", qkv, 4)
    options = (dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic)
    return flash_attn_varlen_func(
        q,
        k,
        v,
        cu_seqlens,
        cu_seqlens,
        max_seqlen,
        max_seqlen,
        *options,
        return_attn_probs,
        sinks=sinks,
    )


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
    *,
    sinks: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    kv_indptr: Tensor | None = None,
    kv_indices: Tensor | None = None,
    deterministic: bool = False,
) -> Any:
    """Appends k and v to the cache in place, if given, and attends to it. There is no gradient.

    A sequence's keys are the rows from `cache_leftpad` to `cache_seqlens`, and the new ones.

    The cache may be fp8 beside a 16-bit q. A value is then what is stored times `k_descale` or
    `v_descale`, which are fp32 with one value or one for each key head, and k and v are quantised.

    In place of `block_table`, sequence b may have the rows of a [rows, 1, heads, columns] cache
    that `kv_indices[kv_indptr[b]:kv_indptr[b + 1]]` lists.

    With `deterministic`, a sequence's bits do not depend on what else is in the batch.
    """
    if (k is None) != (v is None) or (rotary_cos is None) != (rotary_sin is None):
        raise ValueError("k goes with v, and rotary_cos with rotary_sin")
    if rotary_cos is not None and k is None:
        raise ValueError("rotary_cos needs k and v")
    _require_ranks(4, q=q, k_cache=k_cache, v_cache=v_cache)
    if k is not None and v is not None:
        _require_ranks(4, k=k, v=v)
        if cache_seqlens is None:
            raise ValueError("k and v need cache_seqlens")
    if cache_seqlens is not None and not isinstance(cache_seqlens, Tensor):
        capacity = k_cache.shape[1] * (1 if block_table is None else block_table.shape[-1])
        capacity = capacity if kv_indices is None else kv_indices.numel()
        if not 0 <= cache_seqlens <= capacity - (0 if k is None else k.shape[1]):
            raise ValueError(f"cache_seqlens is {cache_seqlens}; the cache holds {capacity} rows")
        cache_seqlens = torch.full((q.shape[0],), cache_seqlens, dtype=torch.int32, device=q.device)

    q = like_cache(k_cache, q)
    if k is None:
        call = CachedAttention(q=q, k_cache=k_cache, v_cache=v_cache)
    else:
        if rotary_cos is not None and rotary_sin is not None and rotary_cos.dtype != q.dtype:
            rotary_cos, rotary_sin = rotary_cos.to(q.dtype), rotary_sin.to(q.dtype)
        call = AppendAndAttend(
            q=q,
            k_cache=k_cache,
            v_cache=v_cache,
            k=like_cache(k_cache, k),
            v=like_cache(v_cache, v),
            rotary_cos=rotary_cos,
            rotary_sin=rotary_sin,
            rotary_interleaved=bool(rotary_interleaved),
        )
    call.cache_seqlens, call.cache_leftpad = cache_seqlens, cache_leftpad
    call.cache_batch_idx, call.block_table = cache_batch_idx, block_table
    call.kv_indptr, call.kv_indices = kv_indptr, kv_indices
    call.k_descale, call.v_descale = k_descale, v_descale
    call.num_splits = num_splits
    _set_scores(
        call, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, sinks
    )
    return call() if return_softmax_lse else call(wants_all=False)[0]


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
    *,
    sinks: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """The share of dq, and the dk and dv, of some of the keys, given out and lse over them all.

    With `sinks`, which lse must include, their whole gradient follows.
    """
    _require_ranks(4, q=q, k=k, v=v)
    q, k, v, out, d_out = autocast(q, k, v, out, d_out)
    call = AttentionBackward(
        q=q, k=k, v=v, out=out, lse=lse, d_out=d_out, wants_d_sinks=sinks is not None
    )
    _set_scores(call, softmax_scale, causal, (-1, -1), 0.0, None, deterministic, sinks)
    return tuple(call())
