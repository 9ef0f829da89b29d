"""What makes a binding a PyTorch operator: autograd, function transforms, tracing and autocast.

An operator is a dataclass of its arguments, which its binding in native/ reads by name:

    @register("scale")                     # const Binding binding("scale", scale);
    @dataclass(kw_only=True)
    class Scale(Operator):
        x: Tensor
        factor: float

        def outputs(self) -> tuple[Tensor]:
            return (self.x.new_empty(size=self.x.shape),)

        def gradients(self, outputs, d_outputs, wanted):
            return {"x": Scale(x=d_outputs[0], factor=self.factor)()[0]}

    (y,) = Scale(x=x, factor=2.0)()

Where something traces or transforms the call, it is torch.ops.ck_tile.scale. Otherwise it goes
straight to the binding, as the dispatcher would take longer than all the rest. Name `size=` where
time counts: PyTorch takes half as long again over a shape that is its first positional argument.
"""

import dataclasses
import typing
from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import Any, ClassVar, TypeVar

import torch
from torch import _C, Tensor
from torch.autograd import forward_ad, profiler

from ._runtime import native

Gradients = dict[str, Tensor | None]
PLAIN = (Tensor, torch.nn.Parameter)
#: The types that an argument may have.
SCHEMA: dict[Any, str] = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    int: "SymInt",
    list[int]: "SymInt[]",
    float: "float",
    bool: "bool",
    str: "str",
    torch.dtype: "ScalarType",
}
AUTOCAST = (torch.float32, torch.float16, torch.bfloat16)


