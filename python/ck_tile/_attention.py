"""The attention operators, which every attention function of both packages ends in.

Tensors are [batch, rows, heads, columns], or [rows, heads, columns] with `cu_seqlens`. The members
mean what docs/attention.md says of the C++ call. native/attention.cpp checks them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ._operator import Gradients, Operator, autocast, register

#: The least size of a scale. The library takes 0 for the default, and this gives the same softmax.
LEAST_SCALE = 1e-30


def scale_of(scale: float | None) -> float:
    return 0.0 if scale is None else LEAST_SCALE if abs(scale) < LEAST_SCALE else scale


def lse_shape(q: Tensor, heads_first: bool = False) -> tuple[int, ...]:
    shape = q.shape
    if len(shape) != 4:
        return shape[1], shape[0]
    return (shape[0], shape[1], shape[2]) if heads_first else (shape[0], shape[2], shape[1])


def output_shape(q: Tensor, v: Tensor) -> list[int]:
    shape = [*q.shape]
    shape[-1] = v.shape[-1]
    return shape


def output_type(q: Tensor) -> torch.dtype:
    dtype = q.dtype
    return torch.bfloat16 if dtype.itemsize == 1 else dtype


def draw_dropout_state(q: Tensor, dropout_p: float) -> Tensor | None:
    """Draws seed and offset on the device, so whatever replays PyTorch's generator replays them."""
    if not 0 <= dropout_p < 1:
        raise ValueError(f"dropout_p is {dropout_p}; it must be at least 0 and under 1")
    return torch.randint(2**62, (2,), device=q.device) if dropout_p > 0 else None


@dataclass(kw_only=True, slots=True)
class Scores(Operator):
    """The arguments of every attention operator."""

    q: Tensor
    sinks: Tensor | None = None
    alibi_slopes: Tensor | None = None
    cu_seqlens_q: Tensor | None = None
    max_seqlen_q: int = 0  # with cu_seqlens_q
    max_seqlen_k: int = -1  # with cu_seqlens_k or block_table
    scale: float = 0.0
    softcap: float = 0.0
    left: int = -1
    right: int = -1
    deterministic: bool = False


@dataclass(kw_only=True, slots=True)
class Problem(Scores):
    """The arguments of both passes."""

    k: Tensor
    v: Tensor
    bias: Tensor | None = None  # [batch or 1, heads or 1, queries or 1, keys]
    cu_seqlens_k: Tensor | None = None
    # Each is [batch]. A sequence has queries [0, query_end) and keys [key_start, key_end).
    query_ends: Tensor | None = None
    key_starts: Tensor | None = None
    key_ends: Tensor | None = None
    # For block-sparse attention: [batch or 1, heads or 1, query blocks], and their lists.
    kv_num_blocks: Tensor | None = None
    kv_indices: Tensor | None = None
    block_q: int = 128
    block_k: int = 128
    dropout_state: Tensor | None = None
    dropout_p: float = 0.0
    top_left: bool = False
    # Whether Q, K, V, O and their gradients are [batch, heads, rows, columns], as in PyTorch, and
    # whether such results nevertheless lie in memory as [batch, rows, heads, columns].
    heads_first: bool = False
    interleaves_heads: bool = False

    def allocate(self, shape: Sequence[int], dtype: torch.dtype, has_gaps: bool) -> Tensor:
        """A tensor like Q. The kernels do not write the rows in its gaps."""
        if self.heads_first and self.interleaves_heads:
            _, heads, rows, columns = shape
            strides = (rows * heads * columns, columns, heads * columns, 1)
            x = self.q.new_empty_strided(shape, strides, dtype=dtype)
        else:
            x = self.q.new_empty(size=shape, dtype=dtype)
        return x.zero_() if has_gaps else x

    def allocate_like(self, x: Tensor, has_gaps: bool) -> Tensor:
        """The same for the shape and type of `x`, in less time than naming them takes."""
        if has_gaps or self.interleaves_heads:
            return self.allocate(x.shape, x.dtype, has_gaps)
        return torch.empty_like(x, memory_format=torch.contiguous_format)

    def batched(self) -> Sequence[str]:
        # The dropout mask depends on the place in the batch.
        if self.cu_seqlens_q is not None or self.dropout_state is not None:
            return []
        if self.kv_num_blocks is not None:
            return []
        names = ["q", "k", "v", "bias", "query_ends", "key_starts", "key_ends"]
        has_batch = self.alibi_slopes is not None and self.alibi_slopes.dim() == 2
        return [*names, "alibi_slopes"] if has_batch else names


