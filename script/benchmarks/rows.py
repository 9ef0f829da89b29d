"""The kinds of work that are timed, as rows, and the shapes that stand for each."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from . import attention, cache, products
from .attention import Heads
from .contest import Contest

#: A row's name, a shape's name, and how to set it up.
Entry = tuple[str, str, Callable[[], Contest]]
Shapes = Sequence[Sequence[int]]

MODEL_GEMMS = {
    "large": "RC 4096x12288x4096, RC 7000x3584x18944, RC 2500x22016x4096, RC 9216x1024x4096, "
    "RC 20000x3072x1024",
    "middle": "RC 160x8192x4096, RC 300x5120x13824, RC 768x4096x2048, RC 1200x4096x4096, "
    "RC 2304x2304x2304",
    "decode": "RC 1x5120x5120, RC 4x8192x3584, RC 48x3584x18944, RC 80x4096x4096, RC 128x7168x2048",
    "gradient": "RR 4096x5120x13824, RR 7000x1024x4096, CR 1024x4096x12288, CR 768x768x32768, "
    "CR 4096x4096x2500",
    "unaligned": "RC 2048x30522x1024, RR 2048x1024x30522, RC 3072x3072x2052, CR 32001x1024x2048",
    "bf16_small": "RC 1024x1024x1024, RC 16x8192x8192",
}
CAUSAL = {"causal": True}
#: A row, then the batch, the length, the heads and the options of `attention.dense`.
MODEL_ATTENTIONS: list[tuple[str, int, int, Heads, dict[str, Any]]] = [
    ("long", 1, 7000, Heads(40, 8, 128), CAUSAL),
    ("long", 2, 8192, Heads(14, 2, 128), CAUSAL),
    ("long", 4, 2560, Heads(16, 4, 128), CAUSAL | {"spread": 4}),
    ("long", 1, 4429, Heads(24, 24, 64), {}),
    ("short", 96, 257, Heads(16, 16, 64), {}),
    ("short", 64, 384, Heads(12, 12, 64), {}),
    ("short", 32, 448, Heads(32, 8, 128), CAUSAL),
    ("short", 4, 4096, Heads(20, 20, 64), {"keys": 120}),
    ("head_dims", 4, 3072, Heads(8, 4, 256), CAUSAL),
    ("head_dims", 1, 3072, Heads(64, 64, 192, 128), CAUSAL),
    ("head_dims", 8, 1024, Heads(16, 16, 72), {}),
    ("head_dims", 2, 3072, Heads(32, 32, 96), CAUSAL),
    ("features", 1, 16384, Heads(32, 8, 128), CAUSAL | {"window": 4095}),
    ("features", 4, 3072, Heads(16, 8, 128), CAUSAL | {"softcap": 30}),
    ("features", 2, 6144, Heads(16, 8, 256), CAUSAL | {"window": 511}),
]


def joined(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes))


def label(batch: int, length: int, heads: Heads, **options: Any) -> str:
    words = [name if x is True else f"{name} {x}" for name, x in options.items() if x is not False]
    return " ".join([f"b{batch} s{length} {heads}", *words])


def skewed(count: int, mean: int, seed: int) -> list[int]:
    """Log-normal lengths."""
    normal = torch.randn(count, device="cpu", generator=torch.Generator().manual_seed(seed))
    return (normal.exp() * mean / 1.65 + 1).int().tolist()


def gemm_rows(
    library: Path, types: Sequence[str], layouts: Sequence[str], shapes: Shapes
) -> Iterator[Entry]:
    cases = [(type, type, x, shape) for type in types for x in layouts for shape in shapes]
    for row, text in MODEL_GEMMS.items():
        for layout, sizes in map(str.split, text.split(",")):
            cases.append((row, "bf16", layout, [int(size) for size in sizes.split("x")]))
    for row, type, layout, shape in cases:
        make = partial(products.gemm, library, type, layout, *shape)
        yield f"gemm_{row}", f"{layout} {joined(shape)}", make


def attention_rows(shapes: Shapes) -> Iterator[Entry]:
    even = [
        ("bf16", b, s, Heads(h, h_k, d), {"causal": causal})
        for b, h, h_k, s, d in shapes
        for causal in (False, True)
    ]
    square = Heads(16, 16, 128)
    others: Any = [("dropout", 4, 4096, square, CAUSAL | {"dropout": 0.1})]
    others += [("fp32", 4, 4096, square, {})]
    for side, backward in ("fwd", False), ("bwd", True):
        cases = even + others + MODEL_ATTENTIONS
        if backward:
            cases += [("features", 4, 3072, Heads(16, 4, 128), CAUSAL | {"deterministic": True})]
        else:
            cases += [("d512", 1, 8192, Heads(8, 8, 512), CAUSAL)]
        for row, batch, length, heads, options in cases:
            dtype = torch.float32 if row == "fp32" else torch.bfloat16
            heads_first = row in ("bf16", "dropout", "fp32", "d512")
            make = partial(attention.dense, backward, batch, length, heads, dtype=dtype, **options)
            name = label(batch, length, heads, **options)
            yield f"{side}_{row}", name, partial(make, heads_first=heads_first)
        for name, lengths, heads, causal in [
            ("40 documents", skewed(40, 700, 11), Heads(32, 8, 128), True),
            ("300 texts", skewed(300, 90, 12), Heads(16, 16, 64), False),
            ("1 long and 150 short", [9000] + [45] * 150, Heads(28, 4, 128), True),
        ]:
            make = partial(attention.packed, backward, lengths, heads, causal)
            yield f"{side}_packed", f"{name} {heads}", make
        make = partial(attention.block_sparse, backward, 16384, square, 0.15)
        yield f"{side}_block_sparse", label(1, 16384, square, kept=0.15), make
    for row, batch, length, heads, causal, spread in [
        ("fwd_fp8", 1, 6144, Heads(32, 32, 128), True, 3),
        ("fwd_fp8", 2, 4608, Heads(24, 24, 128), False, 1),
        ("fwd_fp8", 2, 4096, Heads(16, 16, 256), True, 1),
        ("fwd_fp8_over_bf16", 1, 16384, square, False, 1),
        ("fwd_fp8_over_bf16", 1, 16384, square, True, 1),
    ]:
        make = partial(attention.fp8, batch, length, heads, causal, spread, row != "fwd_fp8")
        yield row, label(batch, length, heads, causal=causal, spread=spread), make


def cache_rows(shapes: Shapes) -> Iterator[Entry]:
    for b, h, h_k, s, d in shapes:
        heads = Heads(h, h_k, d)
        yield "decode", label(b, s, heads), partial(cache.dense_decode, b, s, heads)
    for row, kind in ("decode", "plain"), ("decode_fp8", "fp8"), ("decode_one_row", "rows"):
        for name, tokens, lengths, heads, page in [
            ("64 even", 1, [2200] * 64, Heads(32, 8, 128), 16),
            ("64 skewed", 1, skewed(64, 2200, 13), Heads(32, 8, 128), 16),
            ("6 long", 1, skewed(6, 20000, 14), Heads(32, 4, 128), 128),
            ("256 short", 1, skewed(256, 300, 15), Heads(40, 8, 128), 16),
            ("24 with 3 tokens", 3, skewed(24, 4000, 16), Heads(64, 8, 128), 32),
            ("40 skewed", 1, skewed(40, 3000, 17), Heads(32, 8, 64), 16),
            ("24 skewed", 1, skewed(24, 3000, 18), Heads(8, 4, 256), 16),
        ]:
            page = 16 if kind == "rows" else page
            make = partial(cache.paged_decode, tokens, lengths, heads, page, kind)
            yield f"paged_{row}", f"{name} {heads} page {page}", make
    for name, queries, lengths, heads, page in [
        ("1 chunk", [4096], [7000], Heads(32, 8, 128), 16),
        ("3 chunks", [700, 2000, 300], [700, 6000, 9000], Heads(28, 4, 128), 128),
        ("among decodes", [1] * 90 + [1500], [*skewed(90, 1800, 19), 3000], Heads(32, 8, 128), 16),
    ]:
        make = partial(cache.paged_prefill, queries, lengths, heads, page)
        yield "paged_prefill", f"{name} {heads} page {page}", make
    for b, h, tokens, s in (128, 16, 1, 4096), (64, 128, 1, 8192), (64, 128, 2, 8192):
        make = partial(cache.latent_decode, b, h, tokens, s)
        yield f"mla_{h}_heads", f"b{b} s{s} tokens {tokens}", make


def layer_rows(library: Path) -> Iterator[Entry]:
    for shape in [
        (4096, 7168, 16384),
        (4096, 4096, 7168),
        (4096, 24576, 1536),
        (128, 7168, 16384),
        (64, 4096, 7168),
    ]:
        yield "block_fp8", joined(shape), partial(products.block_scaled, library, *shape)
    for m in 1, 16, 64, 2048:
        for shape in (m, 14336, 4096), (m, 8192, 28672):
            yield f"int4_m{max(m, 16)}", joined(shape), partial(products.four_bit, *shape)
    for row in "grouped", "grouped_gradient":
        for experts, *sizes in [
            (8, 16384, 14336, 4096),
            (128, 32768, 1536, 2048),
            (128, 2048, 1536, 2048),
        ]:
            make = partial(products.grouped, row != "grouped", experts, *sizes)
            yield row, f"{experts} groups {joined(sizes)}", make
    for tokens in 32, 4096:
        make = partial(products.mixture_of_experts, tokens, 128, 8, 2048, 768)
        yield "fused_moe", f"{tokens} tokens 8 of 128 experts 2048x768", make
    for sides in (16384, 7168), (131072, 768):
        yield "rms_norm", joined(sides), partial(products.rms_norm, *sides)
