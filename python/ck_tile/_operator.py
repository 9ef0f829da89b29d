"""What makes a binding a PyTorch operator: autograd, function transforms, tracing and autocast.

An operator is a dataclass of its arguments, which its binding in native/ reads by name:

    @register("scale")                     # const Binding binding("scale", scale);
    @dataclass(kw_only=True)
    class Scale(Operator):
        x: Tensor
        factor: float

        def outputs(self) -> tuple[Tensor]:
            return (self.x.new_empty(self.x.shape),)

        def gradients(self, outputs, d_outputs, wanted):
            return {"x": Scale(x=d_outputs[0], factor=self.factor)()[0]}

    (y,) = Scale(x=x, factor=2.0)()

Where something traces or transforms the call, it is torch.ops.ck_tile.scale. Otherwise it goes
straight to the binding, as the dispatcher would take longer than all the rest.
"""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._runtime import native

Gradients = dict[str, Tensor | None]
PLAIN = (Tensor, torch.nn.Parameter)
AUTOCAST = (torch.float32, torch.float16, torch.bfloat16)


class Operator:
    """A subclass gives `outputs`, and whichever of the other public members apply."""

    #: The arguments that the binding writes to.
    mutates: ClassVar[tuple[str, ...]] = ()
    #: Whether `gradients` needs the outputs. If not, the caller may change them in place.
    saves_outputs: ClassVar[bool] = False
    no_gradient: ClassVar[str] = "this operator has no gradient, or no second derivative"

    # `register` sets these. In `_names`, the tensors come first.
    _names: ClassVar[tuple[str, ...]]
    _tensor_count: ClassVar[int]
    _values: ClassVar[Any]
    _binding: ClassVar[Any]
    _op: ClassVar[Any]
    _transformable: ClassVar[Any]

    def outputs(self) -> Sequence[Tensor]:
        """Allocates the outputs. Its annotation, a tuple or a list, goes into the schema."""
        raise NotImplementedError

    def gradients(
        self, outputs: Sequence[Tensor], d_outputs: Sequence[Any], wanted: Collection[str]
    ) -> Gradients:
        """The gradients of the `wanted` arguments. That of an unused output is None."""
        raise NotImplementedError(self.no_gradient)

    def unneeded(self, wanted: Collection[str]) -> Collection[str]:
        """The tensors that `gradients` will not look at, which need not be kept alive for it."""
        return ()

    def batched(self) -> Sequence[str]:
        """The arguments whose first dimension is the outputs' batch, or but for the first, 1.

        `vmap` over only these takes one call. Otherwise it takes one for each sample.
        """
        return ()

    def __call__(self) -> Any:
        if torch.compiler.is_compiling():
            return self._dispatch([getattr(self, name) for name in self._names])
        values = self._values(self)
        if is_observed():
            return self._dispatch(values)
        tensors = values[: self._tensor_count]
        wants_gradient = False
        for x in tensors:
            if x is not None:
                if type(x) not in PLAIN or x.is_meta or not torch._C._has_storage(x):
                    return self._dispatch(values)
                wants_gradient = wants_gradient or x.requires_grad
        if wants_gradient and torch.is_grad_enabled():
            return Eager.apply(self, *tensors)
        return self._run()

    def _dispatch(self, values: Sequence[Any]) -> Any:
        # The derivative that is registered with an operator serves neither of these.
        if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
            return self._transformable.apply(*values)
        return as_tuple(self._op(*values))

    def _run(self) -> Any:
        outputs = self.outputs()
        self._binding(self, outputs)
        for name in self.mutates:
            torch.autograd.graph.increment_version(getattr(self, name))
        return outputs

    @classmethod
    def _of(cls, values: Sequence[Any]) -> "Operator":
        call = cls.__new__(cls)
        call.__dict__.update(zip(cls._names, values, strict=True))
        return call

    @classmethod
    def _save(cls, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.set_materialize_grads(False)
        ctx.numbers = inputs[cls._tensor_count :]
        kept = as_tuple(output) if cls.saves_outputs else ()
        ctx.save_for_backward(*inputs[: cls._tensor_count], *kept)

    @classmethod
    def _backward(cls, ctx: Any, d_outputs: Sequence[Any], needs: Sequence[bool]) -> Any:
        saved, count = ctx.saved_tensors, cls._tensor_count
        wanted = [name for name, needed in zip(cls._names, needs, strict=False) if needed]
        found = {}
        if any(d_output is not None for d_output in d_outputs):
            call = cls._of([*saved[:count], *ctx.numbers])
            found = call.gradients(saved[count:], d_outputs, wanted)
        return tuple(found.get(name) if name in wanted else None for name in cls._names)


def as_tuple(output: Any) -> tuple[Tensor, ...]:
    return (output,) if isinstance(output, Tensor) else tuple(output)


def is_observed() -> bool:
    """Whether a mode, a transform, a tracer or the profiler wants to see each operator."""
    return (
        torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or torch.autograd.profiler._is_profiler_enabled
        or torch._C._is_tracing()
    )


class Eager(torch.autograd.Function):
    """The derivative of a call that nothing observes."""

    @staticmethod
    def forward(ctx: Any, call: Operator, *tensors: Tensor | None) -> Any:
        outputs = call._run()
        values = call._values(call)
        needs = zip(call._names, ctx.needs_input_grad[1:], strict=False)
        if unneeded := call.unneeded([name for name, needed in needs if needed]):
            values = [
                None if n in unneeded else x for n, x in zip(call._names, values, strict=True)
            ]
        ctx.kind = type(call)
        call._save(ctx, values, outputs)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor | None) -> Any:
        gradients = ctx.kind._backward(ctx, d_outputs, ctx.needs_input_grad[1:])
        return None, *gradients[: ctx.kind._tensor_count]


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
        call.__dict__.update({name: x[i] for name, x in mapped.items()})
        samples.append(call())
    return [torch.stack(parts) for parts in zip(*samples, strict=True)]


