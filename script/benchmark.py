#!/usr/bin/env python3
"""Times ck_tile beside its peers on a GPU, verifies each result, and writes CSV and SVG.

Contenders take turns in one process on the same N(0, 1) inputs, with L2 flushed before each launch.
A time is the median of event times. The peers are PyTorch's kernels, and FlashAttention-3, DeepGEMM
and FlashMLA if they are installed. On an H100, recorded times stand in for those that are not.
"""

import argparse
import csv
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch
from benchmarks import report
from benchmarks.contest import OURS, Contest, time_in_turns

TYPES = "fp32|tf32|fp16|bf16|fp8|bf8|int8"
GEMMS = "4096x4096x4096,8192x8192x8192,2048x14336x4096,3840x4096x2048"
# batch x query heads x key and value heads x length x head dimension
ATTENTIONS = "16x16x16x1024x128,4x16x16x4096x128,1x16x16x16384x128,4x32x32x4096x64,2x32x8x8192x128"
DECODES = "1x32x8x65536x128,64x32x8x4096x128"
COLUMNS = ["row", "shape", "contender", "us", "rate", "unit", "verified"]


def recorded_times(device: str) -> dict[tuple[str, str], dict[str, float]]:
    """The seconds that peers took on this kind of device, by row and shape."""
    times: dict[tuple[str, str], dict[str, float]] = {}
    with open(Path(__file__).parent / "benchmarks/recorded.csv", newline="") as file:
        for line in csv.DictReader(text for text in file if not text.startswith("#")):
            if line["device"] == device:
                peers = times.setdefault((line["row"], line["shape"]), {})
                peers[line["contender"]] = float(line["us"]) / 1e6
    return times


def measure(contest: Contest, recorded: dict[str, float], seconds: float) -> list[dict[str, Any]]:
    """Each contender's result, ours first."""
    verdicts = {}
    for name, run in contest.contenders.items():
        try:
            verdicts[name] = contest.check(name, run())
        except (RuntimeError, ValueError) as refusal:
            if name == OURS:
                raise
            print(f"  {name} did not run: {str(refusal).splitlines()[0]}")
    times = time_in_turns({name: contest.contenders[name] for name in verdicts}, seconds)
    times |= {f"{name} (recorded)": x for name, x in recorded.items() if name not in times}
    return [
        {
            "contender": name,
            "us": round(time * 1e6, 2),
            "rate": round(contest.work / time / 1e12, 3),
            "unit": contest.unit,
            "verified": {True: "yes", False: "no", None: "unchecked"}[verdicts.get(name)],
        }
        for name, time in times.items()
    ]


def words(pattern: str, text: str) -> list[str]:
    """Splits a comma list whose items must each match the pattern."""
    for item in text.split(","):
        if not re.fullmatch(pattern, item):
            raise argparse.ArgumentTypeError(f"'{item}' is not one of {pattern}")
    return text.split(",")


def sizes(count: int, text: str) -> list[tuple[int, ...]]:
    if not re.fullmatch(",".join(["x".join([r"[1-9]\d*"] * count)] * (text.count(",") + 1)), text):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a comma list of {count} sizes joined by x"
        )
    return [tuple(map(int, shape.split("x"))) for shape in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("build", type=Path, help="a build tree in which the target `benchmark` has been built")
    add("--only", default="", help="a regular expression that 'ROW SHAPE' must contain")
    add("--gemms", type=partial(sizes, 3), default=GEMMS, help="MxNxK,...")
    add("--types", type=partial(words, TYPES), default="bf16,fp8,tf32", help=f"of those: {TYPES}")
    add("--layouts", type=partial(words, "RC|RR|CC|CR"), default="RC", help="of their A and B")
    add("--attentions", type=partial(sizes, 5), default=ATTENTIONS, help="BxHxHKxSxD,...")
    add("--decodes", type=partial(sizes, 5), default=DECODES, help="BxHxHKxSxD,...")
    add("--seconds", type=float, default=0.1, help="of timing for each shape")
    add("--output", type=Path, default=Path("benchmark"), help="gets .csv and .svg")
    options = parser.parse_args()
    options.build = options.build.resolve()
    options.library = options.build / "lib/libck_tile_gemm.so"
    if not options.library.is_file():
        parser.error(f"first run cmake --build {options.build} -t benchmark")
    if not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU, and the emulator gives no times")
    return options


def main() -> int:
    options = parse_arguments()
    sys.path.insert(0, str(options.build / "python"))
    from benchmarks import rows  # It imports the package from there.

    torch.set_default_device("cuda")
    entries = [
        *rows.gemm_rows(options.library, options.types, options.layouts, options.gemms),
        *rows.attention_rows(options.attentions),
        *rows.cache_rows(options.decodes),
        *rows.layer_rows(options.library),
    ]
    chosen = [entry for entry in entries if re.search(options.only, f"{entry[0]} {entry[1]}")]
    if not chosen:
        sys.exit(f"--only '{options.only}' matches no row")
    device = torch.cuda.get_device_name()
    print(f"{device}, torch {torch.__version__}")
    recorded, failures = recorded_times(device), 0
    ratios: dict[str, list[float]] = {}
    fastest_peers: dict[str, set[str]] = {}
    with open(f"{options.output}.csv", "w", newline="", buffering=1) as file:
        table = csv.DictWriter(file, COLUMNS)
        table.writeheader()
        for row, shape, make in chosen:
            torch.manual_seed(0)
            torch.backends.cuda.matmul.allow_tf32 = False
            try:
                results = measure(make(), recorded.get((row, shape), {}), options.seconds)
            except (RuntimeError, ValueError, OSError) as failure:
                print(f"{row} {shape}: FAILED: {failure}", flush=True)
                failures += 1
                continue
            table.writerows({"row": row, "shape": shape, **result} for result in results)
            ours, *peers = results
            summary = f"{ours['us']:.1f} µs, {ours['rate']:.4g} {ours['unit']}"
            if ours["verified"] != "yes":
                failures += 1
                summary += ": WRONG RESULT"
            elif peers:
                fastest = min(peers, key=lambda peer: peer["us"])
                ratios.setdefault(row, []).append(fastest["us"] / ours["us"])
                fastest_peers.setdefault(row, set()).add(fastest["contender"])
                summary += f", {ratios[row][-1]:.3f} of {fastest['contender']}"
            print(f"{row} {shape}: {summary}", flush=True)

    if ratios:
        print(report.table(ratios, fastest_peers))
        title = f"ck_tile's speed over the fastest peer's ({device})"
        Path(f"{options.output}.svg").write_text(report.chart(ratios, title), encoding="utf-8")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
