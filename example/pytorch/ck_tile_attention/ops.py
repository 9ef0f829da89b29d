"""The attention calls as torch.library operators, on tensors in flash-attention's layout.

That is [batch, rows, heads, columns], or [rows, heads, columns] with cu_seqlens. The native side
sees only addresses, so shapes, types and devices are checked here.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import native

TYPES = {
    torch.float32: "fp32",
    torch.float16: "fp16",
    torch.bfloat16: "bf16",
    torch.float8_e4m3fn: "fp8_ocp",
    torch.float8_e4m3fnuz: "fp8_fnuz",
}


def operator(fake: Callable[..., Any], mutates: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """Makes a function an operator. `custom_op` would add 0.1 ms of checks to every call."""

    def register(function: Callable[..., Any]) -> Any:
        name = f"ck_tile::{function.__name__}"
        torch.library.define(name, torch.library.infer_schema(function, mutates_args=mutates))
        torch.library.impl(name, "default", function)
        torch.library.register_fake(name, fake)
        return getattr(torch.ops.ck_tile, function.__name__).default

    return register


def launch(call: str, args: Any, device: torch.device, append: Any = None) -> None:
    """Runs a native call on PyTorch's current stream, with a workspace from its allocator."""
    if device.type != "cuda":
        raise ValueError(f"q is on {device}; it must be on a GPU")
    workspaces = []

    def allocate(size: int) -> int:
        workspaces.append(torch.empty(size, dtype=torch.uint8, device=device))
        return workspaces[-1].data_ptr()

    with torch.cuda.device(device):
        stream = torch.cuda.current_stream().cuda_stream
        native.run(call, args, stream, allocate, append)


class Describer:
    """Checks tensors against `q`, and describes them to the native side."""

    def __init__(self, q: Tensor) -> None:
        if q.dtype not in TYPES:
            raise ValueError(f"q is {q.dtype}; it must be one of {', '.join(map(str, TYPES))}")
        self.q = q
        self.type = native.DATA_TYPES[TYPES[q.dtype]]
        self.copies: list[Tensor] = []  # kept until the launch

    def checked(
        self, name: str, x: Tensor, shape: Any, dtype: Any, written: bool = False
    ) -> Tensor:
        if x.shape != tuple(shape):
            raise ValueError(f"{name} has shape {list(x.shape)}; it must have {list(shape)}")
        if x.dtype != dtype or x.device != self.q.device:
            raise ValueError(
                f"{name} is {x.dtype} on {x.device}; it must be {dtype} on {self.q.device}"
            )
        if x.numel() == 0 or x.shape[-1] == 1 or x.stride(-1) == 1:
            return x
        if written:
            raise ValueError(f"{name} is written in place, so its last dimension must be dense")
        self.copies.append(x.contiguous())
        return self.copies[-1]

    def tensor(self, name: str, x: Tensor, shape: Any, dtype: Any = None, **how: bool) -> Any:
        x = self.checked(name, x, shape, dtype or self.q.dtype, **how)
        batch_stride = x.stride(0) if x.dim() == 4 else 0
        return native.Tensor(x.data_ptr(), batch_stride, x.stride(-2), x.stride(-3), 1)

    def rows(self, name: str, x: Tensor | None) -> Any:
        if x is None:
            return native.Values()
        x = self.checked(name, x, lse_shape(self.q), torch.float32)
        return native.Values(x.data_ptr(), x.stride(0) if x.dim() == 3 else 0, x.stride(-2))

    def address(self, name: str, x: Tensor | None, length: int, dtype: Any = torch.int32) -> Any:
        return None if x is None else self.checked(name, x, [length], dtype).data_ptr()

    def cache(self, k: Tensor, batch: int, slots: Tensor | None, pages: Tensor | None) -> Any:
        if slots is None and pages is None:
            return native.KvCache()
        cache = native.KvCache(k.shape[0], self.address("cache_batch_idx", slots, batch))
        if pages is not None:
            if slots is not None:
                raise NotImplementedError("cache_batch_idx cannot be combined with block_table")
            pages = self.checked("block_table", pages, [batch, pages.shape[-1]], torch.int32)
            cache.page_table, cache.page_size = pages.data_ptr(), k.shape[1]
            cache.page_table_stride = pages.stride(0) if batch > 1 else pages.shape[1]
        return cache


def require_ranks(rank: int, **tensors: Tensor) -> None:
    layout = "[batch, rows, heads, columns]" if rank == 4 else "[rows, heads, columns]"
    for name, x in tensors.items():
        if x.dim() != rank:
            raise ValueError(f"{name} has shape {list(x.shape)}; it must be {layout}")


def lse_shape(q: Tensor) -> list[int]:
    return [*q.shape[:-3], q.shape[-2], q.shape[-3]]


def capacity(k: Tensor, block_table: Tensor | None) -> int:
    return k.shape[1] * (1 if block_table is None else block_table.shape[-1])


