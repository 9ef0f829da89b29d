"""RMSNorm, LayerNorm and the quantisers, over the last dimension."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, overload

import torch
from torch import Tensor

from ._operator import AUTOCAST, Gradients, Operator, register

# These are in the order of the enums norm_kind, quant_type, quant_scaling and scale_rule.
NO_NORM, RMS, LAYER = range(3)
TYPES = {
    "fp8": torch.float8_e4m3fn,
    "fp8_fnuz": torch.float8_e4m3fnuz,
    "int8": torch.int8,
    "fp4": torch.uint8,
}
SCALINGS = ("per_token", "block_1x128", "block_128x128", "mx")
RULES = (None, "rceil", "floor")


@register("norm")
@dataclass(kw_only=True)
class Norm(Operator):
    """The norm of each row of a matrix, and then, if there is a residual, their sum."""

    x: Tensor
    residual: Tensor | None
    weight: Tensor | None
    bias: Tensor | None
    kind: int
    eps: float

    def outputs(self) -> list[Tensor]:
        return [
            self.x.new_empty(size=self.x.shape) for x in (self.x, self.residual) if x is not None
        ]

    def gradients(
        self, outputs: Sequence[Tensor], d_outputs: Sequence[Any], wanted: Collection[str]
    ) -> Gradients:
        d_y, d_sum = (*d_outputs, None)[:2]
        if d_y is None:
            return {"x": d_sum, "residual": d_sum}
        d_x, d_weight, d_bias = NormBackward(
            x=outputs[1] if self.saves_outputs else self.x,
            d_y=d_y,
            d_sum=d_sum,
            weight=self.weight,
            bias=self.bias if "bias" in wanted else None,
            kind=self.kind,
            eps=self.eps,
            wants_weight="weight" in wanted,
        )()
        return {"x": d_x, "residual": d_x, "weight": d_weight, "bias": d_bias}

    def batched(self) -> Sequence[str]:
        return ["x", "residual"]


@register("add_norm")
@dataclass(kw_only=True)
class AddNorm(Norm):
    """`Norm` with a residual. Its backward pass reads the sum, and neither term of it."""

    saves_outputs = True

    def unneeded(self, wanted: Collection[str]) -> Collection[str]:
        return ["x", "residual"]


@register("norm_backward")
@dataclass(kw_only=True)
class NormBackward(Operator):
    """The gradients of x, the weight and the bias. One that is not wanted is empty."""

    x: Tensor
    d_y: Tensor
    d_sum: Tensor | None
    weight: Tensor | None
    bias: Tensor | None
    kind: int
    eps: float
    wants_weight: bool

    no_gradient = "the norms have no second derivative"

    def outputs(self) -> tuple[Tensor, Tensor, Tensor]:
        d_weight, d_bias = (
            self.x.new_empty(0) if like is None else like.new_empty(size=like.shape)
            for like in (self.weight if self.wants_weight else None, self.bias)
        )
        return self.x.new_empty(size=self.x.shape), d_weight, d_bias


@register("quantize")
@dataclass(kw_only=True)
class Quantize(Operator):
    """The values and the scales of what `Norm` gives, and then the sum if there is a residual."""

    x: Tensor
    residual: Tensor | None
    weight: Tensor | None
    bias: Tensor | None
    kind: int
    eps: float
    type: int
    scaling: int
    rule: int

    no_gradient = "a quantiser has no gradient; detach its inputs"

    def outputs(self) -> list[Tensor]:
        (m, n), name, scaling = self.x.shape, list(TYPES)[self.type], SCALINGS[self.scaling]
        values = self.x.new_empty(size=(m, n // 2 if name == "fp4" else n), dtype=TYPES[name])
        if scaling == "mx":
            scales = self.x.new_empty(size=(m, (n + 31) // 32), dtype=torch.uint8)
        else:
            rows = (m + 127) // 128 if scaling == "block_128x128" else m
            columns = 1 if scaling == "per_token" else (n + 127) // 128
            scales = self.x.new_empty(size=(rows, columns), dtype=torch.float32)
        return [values, scales, *([] if self.residual is None else [self.x.new_empty(size=(m, n))])]


def as_matrices(
    x: Tensor, residual: Tensor | None, weight: Tensor | None, bias: Tensor | None
) -> dict[str, Any]:
    """The tensors of a call, with the leading dimensions as one."""
    if x.dtype not in AUTOCAST:
        raise ValueError(f"x is {x.dtype}; it must be one of {', '.join(map(str, AUTOCAST))}")
    if x.dim() == 0:
        raise ValueError("x has no dimensions; it must have at least one")
    if residual is not None and residual.shape != x.shape:
        raise ValueError(f"residual has shape {list(residual.shape)}; it must have {list(x.shape)}")
    if torch._C._is_any_autocast_enabled():
        # A norm is never narrowed. Types that autocast has left mixed meet in fp32.
        if residual is not None and residual.dtype != x.dtype:
            x, residual = x.float(), residual.float()
        if any(each is not None and each.dtype != x.dtype for each in (weight, bias)):
            weight, bias = (None if each is None else each.float() for each in (weight, bias))
    if x.dim() != 2:
        x = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
        residual = None if residual is None else residual.reshape(x.shape)
    return {"x": x, "residual": residual, "weight": weight, "bias": bias}


def with_leading_dimensions(x: Tensor, matrices: Sequence[Tensor]) -> tuple[Tensor, ...]:
    if x.dim() == 2:
        return tuple(matrices)
    return tuple(each.view(*x.shape[:-1], each.shape[-1]) for each in matrices)


def norm(kind: int, eps: float, x: Tensor, residual: Tensor | None, *weights: Tensor | None) -> Any:
    operator = Norm if residual is None else AddNorm
    outputs = operator(**as_matrices(x, residual, *weights), kind=kind, eps=eps)()
    shaped = with_leading_dimensions(x, outputs)
    return shaped[0] if residual is None else shaped


def index_of(name: str, value: str | None, choices: Collection[str | None]) -> int:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, choices))}")
    return list(choices).index(value)


def quantized_norm(
    kind: int, eps: float, type: str, scaling: str, rule: str | None, x: Tensor, *others: Any
) -> tuple[Tensor, ...]:
    tensors = as_matrices(x, *others)
    if scaling == "block_128x128" and x.dim() != 2:
        raise ValueError(f"x has shape {list(x.shape)}; block_128x128 takes a matrix")
    if scaling == "per_token" and x.shape[-1] == 0:
        raise ValueError("x has rows of no elements, which have no per_token scale")
    outputs = Quantize(
        **tensors,
        kind=kind,
        eps=eps,
        type=index_of("type", type, TYPES),
        scaling=index_of("scaling", scaling, SCALINGS),
        rule=index_of("rule", rule, RULES),
    )()
    return with_leading_dimensions(x, outputs)


@overload
def rms_norm(
    x: Tensor, weight: Tensor | None = ..., eps: float = ..., *, residual: None = ...
) -> Tensor: ...
@overload
def rms_norm(
    x: Tensor, weight: Tensor | None = ..., eps: float = ..., *, residual: Tensor
) -> tuple[Tensor, Tensor]: ...
def rms_norm(
    x: Tensor, weight: Tensor | None = None, eps: float = 1e-6, *, residual: Tensor | None = None
) -> Any:
    """x / sqrt(mean(x^2) + eps) * weight, over the last dimension, with gradients.

    The weight has the type of x, or is fp32. With a `residual` it normalises x + residual, and
    returns that sum too.
    """
    return norm(RMS, eps, x, residual, weight, None)


@overload
def layer_norm(
    x: Tensor,
    weight: Tensor | None = ...,
    bias: Tensor | None = ...,
    eps: float = ...,
    *,
    residual: None = ...,
) -> Tensor: ...
@overload
def layer_norm(
    x: Tensor,
    weight: Tensor | None = ...,
    bias: Tensor | None = ...,
    eps: float = ...,
    *,
    residual: Tensor,
) -> tuple[Tensor, Tensor]: ...
def layer_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    residual: Tensor | None = None,
) -> Any:
    """`rms_norm` of x - mean(x), plus a bias of the weight's type."""
    return norm(LAYER, eps, x, residual, weight, bias)


