#!/usr/bin/env python3
"""widened_counts.py TARGET: a GEMM that must widen its 8-bit floats executes at most 2.5 times the
instructions of bf16's, the copies included."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "script"))
import count_loops
import loops

target = sys.argv[1]
names = ["gemm", "gemm_fp8", "gemm_bf8"]
program = loops.build(target, names)
counts = {
    n: count_loops.others_per_mflop(loops.run(program, target, loops.KERNELS[n])) for n in names
}
print(counts)
if max(counts.values()) > 2.5 * counts["gemm"]:
    sys.exit("an 8-bit float counts over 2.5 times bf16")
