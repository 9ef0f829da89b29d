"""`linear`, on the GEMM kernels."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ._operator import AUTOCAST, Gradients, Operator, autocast, register
from ._quantized import QuantizedWeight, multiply


@register("linear")
@dataclass(kw_only=True)
class Linear(Operator):
    """x @ weight.T + bias, for matrices of any strides."""

    x: Tensor
    weight: Tensor
    bias: Tensor | None = None

    @property
    def allows_tf32(self) -> bool:
        matmul = torch.backends.cuda.matmul
        # Once a program has set the newer of these, PyTorch may refuse to read the older.
        precision = getattr(matmul, "fp32_precision", None)
        return matmul.allow_tf32 if precision is None else precision == "tf32"

    def outputs(self) -> tuple[Tensor]:
        return (self.x.new_empty(size=(self.x.shape[0], self.weight.shape[0])),)

    def gradients(
        self, outputs: Sequence[Tensor], d_outputs: Sequence[Any], wanted: Collection[str]
    ) -> Gradients:
        (d_out,) = d_outputs
        found: Gradients = {}
        if "x" in wanted:
            (found["x"],) = Linear(x=d_out, weight=self.weight.T)()
        if "weight" in wanted:
            (found["weight"],) = Linear(x=d_out.T, weight=self.x.T)()
        if "bias" in wanted:
            found["bias"] = d_out.sum(0)
        return found

    def unneeded(self, wanted: Collection[str]) -> Collection[str]:
        partners = {"x": "weight", "weight": "x"}
        return ["bias", *(name for name, other in partners.items() if other not in wanted)]

    def batched(self) -> Sequence[str]:
        return ["x"]


def linear(x: Tensor, weight: Tensor | QuantizedWeight, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear` in fp32, fp16 or bf16, with gradients of any order.

    Sums are in fp32 and are rounded once. fp32 operands are rounded to tf32 if PyTorch's are.
    A `QuantizedWeight` takes fp16 or bf16, and has no gradient of its own.
    """
    if isinstance(weight, QuantizedWeight):
        return multiply(x, weight, bias)
    x, weight, bias = autocast(x, weight, bias)
    if x.dtype not in AUTOCAST:
        raise ValueError(f"x is {x.dtype}; it must be one of {', '.join(map(str, AUTOCAST))}")
    shape, weight_shape = x.shape, weight.shape
    if len(shape) == 0 or len(weight_shape) not in (1, 2) or weight_shape[-1] != shape[-1]:
        raise ValueError(
            f"x has shape {list(shape)} and weight {list(weight_shape)}; they must be "
            "[..., in_features], and [out_features, in_features] or [in_features]"
        )
    if len(weight_shape) == 1:
        return linear(x, weight[None], bias).squeeze(-1)
    *leading, in_features = shape
    out_features = weight_shape[0]
    if bias is not None and bias.shape != (out_features,):
        if bias.numel() != 1:
            return linear(x, weight) + bias.expand(*leading, out_features)
        bias = bias.reshape(1).expand(out_features)
    if len(shape) == 2:
        return Linear(x=x, weight=weight, bias=bias)()[0]
    rows = x.reshape(math.prod(leading), in_features)
    return Linear(x=rows, weight=weight, bias=bias)()[0].view(*leading, out_features)