Kind = TypeVar("Kind", bound=type[Operator])


def register(name: str) -> Callable[[Kind], Kind]:
    """Joins an `Operator` to the binding of this name, and defines torch.ops.ck_tile.<name>."""

    def define(kind: Kind) -> Kind:
        types = {field.name: field.type for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
        tensors = [field for field in types if types[field] in (Tensor, Tensor | None)]
        kind._names = (*tensors, *(field for field in types if field not in tensors))
        kind._tensor_count = len(tensors)
        kind._values = attrgetter(*kind._names)
        kind._binding = staticmethod(getattr(native, name))

        returns = inspect.signature(kind.outputs).return_annotation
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
            return kind._backward(ctx, d_outputs[0] if is_list else d_outputs, ctx.needs_input_grad)

        class Transformable(torch.autograd.Function):
            @staticmethod
            def forward(*values: Any) -> Any:
                return as_tuple(kind._op(*values))

            @staticmethod
            def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
                kind._save(ctx, inputs, output)

            @staticmethod
            def backward(ctx: Any, *d_outputs: Any) -> Any:
                return kind._backward(ctx, d_outputs, ctx.needs_input_grad)

            @staticmethod
            def vmap(info: Any, dims: Sequence[Any], *values: Any) -> Any:
                return tuple(map_over(kind, info.batch_size, dims, values)), 0

        positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
        run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [
                inspect.Parameter(field, positional, annotation=types[field])
                for field in kind._names
            ],
            return_annotation=Tensor if is_single else returns,
        )
        qualified = f"ck_tile::{name}"
        schema = torch.library.infer_schema(run, mutates_args=kind.mutates)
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
    if not torch._C._is_any_autocast_enabled():
        return tensors
    device = tensors[0].device.type
    if device not in ("cuda", "cpu") or not torch.is_autocast_enabled(device):
        return tensors
    dtype = torch.get_autocast_dtype(device)
    return [x.to(dtype) if x is not None and x.dtype in AUTOCAST else x for x in tensors]
