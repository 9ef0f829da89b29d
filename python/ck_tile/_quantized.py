"""`QuantizedWeight`: reading a checkpoint's tensors, and multiplying by them."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from ._operator import Gradients, Operator, autocast, register
from ._runtime import native

SIXTEEN_BIT = (torch.float16, torch.bfloat16)


@dataclass(frozen=True, eq=False)
class QuantizedWeight:
    """A layer's [out_features, in_features] weights, or one such matrix for each expert.

    They stay quantised in memory. `linear`, `grouped_mm` and `fused_moe` take them.
    """

    #: A key of `KINDS`.
    kind: str
    #: With experts, these are the first dimension of each.
    tensors: tuple[Tensor, ...]
    #: out_features and in_features, then whatever else the kernels must know.
    layout: tuple[int, ...]
    has_experts: bool

    @staticmethod
    def from_checkpoint(
        format: str,
        tensors: Mapping[str, Tensor],
        *,
        group_size: int | None = None,
    ) -> "QuantizedWeight":
        """Repacks a layer's tensors, given by the last parts of their names, on their device.

        docs/quantised.md lists the formats. `group_size` is needed only if the shapes hide it.
        """
        if format not in READERS:
            raise ValueError(f"format is {format!r}; it must be one of {', '.join(READERS)}")
        return READERS[format](tensors, group_size)

    @property
    def shape(self) -> tuple[int, ...]:
        experts = (self.tensors[0].shape[0],) if self.has_experts else ()
        return (*experts, *self.layout[:2])

    @property
    def device(self) -> torch.device:
        return self.tensors[0].device

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in self.tensors)

    def to(self, device: torch.device | str) -> "QuantizedWeight":
        return replace(self, tensors=tuple(x.to(torch.device(device)) for x in self.tensors))

    def __getitem__(self, experts: int | slice) -> "QuantizedWeight":
        """One expert's weights, or some experts', without a copy."""
        if not self.has_experts or not isinstance(experts, (int, slice)):
            raise IndexError(
                "only the experts of a QuantizedWeight can be indexed, by int or slice"
            )
        tensors = tuple(x[experts] for x in self.tensors)
        return replace(self, tensors=tensors, has_experts=isinstance(experts, slice))

    def dequantize(self, dtype: torch.dtype = torch.bfloat16) -> Tensor:
        """The weights as a dense tensor, each rounded once to float16 or bfloat16."""
        if dtype not in SIXTEEN_BIT:
            raise ValueError(f"dtype is {dtype}; it must be float16 or bfloat16")
        return KINDS[self.kind].dequantize(self, dtype)


pytree.register_pytree_node(
    QuantizedWeight,
    lambda w: (list(w.tensors), [w.kind, list(w.layout), w.has_experts]),
    lambda tensors, rest: QuantizedWeight(rest[0], tuple(tensors), tuple(rest[1]), rest[2]),
    serialized_type_name="ck_tile.QuantizedWeight",
    flatten_with_keys_fn=lambda w: (
        [(pytree.SequenceKey(i), x) for i, x in enumerate(w.tensors)],
        [w.kind, list(w.layout), w.has_experts],
    ),
)
torch.serialization.add_safe_globals([QuantizedWeight])


@register("dequantize_four_bit")
@dataclass(kw_only=True)
class DequantizeFourBit(Operator):
    weight: Tensor
    layout: list[int]
    dtype: torch.dtype

    def outputs(self) -> tuple[Tensor]:
        shape = (*self.weight.shape[:-1], *self.layout[:2])
        return (self.weight.new_empty(shape, dtype=self.dtype),)


@register("four_bit_linear")
@dataclass(kw_only=True)
class FourBitLinear(Operator):
    """x @ weight.T + bias. With `ends`, each group of x's rows has an expert of its own."""

    x: Tensor
    weight: Tensor
    bias: Tensor | None
    ends: Tensor | None
    layout: list[int]

    def outputs(self) -> tuple[Tensor]:
        return (self.x.new_empty(size=(self.x.shape[0], self.layout[0])),)

    def gradients(
        self, outputs: Sequence[Tensor], d_outputs: Sequence[Any], wanted: Collection[str]
    ) -> Gradients:
        from ._grouped import grouped_mm
        from ._linear import linear

        (d_out,) = d_outputs
        found: Gradients = {}
        if "x" in wanted:
            (w,) = DequantizeFourBit(weight=self.weight, layout=self.layout, dtype=d_out.dtype)()
            found["x"] = (
                linear(d_out, w.T) if self.ends is None else grouped_mm(d_out, w, self.ends)
            )
        if "bias" in wanted:
            found["bias"] = d_out.sum(0)
        return found

    def unneeded(self, wanted: Collection[str]) -> Collection[str]:
        return ["x", "bias"]

    def batched(self) -> Sequence[str]:
        return ["x"] if self.ends is None else []