def quantize(
    x: Tensor, type: str = "fp8", scaling: str = "per_token", rule: str | None = None
) -> tuple[Tensor, Tensor]:
    """Values and scales whose product is near x. docs/norm.md defines them.

    `type` is "fp8", "fp8_fnuz", "int8", or "fp4" with two values in a uint8. `scaling` is
    "per_token", "block_1x128" or "block_128x128" with fp32 scales, or "mx" with e8m0 in a uint8.
    `rule` may be "rceil" or "floor".
    """
    values, scales = quantized_norm(NO_NORM, 0.0, type, scaling, rule, x, None, None, None)
    return values, scales


def rms_norm_quantize(
    x: Tensor,
    weight: Tensor | None = None,
    eps: float = 1e-6,
    *,
    residual: Tensor | None = None,
    type: str = "fp8",
    scaling: str = "per_token",
    rule: str | None = None,
) -> tuple[Tensor, ...]:
    """`quantize` of `rms_norm` in one kernel: the values, the scales, and any residual's sum."""
    return quantized_norm(RMS, eps, type, scaling, rule, x, residual, weight, None)


def layer_norm_quantize(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    residual: Tensor | None = None,
    type: str = "fp8",
    scaling: str = "per_token",
    rule: str | None = None,
) -> tuple[Tensor, ...]:
    """The same of `layer_norm`."""
    return quantized_norm(LAYER, eps, type, scaling, rule, x, residual, weight, bias)
