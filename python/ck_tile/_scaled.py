"""Products in which both operands have scales: block-scaled fp8 and the MX formats."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ._grouped import grouped_mm
from ._linear import linear
from ._operator import AUTOCAST, Gradients, Operator, register
from ._quantized import KINDS, READERS, Kind, QuantizedWeight, experts_of, named, require
from ._runtime import native

OCP, FNUZ = torch.float8_e4m3fn, torch.float8_e4m3fnuz
E8M0, FP4_PAIR = (getattr(torch, name, None) for name in ("float8_e8m0fnu", "float4_e2m1fn_x2"))


@dataclass(kw_only=True)
class ScaledProduct(Operator):
    """x @ weight.T + bias. With `ends`, each group of x's rows has an expert of its own."""

    x: Tensor
    weight: Tensor
    weight_scales: Tensor
    bias: Tensor | None
    ends: Tensor | None
    dtype: torch.dtype

    def outputs(self) -> tuple[Tensor]:
        return (self.x.new_empty(size=(self.x.shape[0], self.weight.shape[-2]), dtype=self.dtype),)


@register("scaled_linear")
@dataclass(kw_only=True)
class ScaledLinear(ScaledProduct):
    x_scales: Tensor

    no_gradient = "scaled_linear has no gradient; detach its inputs, or use linear"

    def batched(self) -> Sequence[str]:
        return ["x", "x_scales"] if self.ends is None else []


@register("quantizing_linear")
@dataclass(kw_only=True)
class QuantizingLinear(ScaledProduct):
    """It quantises x. The gradient of x is as if it did not."""

    def gradients(
        self, outputs: Sequence[Tensor], d_outputs: Sequence[Any], wanted: Collection[str]
    ) -> Gradients:
        d_out = d_outputs[0].half() if self.dtype == torch.float32 else d_outputs[0]
        found: Gradients = {}
        if "x" in wanted:
            w = dequantize(self.weight, self.weight_scales).to(d_out.dtype)
            found["x"] = (
                linear(d_out, w.T) if self.ends is None else grouped_mm(d_out, w, self.ends)
            )
        if "bias" in wanted:
            found["bias"] = d_outputs[0].sum(0)
        return found

    def unneeded(self, wanted: Collection[str]) -> Collection[str]:
        return ["x", "bias"]

    def batched(self) -> Sequence[str]:
        return ["x"] if self.ends is None else []


def as_bytes(x: Tensor) -> Tensor:
    return x.view(torch.uint8) if x.dtype in (E8M0, FP4_PAIR) else x


def as_floats(scales: Tensor) -> Tensor:
    """Scales of any type, in fp32."""
    if scales.dtype != torch.uint8:
        return scales.float()
    powers = (scales.int() << 23).clamp(min=1 << 22).view(torch.float32)
    return powers.masked_fill(scales == 255, math.nan)


def dequantize(values: Tensor, scales: Tensor) -> Tensor:
    """fp8 weights in fp32."""
    rows, columns = (1, 32) if scales.dtype == torch.uint8 else (128, 128)
    n, k = values.shape[-2:]
    factors = as_floats(scales).repeat_interleave(rows, -2)[..., :n, :]
    return values.float() * factors.repeat_interleave(columns, -1)[..., :k]


def along_rows(scales: Tensor) -> Tensor:
    """The layout in which MX scales load fastest."""
    return scales.mT.contiguous().mT


def padded(values: Tensor) -> Tensor:
    """The fast kernels take rows of whole 16-byte vectors."""
    padding = -values.shape[-1] % 16
    return F.pad(values.view(torch.uint8), (0, padding)).view(values.dtype) if padding else values


def output_of(dtype: torch.dtype, scales: Tensor, bias: Tensor | None) -> dict[str, Any]:
    """MX kernels write bf16 or fp32, and fp16 is rounded from that."""
    if dtype == torch.float16 and scales.dtype == torch.uint8:
        dtype = torch.float32
    return {"dtype": dtype, "bias": bias if bias is None or bias.dtype == dtype else bias.float()}


