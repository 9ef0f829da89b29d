"""The contests in matrix products, and in the layers around them."""

import ctypes
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ck_tile
import torch
import torch.nn.functional as F
from torch import Tensor

from .checks import bound_from_plain, bounded_product, rounding, within
from .contest import OURS, Contest, eight_bit_float, installed, randn

BLAS = "hipBLAS" if torch.version.hip else "cuBLAS"
TYPE_NAMES = {
    torch.float32: "fp32",
    torch.float16: "fp16",
    torch.bfloat16: "bf16",
    torch.float8_e4m3fn: "fp8_ocp",
    torch.float8_e5m2: "bf8_ocp",
    torch.float8_e4m3fnuz: "fp8_fnuz",
    torch.float8_e5m2fnuz: "bf8_fnuz",
    torch.int8: "int8",
    torch.int32: "int32",
}


class Matrix(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_char_p),
        ("scales", ctypes.c_void_p),
        ("is_row_major", ctypes.c_bool),
    ]


def matrix(x: Tensor, type: str = "", scales: Tensor | None = None) -> Matrix:
    address = None if scales is None else scales.data_ptr()
    return Matrix(x.data_ptr(), (type or TYPE_NAMES[x.dtype]).encode(), address, x.stride(1) == 1)


def prebuilt_gemm(library: Path, a: Matrix, b: Matrix, c: Tensor, k: int) -> Callable[[], Tensor]:
    function = ctypes.CDLL(str(library)).ck_tile_gemm
    function.restype = ctypes.c_char_p
    arguments = [*map(ctypes.byref, (a, b, matrix(c))), *map(ctypes.c_int64, (*c.shape, k))]
    wanted = ctypes.c_size_t()
    if refusal := function(*arguments, None, wanted, ctypes.byref(wanted), None):
        raise RuntimeError(refusal.decode())
    workspace = torch.empty(wanted.value, dtype=torch.uint8)

    def multiply() -> Tensor:
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream if c.is_cuda else None)
        scratch = ctypes.c_void_p(workspace.data_ptr())
        if failure := function(*arguments, scratch, wanted, None, stream):
            raise RuntimeError(failure.decode())
        return c

    return multiply


def gemm(library: Path, type: str, layouts: str, m: int, n: int, k: int) -> Contest:
    """`layouts` has R for row major or C for column major, for A and then for B."""
    dtype, out_dtype = {
        "fp32": (torch.float32, torch.float32),
        "tf32": (torch.float32, torch.float32),
        "fp16": (torch.float16, torch.float16),
        "bf16": (torch.bfloat16, torch.bfloat16),
        "fp8": (eight_bit_float(), torch.float16),
        "bf8": (eight_bit_float("e5m2"), torch.float16),
        "int8": (torch.int8, torch.int32),
    }[type]

    def operand(layout: str, rows: int, columns: int) -> Tensor:
        x = torch.randn((rows, columns) if layout == "R" else (columns, rows))
        if type == "tf32":  # The values are exact in tf32, so neither side's rounding matters.
            x = (x.view(torch.int32) & ~0x1FFF).view(dtype)
        x = (16 * x if type == "int8" else x).to(dtype)
        return x if layout == "R" else x.T

    a, b, one = operand(layouts[0], m, k), operand(layouts[1], k, n), torch.ones(())
    matrices = [matrix(x, "tf32" if type == "tf32" else "") for x in (a, b)]
    ours = prebuilt_gemm(library, matrices[0], matrices[1], torch.empty(m, n, dtype=out_dtype), k)
    peer = partial(torch._int_mm if type == "int8" else torch.mm, a, b)
    if type in ("fp8", "bf8"):
        peer = partial(torch._scaled_mm, a, b, one, one, out_dtype=out_dtype)
    torch.backends.cuda.matmul.allow_tf32 = type == "tf32"
    check = within(*bounded_product(a, b, out_dtype))
    return Contest(2 * m * n * k, {OURS: ours, BLAS: peer}, lambda _, c: check(c))