class Operator:
    """A subclass gives `outputs`, and whichever of the other public members apply."""

    # A subclass with many arguments is quicker to make and to read with `slots=True`.
    __slots__ = ()

    #: The arguments that the binding writes to. Autograd does not see such an operator.
    mutates: ClassVar[tuple[str, ...]] = ()
    #: Whether `gradients` needs the outputs. If not, the caller may change them in place.
    saves_outputs: ClassVar[bool] = False
    no_gradient: ClassVar[str] = "this operator has no gradient, or no second derivative"

    # `register` sets these. In `_names`, the tensors come first.
    _name: ClassVar[str]
    _names: ClassVar[tuple[str, ...]]
    _tensor_count: ClassVar[int]
    _values: ClassVar[Any]
    _tensors: ClassVar[Any]
    _binding: ClassVar[Any]
    _op: ClassVar[Any]
    _transformable: ClassVar[Any]

    def outputs(self) -> Sequence[Tensor]:
        """Allocates the outputs. Its annotation, a tuple or a list, goes into the schema."""
        raise NotImplementedError

    def first_output(self) -> Tensor:
        """Allocates that alone, if the binding can do without the others."""
        raise NotImplementedError

    def gradients(
        self, outputs: Sequence[Tensor], d_outputs: Sequence[Any], wanted: Collection[str]
    ) -> Gradients:
        """The gradients of the `wanted` arguments. That of an unused output is None, and is left
        out if the caller wanted only the first."""
        raise NotImplementedError(self.no_gradient)

    def unneeded(self, wanted: Collection[str]) -> Collection[str]:
        """The tensors that `gradients` will not look at, which need not be kept alive for it."""
        return ()

    def batched(self) -> Sequence[str]:
        """The arguments whose first dimension is the outputs' batch, or but for the first, 1.

        `vmap` over only these takes one call. Otherwise it takes one for each sample.
        """
        return ()

    def arguments(self) -> dict[str, Any]:
        return dict(zip(self._names, self._values(self), strict=True))

    def __call__(self, wants_all: bool = True) -> Any:
        """The outputs. Unless the caller `wants_all`, there may be only the first."""
        if torch.compiler.is_compiling() or is_observed():
            return self._dispatch()
        leaves = []
        for x in self._tensors(self):
            if x is not None:
                if type(x) not in PLAIN or x.is_meta or not has_storage(x):
                    return self._dispatch()
                if x.requires_grad:
                    leaves.append(x)
        if leaves and not self.mutates and torch.is_grad_enabled():
            return apply_eagerly((self, wants_all), *leaves)
        return self._run(wants_all)

    def _dispatch(self) -> Any:
        values = [getattr(self, name) for name in self._names]
        if not self.mutates:
            return self._dispatch_with(values)
        with torch.no_grad():
            return self._dispatch_with(values)

    def _dispatch_with(self, values: Sequence[Any]) -> Any:
        # The derivative that is registered with an operator serves neither of these.
        if not _C._are_functorch_transforms_active() and forward_ad._current_level < 0:
            return as_tuple(self._op(*values))
        if torch.compiler.is_dynamo_compiling():
            from ._in_graph import transform

            return transform(self._name, *values)
        return self._transformable.apply(*values)

    def _run(self, wants_all: bool = True) -> Any:
        outputs = self.outputs() if wants_all else (self.first_output(),)
        self._binding(self, outputs)
        for name in self.mutates:
            torch.autograd.graph.increment_version(getattr(self, name))
        return outputs

    @classmethod
    def _of(cls, values: Sequence[Any]) -> "Operator":
        return cls(**dict(zip(cls._names, values, strict=True)))

    @classmethod
    def _save(cls, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.set_materialize_grads(False)
        ctx.numbers = tuple(inputs[cls._tensor_count :])
        kept = as_tuple(output) if cls.saves_outputs else ()
        ctx.save_for_backward(*inputs[: cls._tensor_count], *kept)

    @classmethod
    def _differentiate(cls, ctx: Any, d_outputs: Sequence[Any], wanted: Sequence[str]) -> Gradients:
        if all(d_output is None for d_output in d_outputs):
            return {}
        saved, count = ctx.saved_tensors, cls._tensor_count
        return cls._of((*saved[:count], *ctx.numbers)).gradients(saved[count:], d_outputs, wanted)

    @classmethod
    def _backward(cls, ctx: Any, d_outputs: Sequence[Any]) -> Any:
        # The dispatcher leaves out no argument, as the schema has no defaults.
        needs = zip(cls._names, ctx.needs_input_grad, strict=True)
        wanted = [name for name, is_needed in needs if is_needed]
        found = cls._differentiate(ctx, d_outputs, wanted)
        return tuple(found.get(name) if name in wanted else None for name in cls._names)


def as_tuple(output: Any) -> tuple[Tensor, ...]:
    return tuple(output) if type(output) in (tuple, list) else (output,)


def is_observed() -> bool:
    """Whether a mode, a transform, a tracer or the profiler wants to see each operator."""
    return (
        _C._len_torch_dispatch_stack() > 0
        or _C._is_torch_function_mode_enabled()
        or _C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or profiler._is_profiler_enabled
        or _C._is_tracing()
    )


class Eager(torch.autograd.Function):
    """The derivative of a call that nothing observes. Only tensors that want one are inputs."""

    @staticmethod
    def forward(ctx: Any, described: tuple[Operator, bool], *_: Tensor) -> Any:
        call, wants_all = described
        outputs, values = call._run(), call._values(call)
        tensors = zip(call._names, values[: call._tensor_count])  # noqa: B905
        wanted = [name for name, x in tensors if x is not None and x.requires_grad]
        if unneeded := call.unneeded(wanted):
            values = [None if name in unneeded else getattr(call, name) for name in call._names]
        ctx.kind, ctx.wanted = type(call), wanted
        call._save(ctx, values, outputs)
        return tuple(outputs if wants_all else outputs[:1])

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor | None) -> Any:
        found = ctx.kind._differentiate(ctx, d_outputs, ctx.wanted)
        return None, *map(found.get, ctx.wanted)


# `Function.apply` only prepares for function transforms, and no such call comes here.
apply_eagerly = super(torch.autograd.Function, Eager).apply  # type: ignore[misc, unused-ignore]
has_storage = _C._has_storage


def map_over(kind: type[Operator], count: int, dims: Sequence[Any], values: Sequence[Any]) -> Any:
    """The outputs of `count` calls, stacked. `dims` says which dimension of a value they span."""
    pairs = zip(kind._names, values, dims, strict=True)
    mapped = {name: x.movedim(dim, 0) for name, x, dim in pairs if isinstance(dim, int)}
    if unmapped := [name for name in kind.mutates if name not in mapped]:
        raise ValueError(f"{unmapped[0]} is written in place, so vmap must map it too")
    call = kind._of(values)
    one = dataclasses.replace(call, **{n: x.new_empty(x.shape[1:]) for n, x in mapped.items()})  # type: ignore[type-var]
    batched = [name for name in one.batched() if getattr(one, name) is not None]
    if count == 0:
        return [x.new_empty((0, *x.shape)) for x in one.outputs()]
    if all(name in batched for name in mapped):
        batch = getattr(one, batched[0]).shape[0]
        for name in batched:
            x = mapped.get(name, getattr(call, name)[None])
            setattr(call, name, x.expand(count, batch, *x.shape[2:]).flatten(0, 1))
        return [x.unflatten(0, (count, batch)) for x in call()]
    samples = []
    for i in range(count):
        for name, x in mapped.items():
            setattr(call, name, x[i])
        samples.append(call())
    return [torch.stack(parts) for parts in zip(*samples, strict=True)]


