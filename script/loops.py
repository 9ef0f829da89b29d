"""What count_loops.py and estimate_loops.py share: the kernels of example/loops/loops.hip, their
steady state on ck-emu, and the tables of docs/performance.md."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/performance.md"

Launch = dict[str, Any]


@dataclass(frozen=True)
class Kernel:
    name: str  # as loops.hip knows it, with its WIDTH and LENGTH
    title: str
    width: int
    length: int  # run at this and at twice this


def attention(name: str, width: int, length: int, variants: dict[str, str]) -> list[Kernel]:
    title = f"Attention {name}"
    return [
        Kernel(name, title, width, length),
        Kernel(f"{name}_causal", f"{title}, causal", 1, 1536),
        Kernel(f"{name}_grouped", f"{title}, grouped", width, length // 2),
        Kernel(f"{name}_packed", f"{title}, packed", width * 2, length),
        *(
            Kernel(f"{name}_{v}", f"{title}, {words}", width, length)
            for v, words in variants.items()
        ),
    ]


HEAD_DIMS = {"d64": "d 64", "d192": "d 192 and 128", "d256": "d 256"}
FEATURES = {"capped": "soft cap", "dropout": "dropout"}
PAGED = {"paged": "pages of 16"}
KERNELS = {
    kernel.name: kernel
    for kernel in [
        Kernel("gemm", "GEMM, K-contiguous", 512, 512),
        Kernel("gemm_rr", "GEMM, B row major", 512, 512),
        Kernel("gemm_cc", "GEMM, A column major", 512, 512),
        Kernel("gemm_cr", "GEMM, both", 512, 512),
        # Where 8-bit floats are widened, a copy pays from this width on.
        Kernel("gemm_fp8", "GEMM, fp8", 1024, 512),
        Kernel("gemm_bf8", "GEMM, bf8", 1024, 512),
        Kernel("block_fp8", "Block-scaled fp8", 512, 2048),
        Kernel("block_ocp_fp8", "Block-scaled fp8, OCP", 512, 2048),
        Kernel("mxfp8", "MXFP8", 512, 2048),
        Kernel("mxfp4", "MXFP4", 512, 2048),
        *attention("forward", 1024, 1024, PAGED | HEAD_DIMS | {"fp8": "fp8"} | FEATURES),
        # The work before and after the loop is shared over all the keys, so they are not fewer.
        *attention("backward", 1536, 512, HEAD_DIMS | FEATURES),
        Kernel("decode", "Decode", 12, 1024),
        Kernel("decode_paged", "Decode, pages of 16", 12, 1024),
        Kernel("decode_mla", "MLA decode, 16 heads", 2, 2048),
    ]
}


@dataclass
class SteadyState:
    """A kernel's launches at two lengths, and the useful work that the longer has more."""

    short: list[Launch]
    long: list[Launch]
    useful: float

    def gained(self, measure: Callable[[Launch], float]) -> float:
        return sum(map(measure, self.long)) - sum(map(measure, self.short))


@cache
def toolchain() -> list[str]:
    """The HIP compiler and the root of ROCm."""
    script = 'source script/common.sh; find_hip; printf "%s\\n" "$hip_compiler" "$rocm"'
    return subprocess.check_output(["bash", "-c", script], cwd=ROOT, text=True).splitlines()


def compile_command(target: str) -> list[str]:
    flags = f"-x hip -std=c++20 -O3 -c --offload-arch={target} -DCK_TILE_TARGETS={target}"
    return [toolchain()[0], *flags.split(), f"-I{ROOT / 'include'}"]


def build(target: str, names: Iterable[str]) -> Path:
    """A program that has those kernels. With ccache, only a change compiles them again."""
    print(f"== Compiling for {target}", file=sys.stderr)
    compiler, rocm = toolchain()
    program = ROOT / "build" / target / "bin/loops"
    program.parent.mkdir(parents=True, exist_ok=True)
    source = ["example/loops/loops.hip", "-gline-tables-only", f'-DLOOPS="{" ".join(names)}"']
    output = ["-MD", "-MF", f"{program}.d", "-o", f"{program}.o"]
    command = ["script/cached.sh", *compile_command(target), *source, *output]
    subprocess.run(command, cwd=ROOT, check=True)
    libraries = [f"-L{rocm}/lib", f"-Wl,-rpath,{rocm}/lib", "-lamdhip64"]
    subprocess.run([compiler, f"{program}.o", *libraries, "-o", str(program)], check=True)
    return program


def run(program: Path, target: str, kernel: Kernel, flags: Sequence[str] = ()) -> SteadyState:
    print(f"== Running {kernel.name} on {target}", file=sys.stderr)
    emulator = os.environ.get("CK_TILE_EMULATOR", ROOT / "build/emulator/bin/ck-emu")

    def at(length: int) -> tuple[list[Launch], float]:
        with tempfile.NamedTemporaryFile() as report:
            # With one compute unit, the library chooses as it does for a call that fills a device.
            options = ["--arch", target, "--compute-units", 1, "--report", report.name, *flags]
            command = [emulator, *options, "--", program, kernel.name, kernel.width, length]
            useful = float(subprocess.check_output(list(map(str, command))))
            launches: list[Launch] = json.load(report)["launches"]
        if kernel.name.startswith("backward"):
            # The forward call comes first, and packed sequences end it with a second kernel.
            launches = launches[2 if kernel.name.endswith("packed") else 1 :]
        return launches, useful

    (short, less), (long, more) = at(kernel.length), at(2 * kernel.length)
    return SteadyState(short, long, more - less)


def locate_table(lines: list[str], heading: Sequence[str]) -> slice:
    start = lines.index(format_row(heading))
    return slice(start, [*lines, ""].index("", start))


def format_row(cells: Sequence[object]) -> str:
    return "|" + "".join(f" {cell} |" if cell != "" else " |" for cell in cells)


def published_rows(heading: Sequence[str]) -> list[list[str]]:
    """The cells of the table of docs/performance.md that has this heading."""
    lines = PAGE.read_text().splitlines()
    rows = lines[locate_table(lines, heading)][2:]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows]


def show_table(heading: Sequence[str], rows: Sequence[Sequence[object]], update: bool) -> None:
    """Prints a table. With `update`, it also replaces the one in docs/performance.md."""
    table = [format_row(heading), "|---" * len(heading) + "|", *map(format_row, rows)]
    print(*table, "", sep="\n", flush=True)
    if update:
        lines = PAGE.read_text().splitlines()
        lines[locate_table(lines, heading)] = table
        PAGE.write_text("\n".join(lines) + "\n")
