#!/usr/bin/env python3
"""A mixture of experts that is spread over ranks, checked against one device's.

    torchrun --standalone --nproc-per-node=2 sharded_experts.py

Every rank sees all the tokens and holds some of the experts. It skips the slots that chose
another rank's, so the ranks' results add up to the whole.
"""

import argparse
import os
import sys

import ck_tile
import torch
import torch.distributed as dist


def agrees_with_one_device(tokens: int, hidden: int, device: torch.device) -> bool:
    torch.manual_seed(0)
    ranks, rank = dist.get_world_size(), dist.get_rank()
    held, top, gates = 4, 2, hidden // 2
    experts = held * ranks
    x, logits, w1, w2 = (
        (torch.randn(shape, device=device) * scale).bfloat16()
        for shape, scale in [
            ((tokens, hidden), 1.0),
            ((tokens, experts), 1.0),
            ((experts, 2 * gates, hidden), hidden**-0.5),
            ((experts, hidden, gates), gates**-0.5),
        ]
    )
    weights, ids = ck_tile.moe_route(logits, top)

    mine = slice(rank * held, (rank + 1) * held)
    expert_map = torch.full((experts,), -1, dtype=torch.int32, device=device)
    expert_map[mine] = torch.arange(held, device=device)
    out = ck_tile.fused_moe(x, w1[mine], w2[mine], weights, ids, expert_map=expert_map).float()
    dist.all_reduce(out)

    expected = ck_tile.fused_moe(x, w1, w2, weights, ids).float()
    error = ((out - expected).abs().max() / expected.abs().max()).item()
    print(f"rank {rank}: difference over the largest value: {error:.1e}", flush=True)
    # Each rank's part is rounded to bf16, and so is the one device's sum.
    return error <= 2 * torch.finfo(torch.bfloat16).eps


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks sharded experts. Run it with torchrun.")
    parser.add_argument("--tokens", type=int, default=1024)
    parser.add_argument("--hidden", type=int, default=1024, help="a multiple of 16")
    parser.add_argument("--backend", default="gloo", help="gloo lets ranks share a GPU; or nccl")
    options = parser.parse_args()
    if options.tokens < 1 or options.hidden < 16 or options.hidden % 16 != 0:
        parser.error("--tokens must be positive, and --hidden a positive multiple of 16")
    if "LOCAL_RANK" not in os.environ:
        parser.error("run this with torchrun --standalone --nproc-per-node=2")
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    dist.init_process_group(options.backend)
    agrees = agrees_with_one_device(options.tokens, options.hidden, ck_tile.default_device())
    dist.destroy_process_group()
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
