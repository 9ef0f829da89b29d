#!/usr/bin/env python3
"""Prints the AMD tables of docs/performance.md: hot-loop counts from ck-emu, and build times."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
TARGETS = ["gfx950", "gfx942", "gfx90a", "gfx1201", "gfx1100", "gfx1030"]


@dataclass
class Kernel:
    name: str  # as example/loops/loops.hip knows it
    title: str
    width: int
    length: int  # counted at this and at twice this
    flops: int  # useful ones, per unit of width and of length; for a GEMM, times the width again


GEMMS = [
    Kernel(name, f"GEMM, {title}", 4096, 512, 2)
    for name, title in [
        ("gemm", "K-contiguous"),
        ("gemm_rr", "B row major"),
        ("gemm_cc", "A column major"),
        ("gemm_cr", "both"),
        ("gemm_fp8", "fp8"),
    ]
]
ATTENTIONS = [
    Kernel(name, f"Attention {title}", 2048, 1024, products * 2 * 2 * 128)
    for name, title, products in [
        ("forward", "forward", 2),
        ("forward_dropout", "forward, dropout", 2),
        ("forward_paged", "forward, pages of 16", 2),
        ("backward", "backward", 5),
        ("backward_dropout", "backward, dropout", 5),
    ]
]

HEADLINES = [GEMMS[0], ATTENTIONS[0], ATTENTIONS[3]]
DETAILS = [
    "Other instructions per MFLOP",
    "Matrix work over useful",
    "LDS conflict cycles",
    "Waves per SIMD",
    "Load cover, cycles",
    "Scratch",
]

INSTANCES = {
    "Empty HIP file": "#include <hip/hip_runtime.h>\n__global__ void empty() {}",
    "`core.hpp`": '#include "ck_tile/core.hpp"\n__global__ void empty() {}',
    "GEMM": '#include "ck_tile/ops/gemm.hpp"\nusing namespace ck_tile;\n'
    "auto one() { return gemm_instances<GemmProblem<bf16_t>, GemmConfig{}>(); }",
    "Attention forward": '#include "ck_tile/ops/fmha/api/fwd_instances.hpp"\n'
    "using namespace ck_tile;\nusing P = FmhaProblem<bf16_t, 128>;\n"
    "auto one() { constexpr target t = compiling_target;\n"
    "return fmha_fwd_instance<t, P, fmha_fwd_config<t, P>(false)>(); }",
    "Attention backward": '#include "ck_tile/ops/fmha/api/bwd_instances.hpp"\n'
    "using namespace ck_tile;\nusing P = FmhaProblem<bf16_t, 128>;\n"
    "auto one() { constexpr target t = compiling_target;\n"
    "return make_fmha_bwd_instance<t, P, fmha_bwd_fastest_schedule<P>(t)>(); }",
}


def launches(target: str, kernel: Kernel, width: int, length: int) -> list[dict[str, Any]]:
    with tempfile.NamedTemporaryFile() as report:
        emulator = [ROOT / "build/emulator/bin/ck-emu", "--arch", target, "--report", report.name]
        program = [ROOT / "build" / target / "bin/loops", kernel.name, width, length]
        subprocess.run([*map(str, emulator), "--", *map(str, program)], check=True)
        found: list[dict[str, Any]] = json.load(report)["launches"]
    # A backward run starts with the forward pass that it needs.
    return found[1:] if kernel.name.startswith("backward") else found


def count(target: str, kernel: Kernel, width: int) -> list[object]:
    """The cells of `DETAILS`. The steady state is the difference between two lengths."""
    short, long = (launches(target, kernel, width, kernel.length * n) for n in (1, 2))

    def gained(field: str, *kinds: str) -> int:
        def total(run: list[dict[str, Any]]) -> int:
            return sum(sum(one[field][k] for k in kinds) if kinds else one[field] for one in run)

        return total(long) - total(short)

    useful = kernel.flops * width * kernel.length * (width if kernel in GEMMS else 1)
    others = gained("instructions", "valu", "salu", "lds", "vmem", "wait", "barrier", "nop")
    main = max(long, key=lambda one: sum(one["instructions"].values()))
    return [
        f"{others / useful * 1e6:,.0f}",
        f"{gained('matrix_flops') / useful:.2f}",
        gained("lds_conflict_cycles"),
        main["occupancy"],
        main["load_cover_cycles"],
        main["scratch_bytes"],
    ]


def device_pass(compiler: str, target: str, source: str) -> tuple[float, int]:
    """The CPU seconds and MiB of one compilation."""
    flags = f"-x hip -std=c++20 -O3 --cuda-device-only -c --offload-arch={target}".split()
    flags += [f"-DCK_TILE_TARGETS={target}", f"-I{ROOT / 'include'}"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "one.hip").write_text(source)
        process = subprocess.Popen([compiler, *flags, "one.hip"], cwd=folder)
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"this did not compile:\n{source}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def print_table(heading: list[str], rows: list[list[object]]) -> None:
    print("|", " | ".join(heading), "|\n" + "|---" * len(heading) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def print_counts(targets: list[str], narrow: bool) -> None:
    counts = {}
    for target in targets:
        build = [ROOT / "script/run.sh", target, ROOT / "example/loops/loops.hip", "gemm", "8", "8"]
        subprocess.run(list(map(str, build)), check=True)
        for kernel in GEMMS + ATTENTIONS:
            print(f"== Counting {kernel.name} on {target}", file=sys.stderr)
            # The backward pass's work before and after its loop is shared over the whole width.
            is_narrow = narrow and not kernel.name.startswith("backward")
            counts[kernel.name, target] = count(target, kernel, 512 if is_narrow else kernel.width)
    print_table(
        ["Kernel", *targets],
        [[k.title, *(counts[k.name, t][0] for t in targets)] for k in GEMMS + ATTENTIONS],
    )
    print_table(
        ["Kernel", "Target", *DETAILS],
        [[k.title, t, *counts[k.name, t]] for k in HEADLINES for t in targets],
    )


def print_build_times(targets: list[str]) -> None:
    """Means of ten. The sources take turns, so that a slow spell of the machine hits them all."""
    script = 'source script/common.sh; find_hip; echo "$hip_compiler"'
    compiler = subprocess.check_output(["bash", "-c", script], cwd=ROOT, text=True).strip()
    empty, *others = INSTANCES
    rows: list[list[object]] = [[name] for name in (f"{empty}, s", *others, "Most memory, MiB")]
    for target in targets:
        print(f"== Timing the compiler for {target}", file=sys.stderr)
        laps = [[device_pass(compiler, target, s) for s in INSTANCES.values()] for _ in range(10)]
        base, *means = (fmean(seconds for seconds, _ in runs) for runs in zip(*laps, strict=True))
        memory = max(mebibytes for lap in laps for _, mebibytes in lap)
        cells = [f"{base:.2f}", *(f"{mean / base:.2f}" for mean in means), memory]
        for row, cell in zip(rows, cells, strict=True):
            row.append(cell)
    print_table(["Device pass", *targets], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=TARGETS, action="append", help="default: all")
    parser.add_argument("--only", choices=["counts", "build"], help="default: both")
    parser.add_argument(
        "--narrow", action="store_true", help="count fewer tiles: the same counts, sooner"
    )
    options = parser.parse_args()
    if options.narrow and options.only == "build":
        parser.error("--narrow is for the counts, which --only build leaves out")
    targets = options.target or TARGETS
    subprocess.run([ROOT / "script/setup.sh", *targets], check=True)
    if options.only != "build":
        print_counts(targets, options.narrow)
    if options.only != "counts":
        print_build_times(targets)


if __name__ == "__main__":
    main()
