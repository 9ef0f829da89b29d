#!/usr/bin/env python3
"""ragged_counts.py TARGET PROGRAM

Holds the forward example's ragged batches to their own sums, by ck-emu's counters.
"""

import json
import os
import subprocess
import sys
import tempfile

TARGET, PROGRAM = sys.argv[1:]
COMPUTE_UNITS = {"gfx942": 304, "gfx950": 256}[TARGET]


def launches(flags):
    """The counters of each kernel of one call."""
    with tempfile.NamedTemporaryFile("r") as report:
        emulator = [os.environ["CK_TILE_EMULATOR"], "--arch", TARGET, "--no-checks"]
        emulator += ["--compute-units", str(COMPUTE_UNITS), "--report", report.name]
        shared = ["-prec=bf16", "-d=128", "-mask=b", "-v=0"]
        subprocess.run(
            [*emulator, "--", PROGRAM, *shared, *flags.split()],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        return json.load(report)["launches"]


def instructions(kernels):
    return sum(sum(kernel["instructions"].values()) for kernel in kernels)


def listed(lengths):
    return ",".join(map(str, lengths))


def batch_over_its_sequences(heads):
    """The instructions of one long and 150 short sequences, over those of each in a dense call."""
    long, short = (instructions(launches(f"{heads} -b=1 -s={rows}")) for rows in (2048, 45))
    batch = instructions(launches(f"{heads} -mode=1 -s={listed([2048] + [45] * 150)}"))
    return batch / (long + 150 * short)


def busiest_over_even_share(keys):
    queries = listed([1] * len(keys))
    kernels = launches(f"-h=8 -h_k=2 -num_splits=0 -mode=1 -s={queries} -s_k={listed(keys)}")
    busiest = max(kernel["busiest_workgroup"] for kernel in kernels)
    return busiest / (instructions(kernels) / COMPUTE_UNITS)


figures = {
    "grouped heads, batch over its sequences": (batch_over_its_sequences("-h=4 -h_k=1"), 1.1),
    "own heads, batch over its sequences": (batch_over_its_sequences("-h=2"), 1.1),
    "skewed decode, busiest workgroup over an even share": (
        busiest_over_even_share([300] * 20 + [16000] + [90] * 10 + [3000]),
        2,
    ),
    "the same with little work": (busiest_over_even_share([5000, 150, 40, 900, 700]), 2),
}
for name, (ratio, most) in figures.items():
    print(f"{name}: {ratio:.3f}, at most {most}")
sys.exit(any(ratio > most for ratio, most in figures.values()))
