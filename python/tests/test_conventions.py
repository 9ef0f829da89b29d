"""PyTorch's conventions, for every function. A new function adds a line to `cases`."""

from functools import partial

import ck_tile
import ck_tile_attention as flash
import pytest
import torch
from support import DEVICE, Recorder, assert_equal, randn, with_gradients
from torch.autograd import forward_ad

slow = partial(pytest.param, marks=pytest.mark.regression)
close = partial(torch.testing.assert_close, rtol=1e-4, atol=1e-5)


def cases(n):
    """Each function, and the shapes of its float arguments for a length `n`."""

    def starts(x):
        return torch.arange(3, dtype=torch.int32, device=x.device) * (x.shape[0] // 2)

    def full(q, value):
        return torch.full(q.shape[:1], value, dtype=torch.int32, device=q.device)

    def append(q, k_cache, v_cache, k, v):
        caches = k_cache.clone(), v_cache.clone()
        angles = torch.arange(k_cache.shape[1] * 4.0, device=q.device).view(-1, 4)
        rest = angles.cos(), angles.sin(), full(q, 3), None, full(q, 1)
        out = flash.flash_attn_with_kvcache(q, *caches, k, v, *rest)
        return torch.cat([x.flatten() for x in (out, *caches)])

    def paged(q, k, v):
        table = torch.arange(2, dtype=torch.int32, device=q.device).flip(0)[:, None]
        return flash.flash_attn_varlen_func(
            q, k, v, starts(q), starts(q), 16, 16, block_table=table
        )

    def backward(d_out, q, k, v):
        out, lse, _ = flash.flash_attn_func(q, k, v, return_attn_probs=True)
        return torch.cat(flash.flash_attn_backward(d_out, q, k, v, out, lse))

    q, k, new, rows = (2, n, 2, 16), (2, n + 2, 1, 16), (2, 1, 1, 16), (2 * n, 2, 16)
    return {
        "flash": (lambda *x: flash.flash_attn_func(*x, causal=True), [q, k, k]),
        "sinks": (lambda *x: flash.flash_attn_func(*x[:3], sinks=x[3]), [q, k, k, (2,)]),
        "qkvpacked": (flash.flash_attn_qkvpacked_func, [(2, n, 3, 2, 16)]),
        "kvpacked": (flash.flash_attn_kvpacked_func, [q, (2, n, 2, 1, 16)]),
        "varlen": (
            lambda q, k, v: flash.flash_attn_varlen_func(q, k, v, starts(q), starts(k), 16, 16),
            [rows] * 3,
        ),
        "varlen_qkvpacked": (
            lambda x: flash.flash_attn_varlen_qkvpacked_func(x, starts(x), x.shape[0] // 2),
            [(2 * n, 3, 2, 16)],
        ),
        "varlen_kvpacked": (
            lambda q, x: flash.flash_attn_varlen_kvpacked_func(q, x, starts(q), starts(x), 16, 16),
            [rows, (2 * n, 2, 1, 16)],
        ),
        "sdpa": (
            ck_tile.scaled_dot_product_attention,
            [(2, 3, n, 16), (2, 3, n + 2, 16), (2, 3, n + 2, 16), (n, n + 2)],
        ),
        "linear": (ck_tile.linear, [(4, n, 16), (8, 16), (8,)]),
        "rms_norm": (ck_tile.rms_norm, [(2, n, 16), (16,)]),
        "layer_norm": (
            lambda x, r, *weights: torch.cat(ck_tile.layer_norm(x, *weights, residual=r)),
            [(2, n, 16), (2, n, 16), (16,), (16,)],
        ),
        "quantize": (lambda x: ck_tile.quantize(x, scaling="block_1x128")[1], [(2, n, 16)]),
        "kvcache": (
            lambda q, k, v: flash.flash_attn_with_kvcache(q, k, v, cache_seqlens=4),
            [q, k, k],
        ),
        "append": (append, [q, k, k, new, new]),
        "paged": (paged, [rows, (2, 16, 1, 16), (2, 16, 1, 16)]),
        "backward": (backward, [q] * 4),
    }


NAMES = list(cases(1))
NO_GRADIENT = ["quantize", "kvcache", "append", "paged", "backward"]
NORMS = ["rms_norm", "layer_norm", "quantize"]  # Autocast does not narrow these.
DIFFERENTIABLE = [name for name in NAMES if name not in NO_GRADIENT]


def every(quick, names=NAMES):
    return pytest.mark.parametrize("name", [n if n in quick else slow(n) for n in names])


def case(name, n=5, leading=()):
    function, shapes = cases(n)[name]
    tensors = [randn(*leading, *shape, dtype=torch.float32) for shape in shapes]
    return function, [x.requires_grad_(name in DIFFERENTIABLE) for x in tensors]


def results(function, tensors):
    out = function(*tensors)
    return with_gradients(out, tensors) if tensors[0].requires_grad else [out]


def gradient_of(function, count):
    return torch.func.grad(lambda *x: function(*x).square().sum(), tuple(range(count)))


def plain_gradient(function, tensors):
    return torch.autograd.grad(function(*tensors).square().sum(), tensors)


@every(["flash", "sinks", "varlen", "sdpa", "linear"], DIFFERENTIABLE)
def test_func_grad(name):
    function, tensors = case(name)
    close(gradient_of(function, len(tensors))(*tensors), plain_gradient(function, tensors))


@every(["flash", "linear"], DIFFERENTIABLE)
def test_func_vjp_outlives_its_transform(name):
    function, tensors = case(name)
    out, pull_back = torch.func.vjp(function, *tensors)
    with torch.no_grad():
        pulled = pull_back(2 * out)
    close(pulled, plain_gradient(function, tensors))


@every(["flash", "varlen", "sdpa", "linear", "append"])
@pytest.mark.parametrize("maps_all", [True, False])
def test_vmap(name, maps_all):
    function, tensors = case(name, leading=(2,))
    dims = tuple(1 if maps_all or i == 0 else None for i in range(len(tensors)))
    if name == "append" and not maps_all:
        with pytest.raises(ValueError, match="k_cache is written in place"):
            torch.vmap(function, (0, *dims[1:]))(tensors[0], *(x[0] for x in tensors[1:]))
        return

    def mapped(*xs):
        moved = [x.movedim(0, 1) if dim else x[0] for x, dim in zip(xs, dims, strict=True)]
        return torch.vmap(function, dims)(*moved)

    def looped(*xs):
        samples = [[x[i if dim else 0] for x, dim in zip(xs, dims, strict=True)] for i in range(2)]
        return torch.stack([function(*sample) for sample in samples])

    close(results(mapped, tensors), results(looped, tensors))


def test_vmap_over_the_batch_is_one_call():
    function, tensors = case("sdpa", leading=(3,))
    with Recorder() as recorder:
        torch.vmap(function)(*tensors)
    assert len(recorder.calls) == 1


@every(["sinks", "sdpa", "linear"], DIFFERENTIABLE)
def test_gradients_for_each_sample(name):
    function, tensors = case(name, leading=(2,))
    each = [plain_gradient(function, [x[i] for x in tensors]) for i in range(2)]
    mapped = torch.vmap(gradient_of(function, len(tensors)))(*tensors)
    close(mapped, [torch.stack(parts) for parts in zip(*each, strict=True)])


@pytest.mark.parametrize("randomness", ["same", "different"])
def test_dropout_follows_vmaps_randomness(randomness):
    _, (q, k, v) = case("flash")
    dropped = torch.vmap(lambda q: flash.flash_attn_func(q, k, v, 0.5), randomness=randomness)
    assert torch.equal(*dropped(torch.stack([q, q]))) == (randomness == "same")


@every(["flash", "linear"], DIFFERENTIABLE)
def test_a_tangent_is_refused_and_not_dropped(name):
    function, (x, *rest) = case(name)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        function(forward_ad.make_dual(x.detach(), x.detach()), *(y.detach() for y in rest))


@every(["flash", "sdpa", "linear", "kvcache"], [name for name in NAMES if name not in NORMS])
def test_autocast(name):
    function, tensors = case(name, 4)
    narrow = [x.detach().bfloat16().requires_grad_(x.requires_grad) for x in tensors]
    # The first argument stays fp32, as a query does after a norm.
    mixed = [narrow[0].detach().float().requires_grad_(tensors[0].requires_grad), *narrow[1:]]
    got = results(torch.autocast(DEVICE.type, torch.bfloat16)(function), mixed)
    expected = results(function, narrow)
    if name != "append":  # Its results are joined, whatever their types.
        assert got[0].dtype == torch.bfloat16
    torch.testing.assert_close([x.bfloat16() for x in got], expected)


def assert_compiles(name, backend):
    torch.compiler.reset()
    function = case(name)[0]
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=backend)
    for n in (5, 9):
        tensors = case(name, n)[1]
        with torch._dynamo.config.patch(error_on_recompile=n != 5):
            close(results(compiled, tensors), results(function, tensors))


@every(["sinks", "append"])
def test_one_graph_serves_every_length(name):
    assert_compiles(name, "aot_eager")


@every([], ["sinks", "varlen", "sdpa", "linear", "append"])
def test_inductor(name):
    assert_compiles(name, "inductor")


@pytest.mark.regression
def test_compiled_dropout_draws_new_masks():
    tensors = case("flash")[1]
    dropped = partial(flash.flash_attn_func, dropout_p=0.5, return_attn_probs=True)
    compiled = torch.compile(dropped, fullgraph=True, backend="aot_eager")
    assert not torch.equal(compiled(*tensors)[0], compiled(*tensors)[0])


@every([], ["flash", "linear"])
def test_compiled_transforms(name):
    function, tensors = case(name, leading=(2,))
    transformed = torch.vmap(gradient_of(function, len(tensors)))
    tensors = [x.detach() for x in tensors]
    close(
        torch.compile(transformed, fullgraph=True, backend="aot_eager")(*tensors),
        transformed(*tensors),
    )


@every(["sdpa"])
@pytest.mark.parametrize("strict", [False, slow(True)])
def test_export(name, strict):
    function, tensors = case(name)

    class Model(torch.nn.Module):
        def forward(self, tensors):
            return function(*tensors)

    longer = case(name, 9)[1]
    varying = [
        {i: torch.export.Dim.AUTO for i in range(x.dim()) if x.shape[i] != y.shape[i]}
        for x, y in zip(tensors, longer, strict=True)
    ]
    program = torch.export.export(Model(), (tensors,), dynamic_shapes=(varying,), strict=strict)
    assert "torch.ops.ck_tile." in program.graph_module.print_readable(False)
    close(program.module()(longer), function(*longer))


@every(["linear", "kvcache"], [*NAMES, "dropout"])
def test_opcheck(name):
    function, tensors = case("flash" if name == "dropout" else name)
    if name == "dropout":
        function = partial(flash.flash_attn_func, dropout_p=0.5, return_attn_probs=True)
    with Recorder() as recorder:
        results(lambda *x: function(*x)[0], tensors)
    assert recorder.calls
    for op, arguments in dict(reversed(recorder.calls)).items():
        has_gradient = name not in NO_GRADIENT and op._opname in ("attention", "linear")
        for key, x in arguments.items():
            if isinstance(x, torch.Tensor):
                arguments[key] = x.detach().requires_grad_(has_gradient and x.is_floating_point())
        torch.library.opcheck(op, tuple(arguments.values()))


@every(NAMES)
def test_no_function_reads_a_tensor_on_the_host(name):
    function, tensors = case(name)
    out = function(*(x.to("meta") for x in tensors))
    assert out.is_meta and out.shape == function(*tensors).shape


needs_gpu = pytest.mark.skipif(DEVICE.type != "cuda", reason="PyTorch captures only on a GPU")


def captured(step):
    """A graph of `step`, and the results that it writes."""
    graph = torch.cuda.CUDAGraph()
    step()
    with torch.cuda.graph(graph):
        return graph, step()


@needs_gpu
@every(NAMES)
def test_a_graph_follows_its_inputs(name):
    function, tensors = case(name)

    def step():
        leaves = [x.detach().requires_grad_(x.requires_grad) for x in tensors]
        out = function(*leaves)
        return [out, *(torch.autograd.grad(out, leaves, out) if out.requires_grad else ())]

    graph, outputs = captured(step)
    for x in tensors:
        x.detach().normal_()
    graph.replay()
    close(outputs, step())


@needs_gpu
def test_graph_replays_draw_new_masks():
    tensors = [x.detach() for x in case("flash")[1]]
    step = partial(flash.flash_attn_func, *tensors, 0.3)
    graph, out = captured(step)
    for seed in (1, 2):
        torch.manual_seed(seed)
        graph.replay()
        torch.manual_seed(seed)
        assert_equal([out], [step()])