@register("attention")
@dataclass(kw_only=True, slots=True)
class Attention(Problem):
    """O and LSE, both differentiable."""

    saves_outputs = True

    def first_output(self) -> Tensor:
        q = self.q
        return self.allocate(output_shape(q, self.v), output_type(q), self.query_ends is not None)

    def outputs(self) -> tuple[Tensor, Tensor]:
        lse = self.q.new_empty(size=lse_shape(self.q, self.heads_first), dtype=torch.float32)
        return self.first_output(), lse if self.query_ends is None else lse.fill_(-torch.inf)

    def gradients(
        self, outputs: Sequence[Tensor], d_outputs: Sequence[Any], wanted: Collection[str]
    ) -> Gradients:
        if "alibi_slopes" in wanted:
            raise NotImplementedError("alibi_slopes has no gradient; detach it")
        (out, lse), d_out = outputs, d_outputs[0]
        d_q, d_k, d_v, *rest = AttentionBackward(
            **self.arguments(),
            out=out,
            lse=lse,
            d_out=torch.zeros_like(out) if d_out is None else d_out,
            d_lse=d_outputs[1] if len(d_outputs) > 1 else None,
            wants_d_bias="bias" in wanted,
            wants_d_sinks="sinks" in wanted,
        )()
        found: Gradients = {"q": d_q, "k": d_k, "v": d_v}
        if self.bias is not None and "bias" in wanted:
            found["bias"] = rest[0].sum_to_size(self.bias.shape)
        if "sinks" in wanted:
            found["sinks"] = rest[-1]
        return found


@register("attention_backward")
@dataclass(kw_only=True, slots=True)
class AttentionBackward(Problem):
    """dQ, dK and dV, and then dBias and dSinks if they are wanted."""

    out: Tensor
    lse: Tensor
    d_out: Tensor
    d_lse: Tensor | None = None
    wants_d_bias: bool = False
    wants_d_sinks: bool = False

    no_gradient = "there is no gradient of attention's gradients"

    def outputs(self) -> list[Tensor]:
        q, has_gaps = self.q, self.query_ends is not None
        keys_have_gaps = self.key_starts is not None or self.key_ends is not None
        gradients = [
            self.allocate_like(q, has_gaps),
            self.allocate_like(self.k, keys_have_gaps),
            self.allocate_like(self.v, keys_have_gaps),
        ]
        if self.wants_d_bias:
            if self.cu_seqlens_q is not None or self.bias is None:
                raise ValueError("a bias's gradient needs a bias, and no cu_seqlens")
            d_bias = q.new_empty((*lse_shape(q, self.heads_first), self.bias.shape[-1]))
            gradients.append(d_bias.zero_() if has_gaps or keys_have_gaps else d_bias)
        if self.wants_d_sinks:
            heads = q.shape[-3 if self.heads_first else -2]
            gradients.append(q.new_empty(heads, dtype=torch.float32))
        return gradients

    def batched(self) -> Sequence[str]:
        names = Problem.batched(self)  # `slots` makes a new class, which breaks `super()`.
        # dSinks is summed over the batch.
        return [*names, "out", "lse", "d_out", "d_lse"] if names and not self.wants_d_sinks else []


@register("dropout_mask")
@dataclass(kw_only=True, slots=True)
class DropoutMask(Operator):
    """Whether each probability is kept by the `Attention` with this state."""

    dropout_state: Tensor
    dropout_p: float
    shape: list[int]  # [batch, heads, queries, keys]

    def outputs(self) -> tuple[Tensor]:
        return (self.dropout_state.new_empty(self.shape, dtype=torch.bool),)