def multiply_four_bit(
    x: Tensor, weight: QuantizedWeight, bias: Tensor | None, ends: Tensor | None
) -> Tensor:
    layout = list(weight.layout)
    return FourBitLinear(x=x, weight=weight.tensors[0], bias=bias, ends=ends, layout=layout)()[0]


def dequantize_four_bit(weight: QuantizedWeight, dtype: torch.dtype) -> Tensor:
    return DequantizeFourBit(weight=weight.tensors[0], layout=list(weight.layout), dtype=dtype)()[0]


@dataclass(frozen=True)
class Kind:
    """How weights of one kind are used. `multiply` takes a matrix, a bias and the groups' ends."""

    multiply: Callable[[Tensor, QuantizedWeight, Tensor | None, Tensor | None], Tensor]
    dequantize: Callable[[QuantizedWeight, torch.dtype], Tensor]


KINDS = {"four_bit": Kind(multiply_four_bit, dequantize_four_bit)}


def multiply(
    x: Tensor, weight: QuantizedWeight, bias: Tensor | None = None, ends: Tensor | None = None
) -> Tensor:
    """`linear`, or with `ends` and a matrix `x`, `grouped_mm`."""
    x, bias = autocast(x, bias)
    n, k = weight.layout[:2]
    if x.dtype not in SIXTEEN_BIT:
        raise ValueError(f"x is {x.dtype}; with a QuantizedWeight it must be float16 or bfloat16")
    if x.dim() == 0 or x.shape[-1] != k or weight.has_experts != (ends is not None):
        groups = "" if ends is None else "groups, "
        raise ValueError(
            f"x has shape {list(x.shape)} and weight {list(weight.shape)}; they must be "
            f"[..., in_features] and [{groups}out_features, in_features]"
        )
    if bias is not None and bias.shape != (n,):
        return multiply(x, weight) + bias.expand(*x.shape[:-1], n)
    if x.dim() == 2:
        return KINDS[weight.kind].multiply(x, weight, bias, ends)
    return multiply(x.reshape(math.prod(x.shape[:-1]), k), weight, bias).view(*x.shape[:-1], n)


def named(
    tensors: Mapping[str, Tensor], required: Sequence[str], optional: Sequence[str] = ()
) -> list[Any]:
    """The tensors of these names, with None for an optional one that is absent."""
    known = [*required, *optional]
    if missing := [name for name in required if tensors.get(name) is None]:
        raise ValueError(f"tensors has no {missing[0]!r}; the format has {', '.join(known)}")
    if unknown := [name for name in tensors if name not in known]:
        raise ValueError(f"tensors has {unknown[0]!r}, but the format has only {', '.join(known)}")
    return [tensors.get(name) for name in known]


def require(name: str, x: Tensor | None, shape: Sequence[int], *dtypes: torch.dtype) -> None:
    if x is not None and list(x.shape) != list(shape):
        raise ValueError(f"{name} has shape {list(x.shape)}; it must have {list(shape)}")
    if x is not None and x.dtype not in dtypes:
        raise ValueError(f"{name} is {x.dtype}; it must be {' or '.join(map(str, dtypes))}")


def experts_of(name: str, x: Tensor, rank: int) -> tuple[int, ...]:
    """The leading dimension of a tensor that has `rank` dimensions for each expert, if any."""
    if x.dim() not in (rank, rank + 1):
        raise ValueError(
            f"{name} has shape {list(x.shape)}; it must have {rank} dimensions, and perhaps one of "
            "experts before them"
        )
    return tuple(x.shape[:-rank])


def repack(
    format: str, experts: tuple[int, ...], n: int, k: int, group_size: int, **tensors: Tensor | None
) -> QuantizedWeight:
    found: list[Any] = []
    given = {"zero_points": None, "g_idx": None, **tensors}
    sizes = {"n": n, "k": k, "batch": math.prod(experts), "group_size": group_size}
    native.repack(SimpleNamespace(format=format, found=found, **sizes, **given), ())
    packed, *layout = found
    return QuantizedWeight("four_bit", (packed.view(*experts, -1),), tuple(layout), bool(experts))


