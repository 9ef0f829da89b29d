"""Run with pytest on a machine that has a GPU and PyTorch."""

import pytest
import torch
from ck_tile_attention import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache
from torch.utils.checkpoint import checkpoint

DEVICE = "cuda"


def randn(*shape):
    return torch.randn(*shape, device=DEVICE).bfloat16()


def ints(values):
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def inputs(batch=2, s=70, s_k=90, d=64):
    torch.manual_seed(0)
    shapes = [(batch, s, 4, d), (batch, s_k, 2, d), (batch, s_k, 2, d)]
    return [randn(*shape).requires_grad_() for shape in shapes]


def unfused(q, k, v, causal=False, window_size=(-1, -1), softcap=0, alibi_slopes=None):
    k, v = (x.repeat_interleave(q.shape[2] // x.shape[2], 2) for x in (k, v))
    scores = torch.einsum("bihd,bjhd->bhij", q, k) * q.shape[-1] ** -0.5
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    i, j = (torch.arange(x.shape[1], device=DEVICE) for x in (q, k))
    ahead = j - i[:, None] - (len(j) - len(i))
    if alibi_slopes is not None:
        scores = scores - (alibi_slopes[..., None, None] * ahead.abs()).to(q.dtype)
    left, right = window_size[0], 0 if causal else window_size[1]
    hidden = ((left >= 0) & (-ahead > left)) | ((right >= 0) & (ahead > right))
    scores = scores.masked_fill(hidden, -torch.inf)
    return torch.einsum("bhij,bjhd->bihd", scores.softmax(-1), v), scores.float().logsumexp(-1)


def with_gradients(out, tensors):
    torch.manual_seed(1)
    return [out, *torch.autograd.grad(out, tensors, randn(*out.shape).to(out.dtype))]


def assert_accurate(ours, plain, tensors, gradients=True):
    """Within 2 times (gradients: 3) the error of `plain` in the same type, plus one last place."""
    results = []
    for function, dtype in [
        (ours, torch.bfloat16),
        (plain, torch.bfloat16),
        (plain, torch.float64),
    ]:
        copies = [x.detach().to(dtype).requires_grad_(gradients) for x in tensors]
        out = function(*copies)
        results.append(with_gradients(out, copies) if gradients else [out])
    for times, got, same_type, exact in zip([2, 3, 3, 3], *results, strict=False):
        bound = times * (same_type - exact).abs().max() + 2**-7 * exact.abs().max()
        assert (got - exact).abs().max() <= bound


@pytest.mark.parametrize("d", [64, 128])
@pytest.mark.parametrize(
    "options", [{}, {"causal": True}, {"window_size": (20, 3), "softcap": 2.0}, {"alibi_slopes": 1}]
)
def test_values_and_gradients(d, options):
    if "alibi_slopes" in options:
        options = {"alibi_slopes": torch.linspace(0.01, 0.3, 8, device=DEVICE).view(2, 4)}
    assert_accurate(
        lambda *x: flash_attn_func(*x, **options), lambda *x: unfused(*x, **options)[0], inputs(d=d)
    )


def test_lse_has_a_gradient():
    def mixed(out, lse, *_):
        return out * lse.transpose(1, 2)[..., None].to(out.dtype)

    assert_accurate(
        lambda *x: mixed(*flash_attn_func(*x, return_attn_probs=True)),
        lambda *x: mixed(*unfused(*x)),
        inputs(),
    )


def test_variable_lengths():
    def plain(q, k, v):
        parts = zip(q.split([30, 40]), k.split([55, 45]), v.split([55, 45]), strict=True)
        return torch.cat([unfused(*(x[None] for x in part), True)[0][0] for part in parts])

    lengths = ints([0, 30, 70]), ints([0, 55, 100]), 40, 55
    assert_accurate(
        lambda *x: flash_attn_varlen_func(*x, *lengths, causal=True),
        plain,
        [x[0] for x in inputs(1, 70, 100)],
    )


def test_a_negative_scale_negates_the_scores():
    assert_accurate(
        lambda *x: flash_attn_func(*x, softmax_scale=-0.125, causal=True),
        lambda q, k, v: unfused(-q, k, v, True)[0],
        inputs(),
    )


@pytest.fixture
def nan_in_new_tensors():
    """In deterministic mode, PyTorch fills the memory of `empty` tensors with NaN."""
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def assert_filled_outside(padded, tight, rows, value):
    outside = torch.ones(len(padded), dtype=torch.bool, device=DEVICE)
    outside[rows] = False
    torch.testing.assert_close(padded[rows], tight)
    assert (padded[outside] == value).all()


@pytest.mark.usefixtures("nan_in_new_tensors")
@pytest.mark.parametrize("first", [0, 5])
def test_rows_outside_every_sequence_are_zeros(first):
    def run(q, k, v, d_out, shift):
        leaves = [x.detach().requires_grad_() for x in (q, k, v)]
        lengths = ints([0, 30, 80]) + shift, ints([0, 55, 100]) + shift, 50, 55
        out, lse, _ = flash_attn_varlen_func(*leaves, *lengths, return_attn_probs=True)
        return [lse.T, out, *torch.autograd.grad(out, leaves, d_out)]

    q, k, v = (x[0].detach() for x in inputs(1, 96, 120))
    d_out, queries, keys = randn(*q.shape), slice(first, first + 80), slice(first, first + 100)
    padded = run(q, k, v, d_out, first)
    tight = run(q[queries], k[keys], v[keys], d_out[queries], 0)
    rows, values = [queries] * 3 + [keys] * 2, [-torch.inf, 0, 0, 0, 0]
    for output in zip(padded, tight, rows, values, strict=True):
        assert_filled_outside(*output)


@torch.no_grad()
@pytest.mark.usefixtures("nan_in_new_tensors")
def test_rows_outside_every_sequence_are_zeros_over_pages():
    q, k, v = inputs(1, 32, 64)
    rest = [*(x.view(4, 16, 2, 64) for x in (k, v)), ints([0, 20]), ints([0, 60]), 20, 60]
    options = {"block_table": ints([[3, 2, 1, 0]]), "return_attn_probs": True}
    padded, tight = (flash_attn_varlen_func(x, *rest, **options) for x in (q[0], q[0, :20]))
    assert_filled_outside(padded[0], tight[0], slice(20), 0)
    assert_filled_outside(padded[1].T, tight[1].T, slice(20), -torch.inf)


def rotated(x, cos, sin, first):
    cos, sin = (t[first : first + x.shape[0], None].float() for t in (cos, sin))
    a, b, rest = x.float().split([16, 16, 32], -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos, rest], -1).to(x.dtype)


@torch.no_grad()
@pytest.mark.parametrize("paged", [False, True])
def test_cache(paged):
    torch.manual_seed(0)
    q, k, v, used = randn(2, 3, 4, 64), randn(2, 3, 2, 64), randn(2, 3, 2, 64), [15, 70]
    angles = torch.rand(96, 16, device=DEVICE) * 6
    cos, sin = angles.cos().bfloat16(), angles.sin().bfloat16()
    where = ints([[7, 0, 3, 9, 5, 1], [2, 11, 4, 8, 6, 10]] if paged else [2, 0])
    caches = [randn(*((12, 16) if paged else (3, 96)), 2, 64) for _ in "kv"]
    options = {"block_table" if paged else "cache_batch_idx": where, "rotary_interleaved": False}
    out = flash_attn_with_kvcache(q, *caches, k, v, cos, sin, ints(used), causal=True, **options)
    for b, old in enumerate(used):
        keys, values = (x[where[b].long()].reshape(96, 2, 64)[: old + 3] for x in caches)
        torch.testing.assert_close(keys[old:], rotated(k[b], cos, sin, old))
        assert torch.equal(values[old:], v[b])
        seen = [x[None] for x in (rotated(q[b], cos, sin, old), keys, values)]
        assert_accurate(lambda *_, b=b: out[b], lambda *x: unfused(*x, True)[0][0], seen, False)


@torch.no_grad()
def test_variable_lengths_over_pages():
    q, k, v = inputs(1, 20, 64)
    pools = [x.view(4, 16, 2, 64).flip(0) for x in (k, v)]
    lengths, table = (ints([0, 20]), ints([0, 60]), 20, 60), ints([[3, 2, 1, 0]])
    out = flash_attn_varlen_func(q[0], *pools, *lengths, block_table=table)
    assert_accurate(lambda *_: out, lambda *x: unfused(*x)[0], [q, k[:, :60], v[:, :60]], False)


def dropped(q, k, v):
    return flash_attn_func(q, k, v, 0.3, deterministic=True)


def test_dropout_follows_the_generator_and_checkpoints():
    tensors, results = inputs(), []
    for run in (dropped, dropped, lambda *x: checkpoint(dropped, *x, use_reentrant=False)):
        torch.manual_seed(5)
        results.append(with_gradients(run(*tensors), tensors))
    for first, *others in zip(*results, strict=True):
        assert all(torch.equal(first, other) for other in others)
    assert not torch.equal(dropped(*tensors), dropped(*tensors))


def test_compiles_whole():
    def attend(q, k, v):
        return flash_attn_func(q, k, v, causal=True, deterministic=True)

    tensors = inputs()
    compiled = torch.compile(attend, fullgraph=True)
    results = [with_gradients(run(*tensors), tensors) for run in (attend, compiled)]
    assert all(map(torch.equal, *results))
    compiled = torch.compile(dropped, fullgraph=True)
    assert not torch.equal(compiled(*tensors), compiled(*tensors))


@torch.no_grad()
def test_compiled_decode_updates_the_cache():
    q, k, v = inputs(2, 1, 1)
    results = []
    for run in (flash_attn_with_kvcache, torch.compile(flash_attn_with_kvcache, fullgraph=True)):
        caches = [x.detach() for x in inputs()[1:]]
        results.append([run(q, *caches, k, v, cache_seqlens=ints([3, 80])), *caches])
    assert all(map(torch.equal, *results))


def test_graph_replays_draw_new_masks():
    tensors, graph = inputs(), torch.cuda.CUDAGraph()

    def step():
        leaves = [x.detach().requires_grad_() for x in tensors]
        out = dropped(*leaves)
        return [out, *torch.autograd.grad(out, leaves, out)]

    step()
    with torch.cuda.graph(graph):
        captured = step()
    for seed in (1, 2):
        torch.manual_seed(seed)
        graph.replay()
        torch.manual_seed(seed)
        assert all(map(torch.equal, captured, step()))


def test_refusals_name_the_argument():
    q, k, v = inputs()
    calls = {
        "^k is torch.float16": lambda: flash_attn_func(q, k.half(), v),
        "^v has shape": lambda: flash_attn_func(q, k, v[:, 1:]),
        "^q has shape": lambda: flash_attn_func(q[0], k, v),
        "heads_k is 2": lambda: flash_attn_func(q[:, :, :3], k, v),
        "^dropout_p": lambda: flash_attn_func(q, k, v, 1.0),
        "^softmax_scale": lambda: flash_attn_func(q, k, v, softmax_scale=0.0),
        "^cache_leftpad": lambda: flash_attn_with_kvcache(q, k, v, cache_leftpad=ints([0, 0])),
        "^cu_seqlens_q is torch.int64": lambda: flash_attn_varlen_func(
            q[0], k[0], v[0], ints([0, 70]).long(), ints([0, 90]), 70, 90
        ),
    }
    for message, call in calls.items():
        with pytest.raises((ValueError, NotImplementedError), match=message):
            call()


def test_a_refused_call_leaves_the_cache_alone():
    q, k, v = (x.detach() for x in inputs())
    new, before = torch.ones_like(k[:, :1]), k.clone()
    for bad in ({"alibi_slopes": torch.ones(1, device=q.device)}, {"num_splits": 1000}):
        with pytest.raises(ValueError, match="alibi_slopes|splits"):
            flash_attn_with_kvcache(q, k, v, new, new, cache_seqlens=5, **bad)
        assert torch.equal(k, before)


def test_missing_gradients_raise():
    q, k, v = inputs()
    (d_q,) = torch.autograd.grad(flash_attn_func(q, k, v).sum(), q, create_graph=True)
    for result in (d_q, flash_attn_with_kvcache(q, k, v)):
        with pytest.raises(NotImplementedError, match="no gradient"):
            result.sum().backward()
