#!/usr/bin/env python3
"""Attention over a sequence that is sharded across ranks, checked against one device's.

    torchrun --standalone --nproc-per-node=2 sharded_attention.py

Each rank keeps its queries and holds one other rank's keys and values at a time.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from typing import Any

import ck_tile
import torch
import torch.distributed as dist
from ck_tile_attention import flash_attn_backward, flash_attn_func
from torch import Tensor


def each_shard(k: Tensor, v: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Every rank's keys and values in turn."""
    for owner in range(dist.get_world_size()):
        shard = [
            x.contiguous() if owner == dist.get_rank() else x.new_empty(x.shape) for x in (k, v)
        ]
        for x in shard:
            dist.broadcast(x, owner)
        yield owner, shard[0], shard[1]


def merge(out: Tensor, lse: Tensor, part: Tensor, part_lse: Tensor) -> tuple[Tensor, Tensor]:
    """Attention over two sets of keys, from that over each."""
    weight = torch.sigmoid(part_lse - lse).transpose(1, 2).unsqueeze(-1)
    return torch.lerp(out, part.float(), weight), torch.logaddexp(lse, part_lse)


class ShardedAttention(torch.autograd.Function):
    """Rank r has the r-th run of rows of q, k and v. All runs have one length."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
        rank, merged = dist.get_rank(), None
        for owner, keys, values in each_shard(k, v):
            if causal and owner > rank:
                continue
            part, part_lse, _ = flash_attn_func(
                q, keys, values, causal=causal and owner == rank, return_attn_probs=True
            )
            merged = (part.float(), part_lse) if merged is None else merge(*merged, part, part_lse)
        assert merged is not None
        out = merged[0].to(q.dtype)
        ctx.causal = causal
        ctx.save_for_backward(q, k, v, out, merged[1])
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, out, lse = ctx.saved_tensors
        rank, d_q = dist.get_rank(), torch.zeros_like(q, dtype=torch.float32)
        for owner, keys, values in each_shard(k, v):
            sums = [x.new_zeros(x.shape, dtype=torch.float32) for x in (k, v)]
            if not ctx.causal or owner <= rank:
                parts = flash_attn_backward(
                    d_out, q, keys, values, out, lse, causal=ctx.causal and owner == rank
                )
                for total, part in zip([d_q, *sums], parts, strict=True):
                    total += part
            for total in sums:
                dist.all_reduce(total)
            if owner == rank:
                d_k, d_v = sums
        return d_q.to(q.dtype), d_k.to(k.dtype), d_v.to(v.dtype), None


def agrees_with_one_device(rows: int, causal: bool, device: torch.device) -> bool:
    torch.manual_seed(0)
    ranks, rank = dist.get_world_size(), dist.get_rank()
    *whole, d_out = (
        torch.randn(1, ranks * rows, heads, 128, device=device, dtype=torch.bfloat16)
        for heads in (8, 2, 2, 8)
    )
    mine = slice(rank * rows, (rank + 1) * rows)
    shards = [x[:, mine].clone().requires_grad_() for x in whole]
    out = ShardedAttention.apply(*shards, causal)
    results = [out, *torch.autograd.grad(out, shards, d_out[:, mine])]

    q, k, v = (x.requires_grad_() for x in whole)
    out = flash_attn_func(q, k, v, causal=causal)
    expected = [out, *torch.autograd.grad(out, whole, d_out)]
    # Each result is rounded to bf16 once on one device, and twice here.
    errors = [
        ((got.float() - want[:, mine]).abs().max() / want.abs().max()).item()
        for got, want in zip(results, expected, strict=True)
    ]
    named = ", ".join(f"{n} {e:.1e}" for n, e in zip(["o", "dq", "dk", "dv"], errors, strict=True))
    print(f"rank {rank}, causal={causal}: differences over the largest value: {named}", flush=True)
    return all(error <= 2 * torch.finfo(torch.bfloat16).eps for error in errors)


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks sharded attention. Run it with torchrun.")
    parser.add_argument("--rows", type=int, default=4096, help="on each rank")
    parser.add_argument("--backend", default="gloo", help="gloo lets ranks share a GPU; or nccl")
    options = parser.parse_args()
    if options.rows < 1:
        parser.error("--rows must be positive")
    if "LOCAL_RANK" not in os.environ:
        parser.error("run this with torchrun --standalone --nproc-per-node=2")
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    device = ck_tile.default_device()
    dist.init_process_group(options.backend)
    verdicts = [agrees_with_one_device(options.rows, causal, device) for causal in (False, True)]
    dist.destroy_process_group()
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
