#!/usr/bin/env python3
"""Times tile_example_gemm_universal over types, layouts and shapes, and writes CSV.

Every timed result is also verified. Needs a GPU: the emulator gives no times.
"""

import argparse
import csv
import itertools
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

COLUMNS = [
    *("target", "prec", "out_prec", "a_layout", "b_layout", "m", "n", "k"),
    *("config", "split_k", "verification", "time_ms", "tflops", "gb_per_s"),
]
SHAPES = "4096x4096x4096,8192x8192x8192,2048x14336x4096,1024x1024x1024,16x8192x8192"
REFUSED = 255


def words(pattern: str, text: str) -> list[str]:
    """Splits a comma list whose items must each match the pattern."""
    items = text.split(",")
    for item in items:
        if not re.fullmatch(pattern, item):
            raise argparse.ArgumentTypeError(f"'{item}' does not match {pattern}")
    return items


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("program", type=Path, help="the built tile_example_gemm_universal")
    parser.add_argument("--types", default="fp32,tf32,fp16,bf16,fp8,bf8,int8", help="for -prec")
    parser.add_argument(
        "--layouts", default="RC,RR,CC,CR", type=lambda t: words("[RC][RCP]", t), help="of A and B"
    )
    parser.add_argument(
        "--shapes", default=SHAPES, type=lambda t: words(r"\d+x\d+x\d+", t), help="MxNxK"
    )
    parser.add_argument("--pipelines", default="auto", help="for -pipeline")
    parser.add_argument("--output", type=Path, default=Path("gemm.csv"), help="the CSV file")
    arguments = parser.parse_args()
    if not arguments.program.is_file():
        parser.error(f"{arguments.program} does not exist")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    cases = itertools.product(
        arguments.types.split(","),
        arguments.layouts,
        arguments.shapes,
        arguments.pipelines.split(","),
    )
    timed = failed = 0
    with tempfile.TemporaryDirectory() as folder, arguments.output.open("w", newline="") as file:
        table = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
        table.writeheader()
        for prec, layout, shape, pipeline in cases:
            m, n, k = shape.split("x")
            result_file = Path(folder, "result.json")
            result_file.unlink(missing_ok=True)
            flags = [f"-prec={prec}", f"-a_layout={layout[0]}", f"-b_layout={layout[1]}"]
            flags += [f"-m={m}", f"-n={n}", f"-k={k}", f"-pipeline={pipeline}", "-split_k=0"]
            command = [arguments.program.resolve(), *flags, "-json=1", f"-jsonfile={result_file}"]
            run = subprocess.run(command, capture_output=True, text=True, check=False)
            label = f"{prec} {layout} {shape} {pipeline}"
            if run.returncode == REFUSED:
                print(f"{label}: skipped: {run.stderr.strip()}")
                continue
            if not result_file.exists():
                sys.exit(f"{label}: {run.stderr.strip()}")
            result = json.loads(result_file.read_text())
            if "time_ms" not in result:
                sys.exit(f"{label}: no time was measured; the benchmark needs a GPU")
            table.writerow(result)
            file.flush()
            timed += 1
            failed += result["verification"] != "pass"
            print(f"{label}: {result['tflops']:.1f} TFLOP/s, {result['verification']}")
    print(f"wrote {timed} rows to {arguments.output}; {failed} failed verification")
    return 1 if failed or not timed else 0


if __name__ == "__main__":
    sys.exit(main())
