#!/usr/bin/env python3
"""Checks the layer rule of docs/architecture.md. Usage: check_layers.py [ROOT]"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A header includes only its own layer and those before it. An umbrella, such as ops/gemm.hpp,
# belongs to the folder that it is named after.
LAYERS = [
    "core/config",
    "core/numeric",
    "core/container",
    "core/utility",
    "core/layout",
    "core/arch",
    "core/tensor",
    "core/pipeline/source",
    "core/pipeline/ring",
    "core/pipeline/work",
    "core",
    "host",
    "ops/common",
    "ops/reduce",
    "ops/quantize",
    "ops/norm",
    "ops/epilogue",
    "ops/gemm",
    "ops/fmha",
    "ops/moe",
    "reference",
]

# The same rule within an operator, for its folders and its headers beside them.
PARTS = {
    "ops/moe": ["activation", "kernel", "api"],
    "ops/norm": ["parameters", "config", "block", "kernel", "api"],
    "ops/gemm": [
        "warp",
        "block",
        "config",
        "quantized",
        "default_config",
        "pipeline",
        "problem",
        "kernel",
        "api",
    ],
    "ops/fmha": [
        "problem",
        "parameters",
        "block_lists",
        "dropout_mask",
        "block",
        "steps",
        "block_tables",
        "poison",
        "cache",
        "forward",
        "backward",
        "api",
    ],
}

# Schedules are written in the public API, so that a user can copy one and change it.
SCHEDULES = ("ops/gemm/pipeline/", "ops/fmha/forward/", "ops/fmha/backward/")
RAW_CONTROL = re.compile(
    r"\b(?:s_waitcnt\w*|\w+_barrier|\w+_sync_lds\w*|__sync\w+|set_warp_priority|schedule_group"
    r"|wait_for_matrix_results|publish_lds_writes|wait_bulk_store_reads|give_up_registers|claim_registers"
    r"|opaque|compute_here|keep_branch)\b"
)

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]')
COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
TARGET_SPECIFIC = re.compile(
    r"\b(?:__builtin_amdgcn_\w+|__nvvm_\w+|__(?:gfx|GFX|AMDGCN|CUDA_ARCH)\w+"
    r"|__HIP_DEVICE_COMPILE__|asm|__asm(?:__)?)\b"
)
CHIP_NAME = re.compile(r"\b(?:gfx\d\w+|sm_90a)\b")
SLOW_HEADERS = {"algorithm", "functional", "iostream", "string", "vector"}
SUFFIXES = {".hpp", ".cpp", ".hip"}


def layer_of(header: str) -> str | None:
    """The layer of a path below include/ck_tile."""
    if header == "core.hpp":
        return "core"
    stem = header.removesuffix(".hpp") + "/"
    return next((name for name in LAYERS if name != "core" and stem.startswith(name + "/")), None)


def part_of(header: str, layer: str) -> int | None:
    """The position in `PARTS` of an operator's header. Its umbrella comes last."""
    name = header.removesuffix(".hpp").removeprefix(layer).removeprefix("/").split("/")[0]
    parts = [*PARTS[layer], ""]
    return parts.index(name) if name in parts else None


def is_host_api(header: str) -> bool:
    """Whether an operator's header may use the host layer: its api folder and its umbrella."""
    return "/api/" in header or header.count("/") == 1


def include_fault(header: str, layer: str, included: str) -> str | None:
    if layer.startswith("core") and included in SLOW_HEADERS:
        return f"<{included}> is too slow to compile for core"
    if not included.startswith("ck_tile/"):
        is_ours = included.endswith(".hpp")
        return f'write "{included}" as a path from ck_tile/' if is_ours else None
    other = included.removeprefix("ck_tile/")
    other_layer = layer_of(other)
    if other_layer is None:
        return f"{included} is in no layer"
    if LAYERS.index(other_layer) > LAYERS.index(layer):
        return f"{layer} may not include {other_layer}"
    if layer == other_layer and layer in PARTS:
        own, wanted = part_of(header, layer), part_of(other, layer)
        if own is not None and wanted is not None and wanted > own:
            return f"{layer}/{PARTS[layer][own]} may not include {included}, which is above it"
    if layer == "reference" and other_layer.startswith("ops"):
        return "a reference may not include an operator"
    uses_host = other_layer == "host" or (other_layer.startswith("ops") and "/api/" in other)
    if layer.startswith("ops") and uses_host and not is_host_api(header):
        return f"only an operator's api folder may include {included}"
    return None


def library_fault(header: str, layer: str, included: str | None, code: str) -> str | None:
    if included:
        return include_fault(header, layer, included)
    if layer == "core/config":  # Only this macro tells nvcc's own pass from its host compiler's.
        code = code.replace("__CUDA_ARCH__", "")
    if layer != "core/arch" and (found := TARGET_SPECIFIC.search(code)):
        return f"{found[0]} belongs in core/arch"
    if layer.startswith("ops") and not is_host_api(header) and (found := CHIP_NAME.search(code)):
        return f"an operator asks about capabilities, not for {found[0]}"
    if header.startswith(SCHEDULES):
        if found := RAW_CONTROL.search(code):
            return f"a schedule leaves {found[0]} to its ring or its product"
        if re.search(r"\bdetail\b", code):
            return "a schedule uses only public names, and nothing of detail"
    return None


def lines_of(path: Path) -> Iterator[tuple[int, str | None, str]]:
    """Each line's number, what it includes, and its code without comments and strings."""
    text = path.read_text(encoding="utf-8")
    code = COMMENT_OR_STRING.sub(lambda match: "\n" * match[0].count("\n"), text)
    for number, (line, bare) in enumerate(zip(text.split("\n"), code.split("\n"), strict=True), 1):
        include = INCLUDE.match(line)
        yield number, include[1] if include else None, bare


def sources(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in SUFFIXES)


def faults(root: Path) -> Iterator[tuple[Path, int, str]]:
    library = root / "include/ck_tile"
    for path in sources(library):
        header = path.relative_to(library).as_posix()
        layer = layer_of(header)
        if layer is None or (layer in PARTS and part_of(header, layer) is None):
            yield path, 1, "this folder is in no layer"
            continue
        for number, included, code in lines_of(path):
            if fault := library_fault(header, layer, included, code):
                yield path, number, fault
    for path in sources(root / "example") + sources(root / "instances"):
        for number, _, code in lines_of(path):
            if found := TARGET_SPECIFIC.search(code):
                yield path, number, f"{found[0]} belongs in core/arch"
    for path in sources(root / "emulator"):
        for number, included, _ in lines_of(path):
            if included and "ck_tile/" in included:
                yield path, number, "the emulator shares nothing with the library"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    if not (root / "include/ck_tile").is_dir():
        sys.exit(f"error: {root} has no include/ck_tile")
    found = list(faults(root))
    for path, number, fault in found:
        print(f"{path.relative_to(root)}:{number}: error: {fault}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
