"""A router and a fused mixture of experts, for inference."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ._operator import Operator, as_int32, autocast, register
from ._quantized import QuantizedWeight


@register("moe_route")
@dataclass(kw_only=True)
class Route(Operator):
    no_gradient = "moe_route has no gradient; train a router with torch.topk"

    logits: Tensor
    top: int
    by_sigmoid: bool
    renormalise: bool

    def outputs(self) -> tuple[Tensor, Tensor]:
        shape, empty = (self.logits.shape[0], self.top), self.logits.new_empty
        return empty(shape, dtype=torch.float32), empty(shape, dtype=torch.int32)


@register("fused_moe")
@dataclass(kw_only=True)
class FusedMoe(Operator):
    no_gradient = "fused_moe has no gradient; train experts with grouped_mm"

    x: Tensor
    w1: Tensor
    w2: Tensor
    topk_weights: Tensor
    topk_ids: Tensor
    bias1: Tensor | None
    bias2: Tensor | None
    expert_map: Tensor | None
    #: Of fp8 weights.
    w1_scales: Tensor | None
    w2_scales: Tensor | None
    #: Of 4-bit weights, and otherwise empty.
    w1_layout: list[int]
    w2_layout: list[int]
    activation: str
    limit: float
    interleaved: bool
    weigh_input: bool

    def outputs(self) -> tuple[Tensor]:
        return (self.x.new_empty(size=self.x.shape),)


def moe_route(
    logits: Tensor, top: int, *, scoring: str = "softmax", renormalise: bool = True
) -> tuple[Tensor, Tensor]:
    """The fp32 weights and int32 ids of each token's `top` experts, from [tokens, experts] logits.

    `scoring` is "softmax" or "sigmoid". `renormalise` makes a token's weights add up to 1.
    """
    if scoring not in ("softmax", "sigmoid"):
        raise ValueError(f"scoring is {scoring!r}; it must be softmax or sigmoid")
    if logits.dim() != 2 or not 1 <= top <= logits.shape[1]:
        raise ValueError(
            f"logits has shape {list(logits.shape)} and top is {top}; they must be "
            "[tokens, experts], and from 1 to experts"
        )
    call = Route(logits=logits, top=top, by_sigmoid=scoring == "sigmoid", renormalise=renormalise)
    weights, ids = call()
    return weights, ids


def unpack(name: str, weights: Tensor | QuantizedWeight) -> tuple[Tensor, Tensor | None, list[int]]:
    if not isinstance(weights, QuantizedWeight):
        return weights, None, []
    if not weights.has_experts:
        raise ValueError(f"{name} has shape {list(weights.shape)}; it must have experts")
    if weights.kind == "four_bit":
        return weights.tensors[0], None, list(weights.layout)
    if weights.tensors[0].shape[-1] != weights.shape[-1]:
        raise ValueError(
            f"{name} has {weights.shape[-1]} in_features; in fp8 it must have a multiple of 16"
        )
    return weights.tensors[0], weights.tensors[1], []


def fused_moe(
    x: Tensor,
    w1: Tensor | QuantizedWeight,
    w2: Tensor | QuantizedWeight,
    topk_weights: Tensor,
    topk_ids: Tensor,
    activation: str = "silu",
    *,
    bias1: Tensor | None = None,
    bias2: Tensor | None = None,
    expert_map: Tensor | None = None,
    limit: float = 0.0,
    interleaved: bool = False,
    weigh_input: bool = False,
) -> Tensor:
    """Each token's weighted sum over its experts, in fp16 or bf16; docs/moe.md has the arguments.

    x is [tokens, hidden], w1 [experts, 2 * intermediate, hidden] with the gates before the ups,
    and w2 [experts, hidden, intermediate]. Either may be a `QuantizedWeight`. A slot whose id
    names no expert is skipped.
    """
    w1, w1_scales, w1_layout = unpack("w1", w1)
    w2, w2_scales, w2_layout = unpack("w2", w2)
    x, w1, w2, bias1, bias2 = autocast(x, w1, w2, bias1, bias2)
    return FusedMoe(
        x=x,
        w1=w1,
        w2=w2,
        topk_weights=topk_weights.float(),
        topk_ids=as_int32(topk_ids),
        bias1=bias1,
        bias2=bias2,
        expert_map=None if expert_map is None else as_int32(expert_map),
        w1_scales=w1_scales,
        w2_scales=w2_scales,
        w1_layout=w1_layout,
        w2_layout=w2_layout,
        activation=activation,
        limit=limit,
        interleaved=interleaved,
        weigh_input=weigh_input,
    )()[0]