def empty_outputs(q: Tensor, k: Tensor, v: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
    dtype = torch.bfloat16 if q.element_size() == 1 else q.dtype
    o = q.new_empty((*q.shape[:-1], v.shape[-1]), dtype=dtype)
    return o, q.new_empty(lse_shape(q), dtype=torch.float32)


def describe_forward(
    of: Describer,
    k: Tensor,
    v: Tensor,
    o: Tensor,
    lse: Tensor,
    scale: float,
    left: int,
    right: int,
    softcap: float,
    dropout_p: float,
    dropout_state: Tensor | None,
    alibi_slopes: Tensor | None,
    cu_seqlens_q: Tensor | None,
    cu_seqlens_k: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    cache_seqlens: Tensor | None = None,
    cache_batch_idx: Tensor | None = None,
    block_table: Tensor | None = None,
) -> Any:
    q = of.q
    batch = q.shape[0] if cu_seqlens_q is None else cu_seqlens_q.numel() - 1
    heads, head_dim = q.shape[-2:]
    has_own_batches = k.dim() == 3 or cache_batch_idx is not None or block_table is not None
    k_shape = [k.shape[0] if has_own_batches else batch, *k.shape[1:-1]]
    args = native.FwdArgs(
        type=of.type,
        output_type=native.DATA_TYPES[TYPES[o.dtype]],
        shape=(batch, heads, k.shape[-2], max_seqlen_q, max_seqlen_k, head_dim, v.shape[-1]),
        q=of.tensor("q", q, q.shape),
        k=of.tensor("k", k, [*k_shape, head_dim]),
        v=of.tensor("v", v, [*k_shape, v.shape[-1]]),
        o=of.tensor(
            "out", o, [*q.shape[:-1], v.shape[-1]], o.dtype if q.element_size() == 1 else None
        ),
        lse=of.rows("lse", lse),
        mask=native.Mask(min(left, 2**31 - 1), min(right, 2**31 - 1)),
        scores=native.Scores(scale, softcap),
        dropout=native.Dropout(dropout_p),
        cache=of.cache(k, batch, cache_batch_idx, block_table),
    )
    if cu_seqlens_q is not None:
        args.queries = (of.address("cu_seqlens_q", cu_seqlens_q, batch + 1), q.shape[0])
    if cu_seqlens_k is not None:
        args.keys = (of.address("cu_seqlens_k", cu_seqlens_k, batch + 1), k.shape[0])
    args.keys.used = of.address("cache_seqlens", cache_seqlens, batch)
    if alibi_slopes is not None:
        shape = [batch, heads] if alibi_slopes.dim() == 2 else [heads]
        slopes = of.checked("alibi_slopes", alibi_slopes, shape, torch.float32)
        args.scores.alibi_slopes = (slopes.data_ptr(), slopes.stride(0) * (len(shape) - 1), 1)
    if dropout_state is not None:
        state = of.address("dropout_state", dropout_state, 2, torch.int64)
        args.dropout.seed_pointer, args.dropout.offset_pointer = state, state + 8
    return args


@operator(empty_outputs)
def attention_forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float,
    left: int,
    right: int,
    softcap: float,
    dropout_p: float,
    dropout_state: Tensor | None,
    alibi_slopes: Tensor | None,
    cu_seqlens_q: Tensor | None,
    cu_seqlens_k: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    deterministic: bool,
) -> tuple[Tensor, Tensor]:
    of, (o, lse) = Describer(q), empty_outputs(q, k, v)
    scores = (scale, left, right, softcap, dropout_p, dropout_state, alibi_slopes)
    lengths = (cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
    launch("fwd", describe_forward(of, k, v, o, lse, *scores, *lengths), q.device)
    return o, lse


def empty_gradients(q: Tensor, k: Tensor, v: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    return q.new_empty(q.shape), k.new_empty(k.shape), v.new_empty(v.shape)


@operator(empty_gradients)
def attention_backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    o: Tensor,
    lse: Tensor,
    d_o: Tensor,
    d_lse: Tensor | None,
    scale: float,
    left: int,
    right: int,
    softcap: float,
    dropout_p: float,
    dropout_state: Tensor | None,
    alibi_slopes: Tensor | None,
    cu_seqlens_q: Tensor | None,
    cu_seqlens_k: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    deterministic: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    of, (d_q, d_k, d_v) = Describer(q), empty_gradients(q, k, v)
    scores = (scale, left, right, softcap, dropout_p, dropout_state, alibi_slopes)
    lengths = (cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
    args = native.BwdArgs(
        forward=describe_forward(of, k, v, o, lse, *scores, *lengths),
        d_o=of.tensor("d_out", d_o, o.shape),
        d_lse=of.rows("d_lse", d_lse),
        d_q=of.tensor("d_q", d_q, q.shape),
        d_k=of.tensor("d_k", d_k, k.shape),
        d_v=of.tensor("d_v", d_v, v.shape),
        deterministic=deterministic or torch.are_deterministic_algorithms_enabled(),
    )
    launch("bwd", args, q.device)
    return d_q, d_k, d_v


def save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.numbers, ctx.limits = inputs[3:8], inputs[12:]
    ctx.save_for_backward(*inputs[:3], *output, *inputs[8:12])


def differentiate(ctx: Any, d_o: Tensor | None, d_lse: Tensor | None) -> tuple[Tensor | None, ...]:
    if ctx.needs_input_grad[9]:
        raise NotImplementedError("alibi_slopes has no gradient; detach it")
    q, k, v, o, lse, *tensors = ctx.saved_tensors
    d_o = torch.zeros_like(o) if d_o is None else d_o
    gradients = attention_backward(q, k, v, o, lse, d_o, d_lse, *ctx.numbers, *tensors, *ctx.limits)
    return *gradients, *[None] * 12


class Attention(torch.autograd.Function):
    """The same derivative as the operator's own, at a fraction of the host time."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Any:
        output = attention_forward(*inputs)
        save_for_backward(ctx, inputs, output)
        return output

    backward = staticmethod(differentiate)


def attention(*inputs: Any) -> Any:
    """O and LSE, both differentiable, from the arguments of `attention_forward`."""
    return (attention_forward if torch.compiler.is_compiling() else Attention.apply)(*inputs)


@operator(empty_outputs)
def cached_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float,
    left: int,
    right: int,
    softcap: float,
    alibi_slopes: Tensor | None,
    cu_seqlens_q: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    cache_seqlens: Tensor | None,
    cache_batch_idx: Tensor | None,
    block_table: Tensor | None,
    num_splits: int,
) -> tuple[Tensor, Tensor]:
    """O and LSE over a KV cache. Not differentiable."""
    of, (o, lse) = Describer(q), empty_outputs(q, k, v)
    scores = (scale, left, right, softcap, 0.0, None, alibi_slopes)
    lengths = (cu_seqlens_q, None, max_seqlen_q, max_seqlen_k)
    cache = (cache_seqlens, cache_batch_idx, block_table)
    args = describe_forward(of, k, v, o, lse, *scores, *lengths, *cache)
    args.splits = num_splits
    launch("fwd", args, q.device)
    return o, lse


@operator(empty_outputs, mutates=("k_cache", "v_cache"))
def append_and_attend(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor,
    v: Tensor,
    cache_seqlens: Tensor,
    cache_batch_idx: Tensor | None,
    block_table: Tensor | None,
    rotary_cos: Tensor | None,
    rotary_sin: Tensor | None,
    interleaved: bool,
    scale: float,
    left: int,
    right: int,
    softcap: float,
    alibi_slopes: Tensor | None,
    num_splits: int,
) -> tuple[Tensor, Tensor]:
    """`cached_attention` after k and v have been written behind each sequence's rows."""
    of, (o, lse) = Describer(q), empty_outputs(q, k_cache, v_cache)
    cache = (cache_seqlens, cache_batch_idx, block_table)
    rows = capacity(k_cache, block_table)
    batch, seqlen_q, heads, head_dim = q.shape
    heads_k, head_dim_v = v_cache.shape[2:]
    is_indirect = cache_batch_idx is not None or block_table is not None
    kept = [k_cache.shape[0] if is_indirect else batch, k_cache.shape[1], heads_k]
    append = native.AppendKvArgs(
        type=of.type,
        shape=(batch, heads, heads_k, seqlen_q, rows, head_dim, head_dim_v),
        new_rows=k.shape[1],
        new_k=of.tensor("k", k, [batch, k.shape[1], heads_k, head_dim]),
        new_v=of.tensor("v", v, [batch, k.shape[1], heads_k, head_dim_v]),
        k=of.tensor("k_cache", k_cache, [*kept, head_dim], written=True),
        v=of.tensor("v_cache", v_cache, [*kept, head_dim_v], written=True),
        used=of.address("cache_seqlens", cache_seqlens, batch),
        cache=of.cache(k_cache, batch, cache_batch_idx, block_table),
        queries_advance=left >= 0 or right >= 0,
    )
    if rotary_cos is not None and rotary_sin is not None:
        positions, pairs = shape = rotary_cos.shape[0], rotary_cos.shape[-1]
        cos = of.checked("rotary_cos", rotary_cos, shape, q.dtype).contiguous()
        sin = of.checked("rotary_sin", rotary_sin, shape, q.dtype).contiguous()
        append.rotary = (2 * pairs, interleaved, cos.data_ptr(), sin.data_ptr(), positions, pairs)
        append.q = of.tensor("q", q, q.shape)
        of.q = q.new_empty(q.shape)
        append.rotated_q = of.tensor("q", of.q, q.shape)
    scores = (scale, left, right, softcap, 0.0, None, alibi_slopes)
    args = describe_forward(
        of, k_cache, v_cache, o, lse, *scores, None, None, seqlen_q, rows, *cache
    )
    args.keys.appended, args.splits = k.shape[1], num_splits
    launch("fwd", args, q.device, append)
    return o, lse


def refuse_gradient(*_: Any) -> None:
    raise NotImplementedError("there is no gradient through a KV cache, and no second derivative")


torch.library.register_autograd(attention_forward, differentiate, setup_context=save_for_backward)
torch.library.register_autograd(attention_backward, refuse_gradient)
torch.library.register_autograd(cached_attention, refuse_gradient)
