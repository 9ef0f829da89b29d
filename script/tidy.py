#!/usr/bin/env python3
"""Runs clang-tidy once on each C++ and HIP source of the repository, or on those named.

It needs the trees that script/lint.sh configures. A HIP source is read in its host pass, which
holds the kernels too. What only a device pass sees is read through core.hpp, once for each target.
"""

import argparse
import functools
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
AMD_TARGETS = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"]
DEFAULT_FLAGS = [
    "-std=c++20",
    *(f"-I{ROOT / name}" for name in ("include", "instances", "example", "test")),
]


def tracked_sources() -> list[Path]:
    command = ["git", "ls-files", "-z", "*.cpp", "*.hip", ":!*/compile_fail/*"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if name]


def recorded_flags(trees: list[Path]) -> dict[Path, list[str]]:
    """The flags that matter to parsing, from the first command that compiles each file."""
    flags: dict[Path, list[str]] = {}
    for tree in trees:
        for entry in json.loads((tree / "compile_commands.json").read_text()):
            words = shlex.split(entry["command"])
            kept = [
                word
                for before, word in zip(words, words[1:], strict=False)
                if word.startswith(("-D", "-I", "-std=", "-m", "-isystem")) or before == "-isystem"
            ]
            flags.setdefault(Path(entry["file"]), [word for word in kept if word != "-mllvm"])
    return flags


@functools.cache
def binding_flags() -> list[str]:
    """Where the headers of Python, and of the linters' copy of nanobind, are."""
    code = "import nanobind, sysconfig\n"
    code += "print(nanobind.include_dir())\nprint(sysconfig.get_path('include'))"
    folders = subprocess.check_output([ROOT / "build/lint/bin/python", "-c", code], text=True)
    return [f"-isystem{folder}" for folder in folders.splitlines()]


def tidy(job: tuple[Path, list[str]]) -> bool:
    source, flags = job
    command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(source)]
    result = subprocess.run([*command, "--", *flags], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(f"{source}:\n{result.stdout}{result.stderr}", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rocm", type=Path, required=True, help="the ROCm root")
    parser.add_argument("--tree", type=Path, action="append", required=True, help="a build tree")
    parser.add_argument("sources", type=Path, nargs="*")
    args = parser.parse_args()

    recorded = recorded_flags(args.tree)
    headers = ["-isystem", str(args.rocm / "include")]
    hip = [*headers, "-x", "hip", f"--rocm-path={args.rocm}"]
    jobs = []
    for source in [path.resolve() for path in args.sources] or tracked_sources():
        language = [*hip, "--cuda-host-only"] if source.suffix == ".hip" else headers
        if source.is_relative_to(ROOT / "python/native"):
            language = [*language, *binding_flags()]
        jobs.append((source, [*recorded.get(source, DEFAULT_FLAGS), *language]))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        core = Path(folder) / "core.hip"
        core.write_text('#include "ck_tile/core.hpp"\n')
        for target in [] if args.sources else AMD_TARGETS:
            device_pass = ["--cuda-device-only", f"--offload-arch={target}"]
            jobs.append((core, [*DEFAULT_FLAGS, *hip, *device_pass]))
        failures = list(pool.map(tidy, jobs)).count(False)
    print(f"clang-tidy: {len(jobs)} runs, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
