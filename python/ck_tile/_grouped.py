"""`grouped_mm`, as two products that are each other's gradients."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ._operator import Gradients, Operator, autocast, register
from ._quantized import QuantizedWeight, multiply


@register("grouped_rows")
@dataclass(kw_only=True)
class GroupedRows(Operator):
    """Each group of x's rows times the transpose of its own one of `weights`."""

    x: Tensor
    weights: Tensor
    ends: Tensor

    def outputs(self) -> tuple[Tensor]:
        return (self.x.new_empty(size=(self.x.shape[0], self.weights.shape[1])),)

    def gradients(
        self, outputs: Sequence[Tensor], d_outputs: Sequence[Any], wanted: Collection[str]
    ) -> Gradients:
        found: Gradients = {}
        if "x" in wanted:
            (found["x"],) = GroupedRows(x=d_outputs[0], weights=self.weights.mT, ends=self.ends)()
        if "weights" in wanted:
            (found["weights"],) = GroupedSums(x=d_outputs[0], y=self.x, ends=self.ends)()
        return found


@register("grouped_sums")
@dataclass(kw_only=True)
class GroupedSums(Operator):
    """x.T @ y over each group of their rows."""

    x: Tensor
    y: Tensor
    ends: Tensor

    def outputs(self) -> tuple[Tensor]:
        return (self.x.new_empty(size=(self.ends.shape[0], self.x.shape[1], self.y.shape[1])),)

    def gradients(
        self, outputs: Sequence[Tensor], d_outputs: Sequence[Any], wanted: Collection[str]
    ) -> Gradients:
        found: Gradients = {}
        if "x" in wanted:
            (found["x"],) = GroupedRows(x=self.y, weights=d_outputs[0], ends=self.ends)()
        if "y" in wanted:
            (found["y"],) = GroupedRows(x=self.x, weights=d_outputs[0].mT, ends=self.ends)()
        return found


def grouped_mm(a: Tensor, b: Tensor | QuantizedWeight, offs: Tensor | None = None) -> Tensor:
    """`torch._grouped_mm` in fp16 or bf16, with gradients of any order.

    `offs` holds each group's end, as int32 on the device. It divides the rows of a 2-D `a` among
    the matrices of a 3-D `b`, the columns of a 2-D `b` among those of a 3-D `a`, or else the
    dimension that two 2-D matrices sum over. Results after the last group are zeros.

    A `QuantizedWeight` of [groups, n, k] stands for its transposes, and takes a 2-D `a`.
    """
    if isinstance(b, QuantizedWeight):
        if a.dim() != 2 or offs is None or offs.dim() != 1 or offs.dtype != torch.int32:
            raise ValueError("with a QuantizedWeight, a must be 2-D, and offs a 1-D int32 tensor")
        return multiply(a, b, None, offs)
    a, b = autocast(a, b)
    if a.dtype not in (torch.float16, torch.bfloat16) or b.dtype != a.dtype:
        raise ValueError(f"a is {a.dtype} and b {b.dtype}; both must be float16, or both bfloat16")
    if a.dim() not in (2, 3) or b.dim() not in (2, 3) or a.shape[-1] != b.shape[-2]:
        raise ValueError(
            f"a has shape {list(a.shape)} and b {list(b.shape)}; they must be [m, k] and [k, n], "
            "each with or without a leading dimension of groups"
        )
    if a.dim() == 3 and b.dim() == 3:
        if offs is not None or a.shape[0] != b.shape[0]:
            raise ValueError("if a and b are 3-D, they must have as many groups, and offs be None")
        ends = torch.arange(1, a.shape[0] + 1, dtype=torch.int32, device=a.device) * a.shape[1]
        return grouped_mm(a.flatten(0, 1), b, ends).unflatten(0, a.shape[:2])
    if offs is None or offs.dim() != 1 or offs.dtype != torch.int32:
        raise ValueError("offs must be a 1-D int32 tensor, unless a and b are both 3-D")
    if a.dim() == 3:
        return grouped_mm(b.T, a.mT, offs).T
    if b.dim() == 2:
        return GroupedSums(x=a.T, y=b, ends=offs)()[0]
    if offs.shape[0] != b.shape[0]:
        raise ValueError(f"offs has {offs.shape[0]} ends; there are {b.shape[0]} groups")
    return GroupedRows(x=a, weights=b.mT, ends=offs)()[0]