def scaled_linear(
    x: Tensor,
    x_scales: Tensor,
    weight: Tensor,
    weight_scales: Tensor,
    bias: Tensor | None = None,
    *,
    offs: Tensor | None = None,
    dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    """`linear` of values and scales as `quantize` gives them, in bf16, fp16 or fp32.

    With fp32 scales, x has blocks of 1 x 128 and the weight 128 x 128. With uint8 scales both are
    MX. A weight of [experts, out_features, in_features] takes the `offs` of `grouped_mm`.
    """
    x, x_scales, weight, weight_scales = map(as_bytes, (x, x_scales, weight, weight_scales))
    if dtype not in AUTOCAST:
        raise ValueError(f"dtype is {dtype}; it must be one of {', '.join(map(str, AUTOCAST))}")
    if x.dim() == 0 or x.shape[:-1] != x_scales.shape[:-1] or x_scales.dim() == 0:
        raise ValueError(
            f"x has shape {list(x.shape)} and x_scales {list(x_scales.shape)}; they must be "
            "[..., in_features] and [..., blocks]"
        )
    if weight.dim() != (2 if offs is None else 3):
        raise ValueError(
            f"weight has shape {list(weight.shape)}; it must be [out_features, in_features], or "
            "with offs have a dimension of experts before those"
        )
    if x.shape[-1] == weight.shape[-1] and x.element_size() == weight.element_size() == 1:
        x, weight = padded(x), padded(weight)
    rows = math.prod(x.shape[:-1])
    x_scales = x_scales.reshape(rows, x_scales.shape[-1])
    # With few rows the copy would take longer than it saves.
    if x_scales.dtype == torch.uint8 and weight_scales.dim() == weight.dim() and rows >= 256:
        x_scales, weight_scales = along_rows(x_scales), along_rows(weight_scales)
    (y,) = ScaledLinear(
        x=x.reshape(rows, x.shape[-1]),
        x_scales=x_scales,
        weight=weight,
        weight_scales=weight_scales,
        ends=offs,
        **output_of(dtype, x_scales, bias),
    )()
    return y.to(dtype).view(*x.shape[:-1], y.shape[-1])


def multiply(
    x: Tensor, weight: QuantizedWeight, bias: Tensor | None, ends: Tensor | None
) -> Tensor:
    values, scales = weight.tensors
    if padding := values.shape[-1] - weight.layout[1]:
        x = F.pad(x, (0, padding))
    output = output_of(x.dtype, scales, bias)
    call = QuantizingLinear(x=x, weight=values, weight_scales=scales, ends=ends, **output)
    return call()[0].to(x.dtype)


def read_fp8(is_mx: bool, tensors: Mapping[str, Tensor], group_size: int | None) -> QuantizedWeight:
    values, scales = named(tensors, ["weight", "weight_scale_inv"])
    experts, scales = experts_of("weight", values, 2), as_bytes(scales)
    n, k = values.shape[-2:]
    rows, columns = (1, 32) if is_mx else (128, 128)
    if group_size not in (None, columns):
        raise ValueError(f"group_size is {group_size}; this format's is {columns}")
    require("weight", values, values.shape, OCP)
    grid = (*experts, -(-n // rows), -(-k // columns))
    require("weight_scale_inv", scales, grid, torch.uint8, *(() if is_mx else AUTOCAST))
    if scales.device != values.device:
        raise ValueError(f"weight_scale_inv is on {scales.device}, but weight on {values.device}")

    codes = padded(values.detach()).view(torch.uint8).contiguous()
    if is_mx:
        stored = codes.view(OCP), along_rows(scales)
    else:
        stored = codes.view(OCP), as_floats(scales.detach()).contiguous()
        found: list[bool] = []
        native.takes_fnuz(SimpleNamespace(weight=values, found=found), ())
        if found[0]:
            # As FNUZ a code has half its value, except that -0 and the NaNs differ.
            codes = codes.masked_fill(codes == 0x80, 0).masked_fill_(codes & 0x7F == 0x7F, 0x80)
            stored = codes.view(FNUZ), 2 * stored[1]
    return QuantizedWeight("fp8", stored, (n, k), bool(experts))


KINDS["fp8"] = Kind(multiply, lambda w, dtype: dequantize(*w.tensors)[..., : w.layout[1]].to(dtype))
READERS.update(fp8_block=partial(read_fp8, False), mxfp8=partial(read_fp8, True))
