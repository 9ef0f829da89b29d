#!/usr/bin/env python3
"""Runs the program of speed.hip on two emulators in turn, and prints how their times compare.

Each time is the least of several runs, as other work on the machine can only add to it.
"""

import argparse
import shlex
import subprocess
import sys


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="speed.hip, built for the target")
    parser.add_argument(
        "emulators",
        nargs=2,
        metavar="CK_EMU",
        help="the baseline, then the other, each with any flags",
    )
    parser.add_argument("--arch", default="gfx942")
    parser.add_argument("--threads", default="1")
    parser.add_argument("--bits", default="18", help="an array has 2^BITS words")
    parser.add_argument("--launches", default="3", help="of each kind, in one run")
    parser.add_argument("--runs", type=int, default=10)
    args = parser.parse_args()

    times: dict[str, tuple[list[int], list[int]]] = {}
    checksums: dict[str, set[str]] = {}
    for _ in range(args.runs):
        for side, emulator in enumerate(args.emulators):
            command = [*shlex.split(emulator), "--arch", args.arch, "--threads", args.threads]
            command += ["--", args.program, args.bits, args.launches]
            for line in subprocess.check_output(command, text=True).splitlines():
                kind, microseconds, _unit, checksum = line.split()
                times.setdefault(kind, ([], []))[side].append(int(microseconds))
                checksums.setdefault(kind, set()).add(checksum)
    for kind, (baseline, other) in times.items():
        note = "" if len(checksums[kind]) == 1 else "  the results differ"
        ratio = min(other) / min(baseline)
        print(f"{kind:16} {min(baseline):8} us {min(other):8} us  {ratio:.2f}{note}")
    return 0 if all(len(found) == 1 for found in checksums.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