def read_mxfp4(tensors: Mapping[str, Tensor], group_size: int | None) -> QuantizedWeight:
    blocks, scales = named(tensors, ["blocks", "scales"])
    experts = experts_of("blocks", blocks, 3)
    n, groups = blocks.shape[-3:-1]
    if scales.dtype == getattr(torch, "float8_e8m0fnu", None):
        scales = scales.view(torch.uint8)
    require("blocks", blocks, (*experts, n, groups, 16), torch.uint8)
    require("scales", scales, (*experts, n, groups), torch.uint8)
    size = 32 if group_size is None else group_size
    return repack("mxfp4", experts, n, 32 * groups, size, values=blocks, scales=scales)


def find_group_size(k: int, groups: int, g_idx: Tensor | None, given: int | None) -> int:
    """Where the groups do not divide k, they are a power of two, and the last is partial."""
    if given is not None:
        return k if given == -1 else given
    if g_idx is not None and g_idx.numel() > 0 and groups > 1:
        return int((g_idx.reshape(-1, k)[0] == 0).sum())
    return k // groups if k % groups == 0 else 1 << (k // groups).bit_length()


def read_int4(
    format: str, names: Sequence[str], tensors: Mapping[str, Tensor], group_size: int | None
) -> QuantizedWeight:
    """`names` are those of the values, the scales, the zero points and the groups of the rows."""
    by_outputs = format == "compressed-tensors"
    required = 2 if by_outputs else 3
    optional = [*names[required:], *(["weight_shape"] if by_outputs else [])]
    values, scales, zero_points, g_idx, *shape = named(tensors, names[:required], optional)
    experts = experts_of(names[0], values, 2)
    rows, columns = values.shape[-2:]
    if by_outputs:
        n, k = rows, 8 * columns
    else:
        n, k = (8 * columns, rows) if format == "awq" else (columns, 8 * rows)
    if shape and shape[0] is not None and shape[0].flatten()[-2:].tolist() != [n, k]:
        raise ValueError(
            f"weight_shape is {shape[0].tolist()}, but weight_packed has {[n, k]} 4-bit values; "
            "in_features must be a multiple of 8"
        )
    experts_of(names[1], scales, 2)
    groups = max(scales.shape[-1 if by_outputs else -2], 1)
    require(names[0], values, values.shape, torch.int32)
    require(names[3], g_idx, (*experts, k), torch.int32, torch.int64)
    size = find_group_size(k, groups, g_idx, group_size)
    if size <= 0 or -(-k // size) != groups:
        raise ValueError(f"{names[1]} has {groups} groups, but group_size is {size} and k is {k}")

    def shaped(outputs: int) -> tuple[int, ...]:
        return (*experts, outputs, groups) if by_outputs else (*experts, groups, outputs)

    require(names[1], scales, shaped(n), *SIXTEEN_BIT, torch.float32)
    require(names[2], zero_points, shaped(-(-n // 8)), torch.int32)
    if g_idx is not None:
        g_idx = g_idx.clamp(-1, groups).int()
    rest = {"scales": scales, "zero_points": zero_points, "g_idx": g_idx}
    return repack(format, experts, n, k, size, values=values, **rest)


def read_compressed_tensors(
    tensors: Mapping[str, Tensor], group_size: int | None
) -> QuantizedWeight:
    """int4 is packed into words, and MXFP4 into bytes."""
    names = ["weight_packed", "weight_scale", "weight_zero_point", "weight_g_idx"]
    if getattr(tensors.get("weight_packed"), "dtype", None) != torch.uint8:
        return read_int4("compressed-tensors", names, tensors, group_size)
    values, scales = named(tensors, names[:2])
    experts = experts_of("weight_packed", values, 2)
    n, k = values.shape[-2], 2 * values.shape[-1]
    require("weight_scale", scales, (*experts, n, -(-k // 32)), torch.uint8)
    size = 32 if group_size is None else group_size
    return repack("mxfp4", experts, n, k, size, values=values, scales=scales)


#: Each takes the tensors and the `group_size` of `from_checkpoint`.
READERS: dict[str, Callable[[Mapping[str, Tensor], int | None], QuantizedWeight]] = {
    "mxfp4": read_mxfp4,
    **{
        format: partial(read_int4, format, ["qweight", "scales", "qzeros", "g_idx"])
        for format in ("awq", "gptq", "gptq_v2")
    },
    "compressed-tensors": read_compressed_tensors,
}