OPERATORS: dict[str, type[Operator]] = {}
Kind = TypeVar("Kind", bound=type[Operator])


def register(name: str) -> Callable[[Kind], Kind]:
    """Joins an `Operator` to the binding of this name, and defines torch.ops.ck_tile.<name>."""

    def define(kind: Kind) -> Kind:
        types = {field.name: field.type for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
        tensors = [field for field in types if types[field] in (Tensor, Tensor | None)]
        kind._name, OPERATORS[name] = name, kind
        kind._names = (*tensors, *(field for field in types if field not in tensors))
        kind._tensor_count = len(tensors)
        kind._values = attrgetter(*kind._names)
        # Of a single name, `attrgetter` would make no tuple.
        kind._tensors = attrgetter(*(tensors * 2 if len(tensors) == 1 else tensors))
        kind._binding = staticmethod(getattr(native, name))

        returns = kind.outputs.__annotations__["return"]
        is_list, is_single = typing.get_origin(returns) is list, returns == tuple[Tensor]

        def as_schema_says(outputs: Sequence[Tensor]) -> Any:
            return outputs[0] if is_single else list(outputs) if is_list else tuple(outputs)

        def run(*values: Any) -> Any:
            return as_schema_says(kind._of(values)._run())

        def fake(*values: Any) -> Any:
            return as_schema_says(kind._of(values).outputs())

        def vmap(info: Any, dims: Sequence[Any], *values: Any) -> Any:
            outputs = map_over(kind, info.batch_size, dims, values)
            return as_schema_says(outputs), 0

        def backward(ctx: Any, *d_outputs: Any) -> Any:
            return kind._backward(ctx, d_outputs[0] if is_list else d_outputs)

        class Transformable(torch.autograd.Function):
            @staticmethod
            def forward(*values: Any) -> Any:
                return as_tuple(kind._op(*values))

            @staticmethod
            def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
                kind._save(ctx, inputs, output)

            @staticmethod
            def backward(ctx: Any, *d_outputs: Any) -> Any:
                return kind._backward(ctx, d_outputs)

            @staticmethod
            def vmap(info: Any, dims: Sequence[Any], *values: Any) -> Any:
                return tuple(map_over(kind, info.batch_size, dims, values)), 0

        results = "Tensor[]" if is_list else ", ".join(["Tensor"] * len(typing.get_args(returns)))
        arguments = [
            f"Tensor({field}!) {field}"
            if field in kind.mutates
            else f"{SCHEMA[types[field]]} {field}"
            for field in kind._names
        ]
        qualified, schema = f"ck_tile::{name}", f"({', '.join(arguments)}) -> ({results})"
        torch.library.define(qualified, schema, tags=[torch.Tag.pt2_compliant_tag])
        torch.library.impl(qualified, "default", run)
        torch.library.register_fake(qualified, fake)
        torch.library.register_vmap(qualified, vmap)
        if not kind.mutates:
            torch.library.register_autograd(qualified, backward, setup_context=kind._save)
        kind._op = getattr(torch.ops.ck_tile, name).default
        kind._transformable = Transformable
        return kind

    return define


def autocast(*tensors: Any) -> Sequence[Any]:
    """The tensors as autocast would hand them to a matrix product. Later ones may be None."""
    if not _C._is_any_autocast_enabled():
        return tensors
    device = tensors[0].device.type
    if device not in ("cuda", "cpu") or not torch.is_autocast_enabled(device):
        return tensors
    dtype = torch.get_autocast_dtype(device)
    return [x.to(dtype) if x is not None and x.dtype in AUTOCAST else x for x in tensors]


def as_int32(indices: Tensor) -> Tensor:
    """An int64 that does not fit must stay a bad index, and not wrap round to a good one."""
    return indices.clamp(-1, 2**31 - 1).int() if indices.dtype == torch.int64 else indices
