"""Inputs, attention without fusion, and the accuracy rule."""

import ck_tile
import torch
from torch.utils._python_dispatch import TorchDispatchMode

DEVICE = ck_tile.default_device()


def randn(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device=DEVICE).to(dtype)


def ints(values):
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def inputs(batch=2, s=70, s_k=90, d=64, dtype=torch.bfloat16):
    torch.manual_seed(0)
    shapes = [(batch, s, 4, d), (batch, s_k, 2, d), (batch, s_k, 2, d)]
    return [randn(*shape, dtype=dtype).requires_grad_() for shape in shapes]


def scores_of(q, k, causal=False, window_size=(-1, -1), softcap=0, alibi_slopes=None):
    k = k.repeat_interleave(q.shape[2] // k.shape[2], 2)
    scores = torch.einsum("bihd,bjhd->bhij", q, k) * q.shape[-1] ** -0.5
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    i, j = (torch.arange(x.shape[1], device=DEVICE) for x in (q, k))
    ahead = j - i[:, None] - (len(j) - len(i))
    if alibi_slopes is not None:
        scores = scores - (alibi_slopes[..., None, None] * ahead.abs()).to(q.dtype)
    left, right = window_size[0], 0 if causal else window_size[1]
    hidden = ((left >= 0) & (-ahead > left)) | ((right >= 0) & (ahead > right))
    return scores.masked_fill(hidden, -torch.inf)


def unfused(q, k, v, *options, sinks=None, factors=1, **named):
    """O and LSE. `factors` multiply the probabilities, as dropout does."""
    scores = scores_of(q, k, *options, **named)
    if sinks is not None:
        scores = torch.cat([scores, sinks[:, None, None].expand(*scores.shape[:3], 1)], -1)
    p = (scores.softmax(-1)[..., : k.shape[1]] * factors).to(q.dtype)
    v = v.repeat_interleave(q.shape[2] // v.shape[2], 2)
    return torch.einsum("bhij,bjhd->bihd", p, v), scores.float().logsumexp(-1)


def with_gradients(out, tensors):
    torch.manual_seed(1)
    return [out, *torch.autograd.grad(out, tensors, randn(*out.shape).to(out.dtype))]


def assert_accurate(ours, plain, tensors, gradients=True):
    """Within 2 times (gradients: 3) the error of `plain` in the same type, plus one last place.

    For fp32 that place is 2e-5 of the largest value, as in docs/attention.md.
    """
    own, results = tensors[0].dtype, []
    for function, dtype in [(ours, own), (plain, own), (plain, torch.float64)]:
        copies = [x.detach().to(dtype).requires_grad_(gradients) for x in tensors]
        out = function(*copies)
        results.append(with_gradients(out, copies) if gradients else [out])
    for i, (got, same_type, exact) in enumerate(zip(*results, strict=True)):
        assert (got.shape, got.dtype) == (exact.shape, same_type.dtype)
        bound = (3 if i else 2) * (same_type - exact).abs().max()
        bound += max(torch.finfo(own).eps, 2e-5) * exact.abs().max()
        assert (got - exact).abs().max() <= bound, f"result {i}"


def assert_equal(results, expected):
    for got, wanted in zip(results, expected, strict=True):
        torch.testing.assert_close(got, wanted, rtol=0, atol=0)


class Recorder(TorchDispatchMode):
    """Keeps each call of one of our operators, as the operator and its arguments by name."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "ck_tile":
            names = [argument.name for argument in op._schema.arguments]
            self.calls.append((op, dict(zip(names, args, strict=True))))
        return op(*args, **(kwargs or {}))
