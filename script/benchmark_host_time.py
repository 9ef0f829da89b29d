#!/usr/bin/env python3
"""Times how long a call of the installed package keeps the host busy, beside PyTorch's own.

The tensors are tiny and nothing waits for the GPU, so a time is that of Python, the checks, the
allocations and the launches. It is the median over batches of 100 calls.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import ck_tile
import ck_tile_attention as flash
import torch
import torch.nn.functional as F


def calls(device: torch.device) -> dict[str, Callable[[], Any]]:
    randn = partial(torch.randn, device=device, dtype=torch.bfloat16)
    q, k, v, d_out = (randn(1, 64, 2, 128) for _ in range(4))
    leaves: Any = [x.clone().requires_grad_() for x in (q, k, v)]
    heads_first: Any = [x.transpose(1, 2) for x in (q, k, v)]
    their_leaves = [x.detach().requires_grad_() for x in heads_first]
    starts = torch.tensor([0, 20, 64], dtype=torch.int32, device=device)
    token, x, weight = randn(1, 1, 2, 128), randn(16, 128), randn(128, 128)

    def both_passes(attend: Callable[..., Any], tensors: Any, d_out: torch.Tensor) -> Any:
        return torch.autograd.grad(attend(*tensors), tensors, d_out)

    attend, decode = flash.flash_attn_func, flash.flash_attn_with_kvcache
    theirs = F.scaled_dot_product_attention
    return {
        "flash_attn_func": partial(attend, q, k, v),
        "  with requires_grad": partial(attend, *leaves),
        "  and its backward pass": partial(both_passes, attend, leaves, d_out),
        "flash_attn_varlen_func": partial(
            flash.flash_attn_varlen_func, q[0], k[0], v[0], starts, starts, 44, 44
        ),
        "flash_attn_with_kvcache": partial(decode, token, k, v, cache_seqlens=starts[1:2]),
        "  with an append": partial(decode, token, k, v, token, token, cache_seqlens=starts[1:2]),
        "scaled_dot_product_attention": partial(ck_tile.scaled_dot_product_attention, *heads_first),
        "linear": partial(ck_tile.linear, x, weight),
        "PyTorch's attention": partial(theirs, *heads_first),
        "  and its own backward pass": partial(
            both_passes, theirs, their_leaves, d_out.transpose(1, 2)
        ),
        "PyTorch's linear": partial(F.linear, x, weight),
    }


def microseconds(call: Callable[[], Any], batches: int) -> float:
    times = []
    for _ in range(batches + 1):
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(100):
            call()
        times.append((time.perf_counter() - began) / 100)
    return statistics.median(times[1:]) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=50, help="for each function")
    options = parser.parse_args()
    if options.batches < 1:
        parser.error("--batches must be positive")
    if not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU, and under the emulator a call waits for its kernels")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    for name, call in calls(ck_tile.default_device()).items():
        print(f"{name:32}{microseconds(call, options.batches):7.1f} µs")


if __name__ == "__main__":
    main()
