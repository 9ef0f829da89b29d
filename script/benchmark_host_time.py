#!/usr/bin/env python3
"""Times how long a call of the installed package keeps the host busy, beside PyTorch's own.

The tensors are tiny and nothing waits for the GPU, so a time is that of Python, the checks, the
allocations and the launches. It is the median over batches of 100 calls. The functions take turns,
so that a busy moment of the host slows them all alike, and the first turn only warms up.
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
from torch import Tensor

Calls = dict[str, Callable[[], Any]]


def randn(*shape: int) -> Tensor:
    return torch.randn(shape, device=ck_tile.default_device(), dtype=torch.bfloat16)


def integers(values: list[Any]) -> Tensor:
    return torch.tensor(values, device=ck_tile.default_device(), dtype=torch.int32)


def attention_calls() -> Calls:
    q, k, v, d_out = (randn(1, 64, 2, 128) for _ in range(4))
    leaves: Any = [x.clone().requires_grad_() for x in (q, k, v)]
    heads_first: Any = [x.transpose(1, 2) for x in (q, k, v)]
    their_leaves = [x.detach().requires_grad_() for x in heads_first]
    starts, token = integers([0, 20, 64]), randn(1, 1, 2, 128)
    lengths, table = integers([20]), integers([[2, 0]])
    lists = [integers([[[1]]]), integers([[[[0]]]])]
    pages = [x.view(4, 16, 2, 128) for x in (k, v)]
    out, lse, _ = flash.flash_attn_func(q, k, v, return_attn_probs=True)

    def both_passes(attend: Callable[..., Any], tensors: Any, d_out: Tensor) -> Any:
        return torch.autograd.grad(attend(*tensors), tensors, d_out)

    attend, theirs = flash.flash_attn_func, F.scaled_dot_product_attention
    decode: Any = partial(flash.flash_attn_with_kvcache, token, cache_seqlens=lengths)
    return {
        "flash_attn_func": partial(attend, q, k, v),
        "  with dropout": partial(attend, q, k, v, 0.1),
        "  with requires_grad": partial(attend, *leaves),
        "  and its backward pass": partial(both_passes, attend, leaves, d_out),
        "flash_attn_backward": partial(flash.flash_attn_backward, d_out, q, k, v, out, lse),
        "flash_attn_qkvpacked_func": partial(
            flash.flash_attn_qkvpacked_func, randn(1, 64, 3, 2, 128)
        ),
        "flash_attn_varlen_func": partial(
            flash.flash_attn_varlen_func, q[0], k[0], v[0], starts, starts, 44, 44
        ),
        "flash_attn_with_kvcache": partial(decode, k, v),
        "  with pages": partial(decode, *pages, block_table=table),
        "  with an append": partial(decode, k, v, token, token),
        "scaled_dot_product_attention": partial(ck_tile.scaled_dot_product_attention, *heads_first),
        "mla_decode": partial(
            ck_tile.mla_decode, randn(1, 1, 16, 576), randn(4, 16, 1, 576), table, lengths
        ),
        "block_sparse_attention": partial(ck_tile.block_sparse_attention, *heads_first, *lists),
        "PyTorch's attention": partial(theirs, *heads_first),
        "  and its own backward pass": partial(
            both_passes, theirs, their_leaves, d_out.transpose(1, 2)
        ),
    }


def layer_calls() -> Calls:
    x, weight, experts = randn(16, 128), randn(128, 128), randn(4, 256, 128)
    four_bit = ck_tile.QuantizedWeight.from_checkpoint(
        "compressed-tensors",
        {"weight_packed": integers([[0] * 16] * 128), "weight_scale": randn(128, 1)},
    )
    logits = randn(16, 4)
    return {
        "linear": partial(ck_tile.linear, x, weight),
        "  with 4-bit weights": partial(ck_tile.linear, x, four_bit),
        "grouped_mm": partial(ck_tile.grouped_mm, x, experts.mT, integers([2, 8, 8, 16])),
        "moe_route": partial(ck_tile.moe_route, logits, 2),
        "fused_moe": partial(
            ck_tile.fused_moe, x, experts, randn(4, 128, 128), *ck_tile.moe_route(logits, 2)
        ),
        "rms_norm": partial(ck_tile.rms_norm, x, weight[0]),
        "quantize": partial(ck_tile.quantize, x, "int8"),
        "PyTorch's linear": partial(F.linear, x, weight),
    }


def microseconds(call: Callable[[], Any]) -> float:
    torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(100):
        call()
    return (time.perf_counter() - began) / 100 * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=50, help="for each function")
    options = parser.parse_args()
    if options.batches < 1:
        parser.error("--batches must be positive")
    if not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU, and under the emulator a call waits for its kernels")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    calls = attention_calls() | layer_calls()
    _, *laps = ([microseconds(call) for call in calls.values()] for _ in range(options.batches + 1))
    for name, *times in zip(calls, *laps, strict=True):
        print(f"{name:32}{statistics.median(times):7.1f} µs")


if __name__ == "__main__":
    main()
