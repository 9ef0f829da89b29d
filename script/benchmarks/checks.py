"""The manual's accuracy rules, against fp64 on the GPU, over every element."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

LOW = 0xFFFFFFFF
SCORES_AT_ONCE = 1 << 27


def within(exact: Tensor, bound: Tensor) -> Callable[[Tensor], bool]:
    return lambda result: bool(((result - exact).abs() <= bound).all())


def rounding(x: Tensor, dtype: torch.dtype) -> Tensor:
    """The most that rounding to `dtype` moves each value."""
    if not dtype.is_floating_point:
        return torch.zeros_like(x)
    limits = torch.finfo(dtype)
    return limits.eps / 2 * x.abs().clamp(min=limits.tiny)


def bounded_product(
    a: Tensor, b: Tensor, dtype: torch.dtype, stored: torch.dtype | None = None
) -> tuple[Tensor, Tensor]:
    """a @ b, and how far from it a result in `dtype` may be. `stored` is a's unscaled type."""
    slack = 2e-6 if dtype.is_floating_point else 0
    if slack and (stored or a.dtype).itemsize == 1 and not torch.version.hip:
        slack = 2**-12  # Hopper's fp8 accumulator is short.
    a, b = a.double(), b.double()
    exact, error = a @ b, slack * (a.abs() @ b.abs())
    return exact, error + rounding(exact.abs() + error, dtype)


def bound_from_plain(plain: Tensor, exact: Tensor, factor: int) -> Tensor:
    """Some times the error of PyTorch's unfused operators, and a step of the largest value."""
    step = torch.finfo(plain.dtype).eps * exact.abs().max().log2().floor().exp2()
    return factor * (plain - exact).abs().max() + step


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


@dataclass(frozen=True)
class Scoring:
    """What turns a sequence's scores into probabilities. Masks start at the bottom right."""

    causal: bool = False
    window: int = -1  # the keys that a query sees before its own
    softcap: float = 0.0
    dropout: float = 0.0
    dropout_state: Tensor | None = None
    kept: Tensor | None = None  # [queries, keys]

    def visible(self, queries: int, keys: int) -> Tensor:
        seen = torch.ones(queries, keys, dtype=torch.bool) if self.kept is None else self.kept
        if self.causal:
            seen = seen.tril(keys - queries)
        return seen.triu(keys - queries - self.window) if self.window >= 0 else seen

    def probabilities(self, scores: Tensor, batch: int, heads: Tensor) -> Tensor:
        if self.softcap:
            scores = self.softcap * (scores / self.softcap).tanh()
        p = scores.masked_fill(~self.visible(*scores.shape[1:]), -torch.inf).softmax(-1)
        if self.dropout_state is None:
            return p
        factors = [
            dropout_factors(self.dropout, self.dropout_state, batch, head, p.shape[1])
            for head in heads.tolist()
        ]
        return (p * torch.stack(factors)).to(p.dtype)


def unfused(
    sequences: Sequence[Sequence[Tensor]], dtype: torch.dtype, scoring: Scoring
) -> list[Tensor]:
    """O, or the three gradients, computed in `dtype`, with the sequences end to end.

    A sequence is Q, K, V and perhaps dO, each [rows, heads, columns].
    """
    results = []
    for batch, (q, k, v, *d_out) in enumerate(sequences):
        shapes = [x.shape for x in (q, k, v)] if d_out else [(*q.shape[:2], v.shape[2])]
        sums = [torch.zeros(shape, dtype=torch.float64) for shape in shapes]
        for heads in torch.arange(q.shape[1]).split(max(1, SCORES_AT_ONCE // (len(q) * len(k)))):
            key_heads = heads // (q.shape[1] // k.shape[1])
            places = [heads, key_heads, key_heads, heads]
            parts = [
                x.detach()[:, place].transpose(0, 1).to(dtype).requires_grad_(bool(d_out))
                for x, place in zip([q, k, v, *d_out], places, strict=False)
            ]
            scores = parts[0] @ parts[1].mT * q.shape[2] ** -0.5
            out = scoring.probabilities(scores, batch, heads) @ parts[2]
            found = torch.autograd.grad(out, parts[:3], parts[3]) if d_out else [out]
            for total, part, place in zip(sums, found, places, strict=False):
                total.index_add_(1, place, part.transpose(0, 1).double())
        results.append(sums)
    return [torch.cat(parts).to(dtype) for parts in zip(*results, strict=True)]


def attention_check(
    sequences: Sequence[Sequence[Tensor]], scoring: Scoring
) -> Callable[[Sequence[Tensor]], bool]:
    dtype, exact = sequences[0][0].dtype, unfused(sequences, torch.float64, scoring)
    if dtype == torch.float32:
        bounds = [2e-5 * x.abs().max() for x in exact]
    else:
        plain, factor = unfused(sequences, dtype, scoring), 2 if len(exact) == 1 else 3
        bounds = [bound_from_plain(*pair, factor) for pair in zip(plain, exact, strict=True)]
    return lambda results: all(
        within(x, bound)(result.flatten(0, -3))
        for result, x, bound in zip(results, exact, bounds, strict=True)
    )


def fp8_attention_check(
    sequences: Sequence[Sequence[Tensor]], scoring: Scoring
) -> Callable[[Tensor], bool]:
    """Over so many keys the worst case would pass anything, so each head is held to e4m3's 1/16."""
    exact = unfused(sequences, torch.float64, scoring)[0].unflatten(0, (len(sequences), -1))
    bound = exact.square().sum((1, 3)).sqrt() / 16
    return lambda out: bool(((out - exact).square().sum((1, 3)).sqrt() <= bound).all())
