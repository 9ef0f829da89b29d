"""One piece of work, those who compete at it, and how they are timed."""

import importlib
import importlib.util
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

OURS = "ck_tile"


@dataclass
class Contest:
    work: float  # FLOPs, or bytes if `unit` says so
    contenders: dict[str, Callable[[], Any]]
    check: Callable[[str, Any], bool | None]  # None where a contender cannot be checked
    unit: str = "TFLOP/s"


def randn(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return torch.randn(*shape).to(dtype)


def eight_bit_float(bits: str = "e4m3") -> torch.dtype:
    if torch.version.hip and "gfx942" in torch.cuda.get_device_properties().gcnArchName:
        return getattr(torch, f"float8_{bits}fnuz")
    return torch.float8_e4m3fn if bits == "e4m3" else torch.float8_e5m2


def installed(name: str) -> Any:
    """A peer's module, or None."""
    return importlib.util.find_spec(name) and importlib.import_module(name)


def time_in_turns(contenders: dict[str, Callable[[], Any]], seconds: float) -> dict[str, float]:
    """Each contender's median seconds, after a first lap that only warms up."""
    flush = torch.empty(256 << 20, dtype=torch.uint8)
    times: dict[str, list[float]] = {name: [] for name in contenders}
    names, laps, spent = list(contenders), 0, 0.0
    while laps < 2 or spent < seconds:
        # The GPU idles while a lap is queued, so that no interval includes time spent in Python.
        torch.cuda._sleep(20_000_000)
        marks = []
        for turn in range(6):
            for name in names if turn % 2 else reversed(names):
                start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
                flush.zero_()
                start.record()
                contenders[name]()
                stop.record()
                marks.append((name, start, stop))
        torch.cuda.synchronize()
        if laps > 0:
            for name, start, stop in marks:
                times[name].append(start.elapsed_time(stop) / 1e3)
            spent += marks[0][1].elapsed_time(marks[-1][2]) / 1e3
        laps += 1
    return {name: statistics.median(values) for name, values in times.items()}
