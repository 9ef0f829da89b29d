"""The accuracy rules for benchmark.py, against fp64 on the GPU, over every element."""

import itertools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

LOW = 0xFFFFFFFF


def gemm_check(
    a: Tensor, b: Tensor, dtype: torch.dtype, fp8_peer: Tensor | None
) -> Callable[[Tensor], bool]:
    a, b = a.double(), b.double()
    exact = a @ b.T
    bound = torch.finfo(dtype).eps / 2 * exact.abs() + 2e-6 * (a.abs() @ b.abs().T)
    if fp8_peer is not None and not torch.version.hip:  # Hopper's fp8 accumulator is short
        bound = 2 * (fp8_peer - exact).abs().max()
    return lambda result: bool(((result - exact).abs() <= bound).all())


def philox(rounds: int, x: Sequence[Tensor], key: Sequence[Tensor]) -> Sequence[Tensor]:
    for _ in range(rounds):
        even, odd = 0xD2511F53 * x[0], 0xCD9E8D57 * x[2]  # they may wrap; their bits are right
        x = [w & LOW for w in (odd >> 32 ^ x[1] ^ key[0], odd, even >> 32 ^ x[3] ^ key[1], even)]
        key = [key[0] + 0x9E3779B9, key[1] + 0xBB67AE85]
    return x


def dropout_factors(p: float, state: Tensor, batch: int, head: int, length: int) -> Tensor:
    """The mask that docs/attention.md defines, times its rescale."""
    seed, offset = state
    counter = [offset & LOW, offset >> 32, state.new_tensor(batch), state.new_tensor(head)]
    w = philox(10, counter, [seed & LOW, seed >> 32])
    x = torch.arange(length, device=state.device)
    group, place = 4 * (x // 16) + x % 8 // 2, x % 2 + 2 * (x // 8 % 2)
    groups = torch.arange(4 * (length // 16 + 1), device=state.device)
    words = torch.stack(list(philox(7, [groups, groups[:, None], w[2], w[3]], w[:2])))
    rate = torch.tensor(p, dtype=torch.float32).item()
    threshold = int(rate * 2**32)
    least = (threshold >> 24) + (words[:3].sum(0) & LOW < (threshold << 8 & LOW))
    kept = (words[place, group][:, group] >> 8 * place & 255) >= least[group][:, group]
    return kept.double() / (1 - rate)


def unfused(
    tensors: Sequence[Tensor],
    dtype: torch.dtype,
    causal: bool,
    dropout: float = 0.0,
    state: Tensor | None = None,
) -> list[Tensor]:
    """O, or given dO the gradients, computed in `dtype` for one key head at a time."""
    q, k, v = tensors[:3]
    backward, group = len(tensors) == 4, q.shape[2] // k.shape[2]
    shapes = [x.shape for x in ((q, k, v) if backward else (q,))]
    results = [q.new_empty(shape, dtype=dtype) for shape in shapes]
    hidden = q.new_ones(q.shape[1], k.shape[1], dtype=torch.bool).triu(1) if causal else None
    for b, head in itertools.product(range(q.shape[0]), range(k.shape[2])):
        queries, keys = slice(head * group, (head + 1) * group), slice(head, head + 1)
        heads = [queries, keys, keys, queries]
        parts = [
            x.detach()[b, :, h].transpose(0, 1).to(dtype).requires_grad_(backward)
            for x, h in zip(tensors, heads, strict=False)
        ]
        scores = parts[0] @ parts[1].mT * q.shape[3] ** -0.5
        p = (scores if hidden is None else scores.masked_fill(hidden, -torch.inf)).softmax(-1)
        if state is not None:
            members = range(queries.start, queries.stop)
            masks = [dropout_factors(dropout, state, b, h, q.shape[1]) for h in members]
            p = (p * torch.stack(masks)).to(dtype)
        out = p @ parts[2]
        found = torch.autograd.grad(out, parts[:3], parts[3]) if backward else [out]
        for result, part, h in zip(results, found, heads, strict=False):
            result[b, :, h] = part.transpose(0, 1)
    return results


def attention_checks(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    d_out: Tensor | None,
    causal: bool,
    dropout: float,
    state: Tensor | None,
) -> Callable[[Sequence[Tensor]], bool]:
    tensors = [q, k, v] if d_out is None else [q, k, v, d_out]
    exact = unfused(tensors, torch.float64, causal, dropout, state)
    if q.dtype == torch.float32:
        bounds = [2e-5 * x.abs().max() for x in exact]
    else:
        bounds = [
            (2 if d_out is None else 3) * (plain - x).abs().max()
            + torch.finfo(q.dtype).eps * x.abs().max().log2().floor().exp2()
            for plain, x in zip(
                unfused(tensors, q.dtype, causal, dropout, state), exact, strict=True
            )
        ]
    return lambda results: all(
        (result - x).abs().max() <= bound
        for result, x, bound in zip(results, exact, bounds, strict=True)
    )


def fp8_attention_check(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Callable[[Tensor], bool]:
    """Over so many keys the worst case would pass anything, so each head is held to e4m3's 1/16."""
    (exact,) = unfused([q, k, v], torch.float64, causal)
    bound = exact.square().sum((1, 3)).sqrt() / 16
    return lambda out: bool(((out - exact).square().sum((1, 3)).sqrt() <= bound).all())
