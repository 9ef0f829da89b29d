#!/usr/bin/env python3
"""Prints ck-emu's estimates of the default kernels' useful share on gfx950 and gfx942, beside those
that docs/performance.md records for AITER."""

import argparse
import re
import sys
from pathlib import Path

import loops
from loops import KERNELS, Kernel, SteadyState

BF16_FLOPS_PER_CYCLE = {"gfx950": 4096, "gfx942": 2048}
TARGETS = list(BF16_FLOPS_PER_CYCLE)
ESTIMATED = [name for name in KERNELS if name != "gemm_bf8"]
HEADING = ["Estimated useful share, %", *(c for t in TARGETS for c in (t, "AITER", "Ratio"))]
TOLERANCE = 0.03

Shares = dict[tuple[str, str], float]  # in percent, by a kernel's title and a target


def peak(target: str, kernel: Kernel) -> float:
    """The useful work that a compute unit could do in a cycle."""
    if kernel.name.startswith("decode"):
        manual = (loops.ROOT / "docs/emulator.md").read_text()
        (rates,) = re.findall(r"^\| `memory_rate` \| ([\d.]+); ([\d.]+) ", manual, re.MULTILINE)
        return float(rates[target == "gfx950"])
    if kernel.name.startswith("mx"):
        # gfx942 multiplies these in bf16.
        faster = {"mxfp8": 2, "mxfp4": 4}[kernel.name] if target == "gfx950" else 1
        return BF16_FLOPS_PER_CYCLE[target] * faster
    return BF16_FLOPS_PER_CYCLE[target] * (2 if kernel.name.endswith("fp8") else 1)


def swept_cycles(state: SteadyState) -> list[float]:
    """The cycles with each parameter at either end of its range."""
    count = len(state.long[0]["estimate"]["sweep"])

    def at(index: int, end: str) -> float:
        return state.gained(lambda one: list(one["estimate"]["sweep"].values())[index][end])

    return [at(index, end) for index in range(count) for end in ("low", "high")]


def estimate(program: Path, target: str, names: list[str], sweep: bool = False) -> Shares:
    shares = {}
    for kernel in (KERNELS[name] for name in names):
        # A real call reuses its operands far more than these small ones. Decode reads them once.
        cache_bytes = 0 if kernel.name.startswith("decode") else 2**30
        flags = ["--estimate", "--estimate-set", f"cache_bytes={cache_bytes}"]
        state = loops.run(program, target, kernel, flags + ["--estimate-sweep"] * sweep)
        ideal = 100 * state.useful / peak(target, kernel)
        shares[kernel.title, target] = ideal / state.gained(lambda one: one["estimate"]["cycles"])
        if sweep:
            swept = [ideal / cycles for cycles in swept_cycles(state)]
            print(f"{kernel.title} on {target}: from {min(swept):.1f} to {max(swept):.1f}")
    return shares


def published(column: int) -> Shares:
    """Column 0 is ours and column 1 is AITER's."""
    return {
        (row[0], target): float(cell)
        for row in loops.published_rows(HEADING)
        for target, cell in zip(TARGETS, row[1 + column :: 3], strict=True)
        if cell
    }


def show(shares: Shares, update: bool) -> None:
    """An update keeps the figures that were not estimated again."""
    theirs = published(1)
    ours = published(0) | shares if update else shares

    def cells(key: tuple[str, str]) -> list[str]:
        ratio = f"{ours[key] / theirs[key]:.2f}" if key in ours and key in theirs else ""
        return [*(f"{side[key]:.1f}" if key in side else "" for side in (ours, theirs)), ratio]

    titles = [k.title for k in KERNELS.values() if any((k.title, t) in ours for t in TARGETS)]
    rows = [[title, *(cell for t in TARGETS for cell in cells((title, t)))] for title in titles]
    loops.show_table(HEADING, rows, update)


def departures(shares: Shares, expected: Shares) -> list[str]:
    return [
        f"{key[0]} on {key[1]} is estimated at {share:.1f}, but docs/performance.md says "
        f"{expected.get(key, 'nothing')}"
        for key, share in shares.items()
        if key not in expected or not abs(share / expected[key] - 1) <= TOLERANCE
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help=f"of {', '.join(ESTIMATED)}; default: all")
    parser.add_argument("--target", choices=TARGETS, action="append", help="default: both")
    parser.add_argument(
        "--sweep", action="store_true", help="also print the range over the model's parameters"
    )
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--update", action="store_true", help="write them to docs/performance.md")
    action.add_argument(
        "--check", action="store_true", help=f"fail if one is {TOLERANCE:.0%}% off that page's"
    )
    options = parser.parse_args()
    for name in options.kernels:
        if name not in ESTIMATED:
            parser.error(f"unknown kernel '{name}'; there are: {' '.join(ESTIMATED)}")
    names = options.kernels or ESTIMATED
    shares: Shares = {}
    for target in options.target or TARGETS:
        shares |= estimate(loops.build(target, names), target, names, options.sweep)
    show(shares, options.update)
    if options.check and (found := departures(shares, published(0))):
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