def block_scaled(library: Path, m: int, n: int, k: int) -> Contest:
    a, b = (randn(rows, k, dtype=eight_bit_float()) for rows in (m, n))
    a_scales, b_scales = torch.rand(k // 128, m).T, torch.rand(n // 128, k // 128)
    c = torch.empty(m, n, dtype=torch.bfloat16)
    contenders: Any = {
        OURS: prebuilt_gemm(library, matrix(a, "", a_scales), matrix(b.T, "", b_scales), c, k),
        BLAS: partial(torch._scaled_mm, a, b.T, a_scales, b_scales.T, out_dtype=c.dtype),
    }
    if peer := installed("deep_gemm"):

        def deep_gemm() -> Tensor:
            peer.fp8_gemm_nt((a, a_scales), (b, b_scales), c)
            return c

        contenders["DeepGEMM"] = deep_gemm
    wide_a = a.double() * a_scales.repeat_interleave(128, 1)
    wide_b = b.double() * b_scales.repeat_interleave(128, 0).repeat_interleave(128, 1)
    check = within(*bounded_product(wide_a, wide_b.T, c.dtype, a.dtype))
    return Contest(2 * m * n * k, contenders, lambda _, result: check(result))


def four_bit(m: int, n: int, k: int) -> Contest:
    """Symmetric int4 weights in groups of 128, beside the same weights in bf16."""
    x, codes, scales = randn(m, k), torch.randint(16, (n, k)), randn(n, k // 128)
    words = (codes.view(n, -1, 8) << 4 * torch.arange(8)).sum(2).int()
    checkpoint = {"weight_packed": words, "weight_scale": scales}
    weight = ck_tile.QuantizedWeight.from_checkpoint("compressed-tensors", checkpoint)
    wide = (codes - 8).bfloat16() * scales.repeat_interleave(128, 1)
    contenders: Any = {
        OURS: partial(ck_tile.linear, x, weight),
        f"{BLAS} in bf16": partial(F.linear, x, wide),
    }
    check = within(*bounded_product(x, wide.T, x.dtype))
    return Contest(2 * m * n * k, contenders, lambda _, result: check(result))


def grouped(weight_gradient: bool, experts: int, rows: int, n: int, k: int) -> Contest:
    """The groups' sizes are log-normal, and multiples of 8 as PyTorch's kernel needs."""
    generator = torch.Generator().manual_seed(experts)
    shares = (0.7 * torch.randn(experts, device="cpu", generator=generator)).softmax(0)
    bounds = [0, *((shares.cumsum(0) * rows / 8).round() * 8).int().tolist()]
    groups = [slice(*pair) for pair in zip(bounds, bounds[1:], strict=False)]
    x, ends = randn(rows, k), torch.tensor(bounds[1:], dtype=torch.int32)
    a, b = (randn(rows, n).T, x) if weight_gradient else (x, randn(experts, n, k).mT)

    def check(_: str, result: Tensor) -> bool:
        parts = (
            (a[:, group], b[group], result[i])
            if weight_gradient
            else (a[group], b[i], result[group])
            for i, group in enumerate(groups)
        )
        return all(within(*bounded_product(p, q, x.dtype))(c) for p, q, c in parts)

    functions: Any = {OURS: ck_tile.grouped_mm, "PyTorch": torch._grouped_mm}
    contenders: Any = {name: partial(f, a, b, ends) for name, f in functions.items()}
    return Contest(2 * rows * n * k, contenders, check)


def mixture_of_experts(tokens: int, experts: int, top: int, width: int, inner: int) -> Contest:
    x = randn(tokens, width)
    w1, w2 = (
        randn(experts, 2 * inner, width) / width**0.5,
        randn(experts, width, inner) / inner**0.5,
    )
    shares, ids = torch.randn(tokens, experts).softmax(1).topk(top)

    def unfused(multiply: Callable[..., Tensor], x: Tensor) -> Tensor:
        chosen, order = ids.flatten().sort()
        ends = torch.searchsorted(chosen, torch.arange(experts), right=True).int()
        gate, up = multiply(x[order // top], w1.mT, ends).chunk(2, 1)
        y = multiply(F.silu(gate) * up, w2.mT, ends)[order.argsort()]
        return (y.view(tokens, top, width) * shares[..., None].to(x.dtype)).sum(1)

    def expert_by_expert(a: Tensor, b: Tensor, ends: Tensor) -> Tensor:
        parts = zip(a.tensor_split(ends[:-1].tolist()), b, strict=True)
        return torch.cat([rows @ weights.to(a.dtype) for rows, weights in parts])

    exact = unfused(expert_by_expert, x.double())
    check = within(exact, bound_from_plain(unfused(expert_by_expert, x), exact, 2))
    contenders: Any = {
        OURS: partial(ck_tile.fused_moe, x, w1, w2, shares, ids.int()),
        "PyTorch": partial(unfused, torch._grouped_mm, x),
    }
    return Contest(6 * tokens * top * width * inner, contenders, lambda _, y: check(y))


def rms_norm(rows: int, width: int) -> Contest:
    x, weight = randn(rows, width), randn(width)
    exact = F.rms_norm(x.double(), [width], weight.double(), 1e-6)
    error = 2**-19 * exact.abs()
    check = within(exact, error + rounding(exact.abs() + error, x.dtype))
    contenders: Any = {
        OURS: partial(ck_tile.rms_norm, x, weight),
        "a copy": partial(torch.empty_like(x).copy_, x),
    }
    return Contest(
        2 * x.nbytes, contenders, lambda name, y: check(y) if name == OURS else None, "TB/s"
    )