@register("cached_attention")
@dataclass(kw_only=True, slots=True)
class CachedAttention(Scores):
    """O and LSE over a KV cache."""

    k_cache: Tensor
    v_cache: Tensor
    cache_seqlens: Tensor | None = None
    cache_batch_idx: Tensor | None = None
    cache_leftpad: Tensor | None = None
    block_table: Tensor | None = None
    kv_indptr: Tensor | None = None  # [batch + 1]: where each sequence starts in kv_indices
    kv_indices: Tensor | None = None  # a flat list of the cache's rows
    k_descale: Tensor | None = None
    v_descale: Tensor | None = None
    num_splits: int = 0

    no_gradient = "there is no gradient through a KV cache"

    def first_output(self) -> Tensor:
        return self.q.new_empty(size=output_shape(self.q, self.v_cache), dtype=output_type(self.q))

    def outputs(self) -> tuple[Tensor, Tensor]:
        q, out, shape = self.q, self.first_output(), lse_shape(self.q)
        if self.cache_leftpad is None or self.cache_batch_idx is None:
            return out, q.new_empty(size=shape, dtype=torch.float32)
        # The binding then lays the queries end to end, as in [heads, batch * rows].
        batch, _, rows = shape
        return out, q.new_empty_strided(shape, (rows, batch * rows, 1), dtype=torch.float32)


@register("append_and_attend")
@dataclass(kw_only=True, slots=True)
class AppendAndAttend(CachedAttention):
    """The same after k and v have been written behind each sequence's rows."""

    k: Tensor
    v: Tensor
    rotary_cos: Tensor | None = None
    rotary_sin: Tensor | None = None
    rotary_interleaved: bool = True

    mutates = ("k_cache", "v_cache")


def like_cache(cache: Tensor, x: Any) -> Any:
    """Under autocast, a tensor takes the type of the cache, which cannot be cast in place."""
    if x is None or x.dtype == cache.dtype or cache.element_size() == 1:
        return x
    (cast,) = autocast(x)
    return x.to(cache.dtype) if cast.dtype == autocast(cache.new_empty(0))[0].dtype else x


def as_bias(mask: Tensor, q: Tensor) -> Tensor:
    """A boolean mask, which is true for the scores that take part, or a float one, as a bias."""
    dtype = torch.float32 if q.element_size() == 1 else q.dtype
    if mask.dtype == dtype:
        return mask
    if mask.dtype == torch.bool:
        return torch.full_like(mask, -torch.inf, dtype=dtype).masked_fill_(mask, 0)
    if not mask.is_floating_point():
        raise ValueError(f"attn_mask is {mask.dtype}; it must be boolean or floating-point")
    # A row of the lowest fp32 values has a uniform softmax, which a row of -inf would not.
    limits = torch.finfo(dtype)
    if limits.max < torch.finfo(mask.dtype).max:
        mask = torch.where(mask.isinf(), mask, mask.clamp(limits.min, limits.max))
    return mask.to(dtype)


def attend(call: Attention, wants_lse: bool = False) -> Sequence[Tensor]:
    """Makes the call under autocast, with any mask as its bias and sinks of any type.

    O is followed by the LSE if that is wanted, and may be otherwise.
    """
    q, _, v = call.q, call.k, call.v = autocast(call.q, call.k, call.v)
    if call.bias is not None:
        call.bias = as_bias(call.bias, q)
    if call.sinks is not None:
        call.sinks = call.sinks.float()

    # Rows of whole 16-byte vectors take the fast kernels, which soon repays padding them.
    vector, columns, columns_v = 16 // q.element_size(), q.shape[-1], v.shape[-1]
    if columns % vector != 0 and columns == call.k.shape[-1]:
        call.scale = call.scale or columns**-0.5
        padding = (0, -columns % vector)
        call.q, call.k = F.pad(q, padding), F.pad(call.k, padding)
    if columns_v % vector == 0:
        return call(wants_lse)
    call.v = F.pad(v, (0, -columns_v % vector))
    out, *rest = call(wants_lse)
    return out[..., :columns_v].clone(), *rest


def interleaves_heads(query: Tensor) -> bool:
    """Whether results must do so to lie as `query` does, so that a caller's next `view` works."""
    return not query.is_contiguous() and bool(query.stride(1) <= query.stride(2))
