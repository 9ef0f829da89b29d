#!/usr/bin/env python3
"""Prints the AMD tables of docs/performance.md: estimates and hot-loop counts from ck-emu, and
build times."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import estimate_loops
import loops
from loops import KERNELS, ROOT, SteadyState

TARGETS = ["gfx950", "gfx942", "gfx90a", "gfx1201", "gfx1100", "gfx1030"]
COUNTED = [
    *(name for name in KERNELS if name.startswith("gemm")),
    *["forward", "forward_dropout", "forward_paged", "backward", "backward_dropout"],
]
HEADLINES = ["gemm", "forward", "backward"]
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


def others_per_mflop(state: SteadyState) -> float:
    kinds = ["valu", "salu", "lds", "vmem", "wait", "barrier", "nop"]
    others = state.gained(lambda one: sum(one["instructions"][kind] for kind in kinds))
    return others / state.useful * 1e6


def count(state: SteadyState) -> list[object]:
    """The cells of `DETAILS`."""
    main = max(state.long, key=lambda one: sum(one["instructions"].values()))
    return [
        f"{others_per_mflop(state):,.0f}",
        f"{state.gained(lambda one: one['matrix_flops']) / state.useful:.2f}",
        state.gained(lambda one: one["lds_conflict_cycles"]),
        main["occupancy"],
        main["load_cover_cycles"],
        main["scratch_bytes"],
    ]


def show_loops(targets: list[str], parts: list[str], narrow: bool, update: bool) -> None:
    shares: estimate_loops.Shares = {}
    counts = {}
    for target in targets:
        is_estimated = "estimates" in parts and target in estimate_loops.TARGETS
        estimated = estimate_loops.ESTIMATED if is_estimated else []
        counted = COUNTED if "counts" in parts else []
        if not estimated + counted:
            continue
        program = loops.build(target, dict.fromkeys(estimated + counted))
        shares |= estimate_loops.estimate(program, target, estimated)
        for name in counted:
            kernel = KERNELS[name]
            if not narrow and not name.startswith("backward"):
                kernel = replace(kernel, width=4096)
            counts[name, target] = count(loops.run(program, target, kernel))
    if shares:
        estimate_loops.show(shares, update)
    if counts:
        rows = [[KERNELS[k].title, *(counts[k, t][0] for t in targets)] for k in COUNTED]
        loops.show_table(["Kernel", *targets], rows, update)
        rows = [[KERNELS[k].title, t, *counts[k, t]] for k in HEADLINES for t in targets]
        loops.show_table(["Kernel", "Target", *DETAILS], rows, update)


def device_passes(target: str) -> list[tuple[float, int]]:
    """The CPU seconds and MiB of compiling each of `INSTANCES`. The compilers take turns that are
    about as unequal as their work, so that a slow spell of the machine hits them all alike."""
    turns = [0.05, 0.06, 0.1, 0.15, 0.2]
    command = [*loops.compile_command(target), "--cuda-device-only"]
    running, results = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        try:
            for i, source in enumerate(INSTANCES.values()):
                Path(folder, f"{i}.hip").write_text(source)
                running[i] = subprocess.Popen(
                    [*command, f"{i}.hip"], cwd=folder, start_new_session=True
                )
                os.killpg(running[i].pid, signal.SIGSTOP)
            while running:
                for i, compiler in list(running.items()):
                    os.killpg(compiler.pid, signal.SIGCONT)
                    time.sleep(turns[i])
                    os.killpg(compiler.pid, signal.SIGSTOP)
                    has_ended, status, usage = os.wait4(compiler.pid, os.WNOHANG)
                    if not has_ended:
                        continue
                    del running[i]
                    if status != 0:
                        raise RuntimeError(f"{list(INSTANCES)[i]} did not compile for {target}")
                    results[i] = usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024
        finally:
            for compiler in running.values():
                os.killpg(compiler.pid, signal.SIGKILL)
    return [results[i] for i in sorted(results)]


def show_build_times(targets: list[str], update: bool) -> None:
    empty, *others = INSTANCES
    rows: list[list[object]] = [[name] for name in (f"{empty}, s", *others, "Most memory, MiB")]
    for target in targets:
        print(f"== Timing the compiler for {target}", file=sys.stderr)
        (base, *times), mebibytes = zip(*device_passes(target), strict=True)
        cells = [f"{base:.2f}", *(f"{seconds / base:.2f}" for seconds in times), max(mebibytes)]
        for row, cell in zip(rows, cells, strict=True):
            row.append(cell)
    loops.show_table(["Device pass", *targets], rows, update)


def main() -> None:
    all_parts = ["estimates", "counts", "build"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=TARGETS, action="append", help="default: all")
    parser.add_argument("--only", choices=all_parts, action="append", help="default: all")
    parser.add_argument(
        "--narrow", action="store_true", help="count fewer tiles: the same loops, sooner"
    )
    parser.add_argument("--update", action="store_true", help="write them to docs/performance.md")
    options = parser.parse_args()
    targets, parts = options.target or TARGETS, options.only or all_parts
    if options.narrow and "counts" not in parts:
        parser.error("--narrow is for the counts, which --only leaves out")
    if options.update and options.target:
        parser.error("--update writes whole tables, so it takes no --target")
    if parts == ["estimates"] and not set(targets) & set(estimate_loops.TARGETS):
        parser.error(f"only {' and '.join(estimate_loops.TARGETS)} have estimates")
    subprocess.run([ROOT / "script/setup.sh", *targets], check=True)
    show_loops(targets, parts, options.narrow, options.update)
    if "build" in parts:
        show_build_times(targets, options.update)


if __name__ == "__main__":
    main()
