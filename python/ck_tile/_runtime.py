"""Loads the extension module, and makes sure that it shares PyTorch's GPU runtime."""

import importlib
import re
from pathlib import Path
from typing import Any

try:
    import torch
except ModuleNotFoundError as missing:
    if missing.name != "torch":
        raise
    raise ImportError(
        "ck_tile needs PyTorch 2.5 or later. Install the build for your GPU from pytorch.org"
    ) from None


def hip_runtimes() -> list[str]:
    """The files of the HIP runtimes in this process."""
    maps = Path("/proc/self/maps").read_text()
    return sorted(set(re.findall(r" (/.*/libamdhip64[^/\n]*)$", maps, re.MULTILINE)))


def load() -> Any:
    theirs = hip_runtimes()
    try:
        module = importlib.import_module("._native", __package__)
    except ImportError as error:
        if "libamdhip64" not in str(error):
            raise
        raise ImportError(
            f"ck_tile was built for a HIP runtime that PyTorch {torch.__version__} does not bring: "
            f"{error}. Build it with the ROCm of your PyTorch, or run under ck-emu"
        ) from None
    # A second runtime seems to work on the default stream, but knows none of PyTorch's others.
    if theirs and (ours := [path for path in hip_runtimes() if path not in theirs]):
        raise ImportError(
            f"ck_tile loads the HIP runtime {ours[0]}, but PyTorch {torch.__version__} uses "
            f"{theirs[0]}. Build ck_tile with the ROCm of your PyTorch; ROCM_PATH names it"
        )
    wanted = "HIP" if torch.version.hip else "CUDA" if torch.version.cuda else module.runtime
    if wanted != module.runtime and not module.is_emulated():
        raise ImportError(
            f"ck_tile was built for {module.runtime}, but PyTorch {torch.__version__} for {wanted}"
        )
    return module


native = load()


def default_device() -> torch.device:
    """Where the operators' tensors belong: on the current GPU, or under ck-emu on the CPU."""
    if native.runtime == "HIP" and native.is_emulated():
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise RuntimeError(
            "PyTorch sees no GPU. To run without one: ck-emu --arch TARGET -- python PROGRAM"
        )
    return torch.device("cuda", torch.cuda.current_device())
