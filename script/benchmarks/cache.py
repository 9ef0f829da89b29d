"""The contests in attention to a KV cache."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ck_tile
import ck_tile_attention as flash
import torch
from torch import Tensor

from .attention import Heads, flash_3, flops, pytorch_attentions, starts
from .checks import Scoring, attention_check
from .contest import OURS, Contest, eight_bit_float, installed, randn

CAUSAL = Scoring(causal=True)


class Cache:
    """Random keys and values for sequences of some lengths."""

    def __init__(self, lengths: Sequence[int], shapes: Sequence[tuple[int, int]]) -> None:
        self.lengths = torch.tensor(lengths, dtype=torch.int32)
        self.sequences = [[randn(length, *shape) for length in lengths] for shape in shapes]

    def paged(self, page: int) -> tuple[list[Tensor], Tensor]:
        """Each tensor in pages that lie at random, and their table."""
        batch, most = len(self.lengths), -(-int(self.lengths.max()) // page)
        table = torch.randperm(batch * most).view(batch, most)
        rows = (table[..., None] * page + torch.arange(page)).flatten(1)
        used = rows[torch.arange(most * page) < self.lengths[:, None]]
        pools = [
            parts[0]
            .new_zeros(rows.numel(), *parts[0].shape[1:])
            .index_put_([used], torch.cat(parts))
            for parts in self.sequences
        ]
        return [pool.unflatten(0, (-1, page)) for pool in pools], table.int()

    def nbytes(self) -> int:
        return sum(x.nbytes for parts in self.sequences for x in parts)


def forward_check(sequences: Sequence[Sequence[Tensor]]) -> Callable[[str, Tensor], bool]:
    check = attention_check(sequences, CAUSAL)
    return lambda _, out: check([out])


def dense_decode(batch: int, length: int, heads: Heads) -> Contest:
    q, k, v = (
        randn(batch, count, rows, d).transpose(1, 2)
        for rows, (count, d) in zip([1, length, length], heads.shapes(), strict=True)
    )
    functions = {OURS: flash.flash_attn_with_kvcache, **pytorch_attentions(True)}
    contenders: Any = {name: partial(attend, q, k, v) for name, attend in functions.items()}
    check = forward_check(list(zip(q, k, v, strict=True)))
    return Contest(k.nbytes + v.nbytes, contenders, check, "TB/s")


def paged_decode(
    tokens: int, lengths: Sequence[int], heads: Heads, page: int, kind: str = "plain"
) -> Contest:
    """Of the `kind` "fp8" or "rows", beside our own from a bf16 cache with pages of `page`."""
    q, cache = randn(len(lengths), tokens, *heads.shapes()[0]), Cache(lengths, heads.shapes()[1:])
    if kind == "fp8":
        narrow = eight_bit_float()
        cache.sequences = [[x.to(narrow).bfloat16() for x in parts] for parts in cache.sequences]
    options = {"cache_seqlens": cache.lengths, "causal": True}
    attend: Any = partial(flash.flash_attn_with_kvcache, q, **options)
    pools, table = cache.paged(page)
    plain, size = partial(attend, *pools, block_table=table), cache.nbytes()
    if kind == "fp8":
        scales = {"k_descale": torch.ones(1), "v_descale": torch.ones(1)}
        ours = partial(attend, *(x.to(narrow) for x in pools), block_table=table, **scales)
        contenders: Any = {OURS: ours, "our bf16 cache": plain}
        size //= 2
    elif kind == "rows":
        pools, table = cache.paged(1)
        contenders = {OURS: partial(attend, *pools, block_table=table), "our larger pages": plain}
    else:
        peers = flash_3("flash_attn_with_kvcache", page_table=table, **options)
        contenders = {OURS: plain} | {name: partial(f, q, *pools) for name, f in peers.items()}
    check = forward_check(list(zip(q, *cache.sequences, strict=True)))
    return Contest(size, contenders, check, "TB/s")


def paged_prefill(
    queries: Sequence[int], lengths: Sequence[int], heads: Heads, page: int
) -> Contest:
    q, cache = randn(sum(queries), *heads.shapes()[0]), Cache(lengths, heads.shapes()[1:])
    pools, table = cache.paged(page)
    options = {"cu_seqlens_q": starts(queries), "max_seqlen_q": max(queries), "causal": True}
    keys = {"cu_seqlens_k": starts(lengths), "max_seqlen_k": max(lengths), "block_table": table}
    functions: Any = {
        OURS: partial(flash.flash_attn_varlen_func, **options, **keys),
        **flash_3(
            "flash_attn_with_kvcache", cache_seqlens=cache.lengths, page_table=table, **options
        ),
    }
    contenders: Any = {name: partial(attend, q, *pools) for name, attend in functions.items()}
    sequences = list(zip(q.split(queries), *cache.sequences, strict=True))
    return Contest(flops(sequences, CAUSAL), contenders, forward_check(sequences))


def latent_decode(batch: int, heads: int, tokens: int, length: int) -> Contest:
    q, cache = randn(batch, tokens, heads, 576), Cache([length] * batch, [(1, 576)])
    (pool,), table = cache.paged(64)
    arguments = q, pool, table, cache.lengths
    contenders: Any = {OURS: lambda: ck_tile.mla_decode(*arguments, 576**-0.5)[0]}
    if peer := installed("flash_mla"):
        plan = peer.get_mla_metadata()
        attend = partial(peer.flash_mla_with_kvcache, causal=True, use_legacy=True)
        contenders["FlashMLA"] = lambda: attend(*arguments, 512, *plan)[0]
    sequences = [(x, k, k[..., :512]) for x, k in zip(q, cache.sequences[0], strict=True)]
    if heads * tokens < 64:
        return Contest(cache.nbytes(), contenders, forward_check(sequences), "TB/s")
    return Contest(flops(sequences, CAUSAL), contenders, forward_check(sequences))
