#!/usr/bin/env python3
"""Times ck_tile against PyTorch's libraries, verifies each result, and writes CSV and SVG.

Contenders take turns in one process on the same N(0, 1) inputs, with L2 flushed before each launch.
A time is the median of event times. Attention FLOPs are 4 b h s s d, halved when causal, times 2.5
for the backward pass.
"""

import argparse
import csv
import ctypes
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import torch
import torch.nn.functional as F
from benchmark_checks import attention_checks, fp8_attention_check, gemm_check
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

LARGE_GEMMS = "4096x4096x4096,8192x8192x8192,2048x14336x4096,3840x4096x2048"
SMALL_GEMMS = "1024x1024x1024,16x8192x8192"
# batch x query heads x key and value heads x length x head dimension
ATTENTIONS = "16x16x16x1024x128,4x16x16x4096x128,1x16x16x16384x128,4x32x32x4096x64,2x32x8x8192x128"
DECODES = "1x32x8x65536x128,64x32x8x4096x128"
OURS, DEVICE = "ck_tile", "cuda"


@dataclass
class Contest:
    work: float  # in 10^12 FLOPs or bytes
    contenders: dict[str, Callable[[], Any]]
    check: Callable[[str, Any], bool | None]  # None where a contender cannot be checked


def randn(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return torch.randn(*shape, device=DEVICE).to(dtype)


def fp8() -> torch.dtype:
    is_fnuz = "gfx942" in getattr(torch.cuda.get_device_properties(), "gcnArchName", "")
    return torch.float8_e4m3fnuz if is_fnuz else torch.float8_e4m3fn


def gemm(library: Path, kind: str, m: int, n: int, k: int) -> Contest:
    dtype = {"bf16": torch.bfloat16, "tf32": torch.float32}.get(kind) or fp8()
    a, b = randn(m, k, dtype=dtype), randn(n, k, dtype=dtype)
    if kind == "tf32":  # exact in tf32, so that neither side's rounding matters
        a, b = ((x.view(torch.int32) & ~0x1FFF).view(dtype) for x in (a, b))
    c = torch.empty(m, n, device=DEVICE, dtype=dtype if kind == "tf32" else torch.bfloat16)
    function = ctypes.CDLL(str(library)).ck_tile_gemm
    function.restype = ctypes.c_char_p
    pointers = [ctypes.c_void_p(x.data_ptr()) for x in (a, b, c)]
    call = partial(function, str(dtype).encode(), *pointers, *map(ctypes.c_int64, (m, n, k)))
    wanted = ctypes.c_size_t()
    call(None, wanted, ctypes.byref(wanted), None)
    workspace = torch.empty(wanted.value, dtype=torch.uint8, device=DEVICE)

    def ours() -> Tensor:
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        if failure := call(ctypes.c_void_p(workspace.data_ptr()), wanted, None, stream):
            raise RuntimeError(failure.decode())
        return c

    one = torch.ones((), device=DEVICE)
    torch.backends.cuda.matmul.allow_tf32 = kind == "tf32"

    def peer() -> Tensor:
        return torch._scaled_mm(a, b.T, one, one, out_dtype=c.dtype) if kind == "fp8" else a @ b.T

    name = "hipBLAS" if torch.version.hip else "cuBLAS"
    check = gemm_check(a, b, c.dtype, peer() if kind == "fp8" else None)
    return Contest(2e-12 * m * n * k, {OURS: ours, name: peer}, lambda _, result: check(result))


def peer_attentions(dtype: torch.dtype, **options: Any) -> dict[str, Callable[..., Tensor]]:
    """PyTorch's fused back ends, taking and giving [batch, rows, heads, columns] as ours does."""

    def attend(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with sdpa_kernel(backend):
            tensors = (x.transpose(1, 2) for x in (q, k, v))
            grouped = q.shape[2] != k.shape[2]
            out = F.scaled_dot_product_attention(*tensors, enable_gqa=grouped, **options)
            return out.transpose(1, 2)

    backends = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "flash2": SDPBackend.FLASH_ATTENTION}
    if dtype == torch.float32:
        backends = {"efficient": SDPBackend.EFFICIENT_ATTENTION}
    return {name: partial(attend, backend) for name, backend in backends.items()}


def heads_first(b: int, h: int, s: int, d: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return randn(b, h, s, d, dtype=dtype).transpose(1, 2)


def attention(
    backward: bool, dtype: torch.dtype, dropout: float, causal: bool, *shape: int
) -> Contest:
    from ck_tile._attention import Attention

    b, h, h_k, s, d = shape
    torch.backends.cuda.matmul.allow_tf32 = False
    tensors = [heads_first(b, n, s, d, dtype).requires_grad_(backward) for n in (h, h_k, h_k)]
    d_out = heads_first(b, h, s, d, dtype) if backward else None
    state = torch.randint(2**62, (2,), device=DEVICE) if dropout else None

    def ours(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        # Unlike `flash_attn_func`, this takes the dropout state that the check needs.
        right = 0 if causal else -1
        return Attention(q=q, k=k, v=v, right=right, dropout_p=dropout, dropout_state=state)()[0]

    def contender(attend: Callable[..., Tensor]) -> Callable[[], Any]:
        outs: list[Tensor] = []

        def differentiate() -> Any:
            if not outs:
                outs.append(attend(*tensors))
            return torch.autograd.grad(outs[0], tensors, d_out, retain_graph=True)

        return differentiate if backward else lambda: [attend(*tensors)]

    functions = {OURS: ours, **peer_attentions(dtype, is_causal=causal, dropout_p=dropout)}
    q, k, v = tensors
    check = attention_checks(q, k, v, d_out, causal, dropout, state)
    return Contest(
        4e-12 * b * h * s * s * d * (0.5 if causal else 1) * (2.5 if backward else 1),
        {name: contender(attend) for name, attend in functions.items()},
        # A peer's dropout mask is its own secret.
        lambda name, results: None if dropout and name != OURS else check(results),
    )


def decode(b: int, h: int, h_k: int, s: int, d: int) -> Contest:
    from ck_tile_attention import flash_attn_with_kvcache

    q, k, v = heads_first(b, h, 1, d), heads_first(b, h_k, s, d), heads_first(b, h_k, s, d)
    functions = {OURS: flash_attn_with_kvcache, **peer_attentions(q.dtype)}
    check = attention_checks(q, k, v, None, False, 0.0, None)
    contenders: Any = {name: partial(attend, q, k, v) for name, attend in functions.items()}
    return Contest(2e-12 * k.nbytes, contenders, lambda _, out: check([out]))


def fp8_attention(causal: bool, b: int, h: int, h_k: int, s: int, d: int) -> Contest:
    from ck_tile_attention import flash_attn_func

    narrow = [heads_first(b, heads, s, d, fp8()) for heads in (h, h_k, h_k)]
    q, k, v = (x.bfloat16() for x in narrow)
    contenders: Any = {
        OURS: partial(flash_attn_func, narrow[0], narrow[1], narrow[2], causal=causal),
        "ck_tile bf16": partial(flash_attn_func, q, k, v, causal=causal),
    }
    check = fp8_attention_check(q, k, v, causal)
    work = 4e-12 * b * h * s * s * d * (0.5 if causal else 1)
    return Contest(work, contenders, lambda _, out: check(out))


def contests(options: argparse.Namespace) -> Iterator[tuple[str, str, Callable[[], Contest]]]:
    """Each row's name, a shape, and how to set it up."""
    library = options.build / "lib/libck_tile_gemm.so"
    gemms = [(f"gemm_{kind}", kind, options.gemms) for kind in ("bf16", "fp8", "tf32")]
    for row, kind, shapes in [*gemms, ("gemm_bf16_small", "bf16", sizes(3, SMALL_GEMMS))]:
        for shape in shapes:
            yield row, "x".join(map(str, shape)), partial(gemm, library, kind, *shape)

    def label(shape: Any, causal: bool = False) -> str:
        return "b{} h{} hk{} s{} d{}".format(*shape) + " causal" * causal

    middle, long = sizes(5, ATTENTIONS)[1:3]
    every = [(shape, causal) for shape in options.attentions for causal in (False, True)]
    for suffix, dtype, dropout, cases in [
        ("bf16", torch.bfloat16, 0.0, every),
        ("dropout", torch.bfloat16, 0.1, [(middle, True)]),
        ("fp32", torch.float32, 0.0, [(middle, False)]),
    ]:
        for side in ("fwd", "bwd"):
            for shape, causal in cases:
                make = partial(attention, side == "bwd", dtype, dropout, causal, *shape)
                yield f"{side}_{suffix}", label(shape, causal), make
    for shape in options.decodes:
        yield "decode", label(shape), partial(decode, *shape)
    for causal in (False, True):
        yield "fwd_fp8", label(long, causal), partial(fp8_attention, causal, *long)


def time_in_turns(contenders: dict[str, Callable[[], Any]], seconds: float) -> dict[str, float]:
    """Each contender's median seconds, after a first lap that only warms up."""
    flush = torch.empty(256 << 20, dtype=torch.uint8, device=DEVICE)
    times: dict[str, list[float]] = {name: [] for name in contenders}
    names, laps, spent = list(contenders), 0, 0.0
    while laps < 2 or spent < seconds:
        # The GPU idles while a lap is queued, so that no interval includes time spent in Python.
        torch.cuda._sleep(15_000_000)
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


def measure(row: str, shape: str, contest: Contest, seconds: float) -> list[dict[str, Any]]:
    verdicts = {}
    for name, run in contest.contenders.items():
        try:
            verdicts[name] = contest.check(name, run())
        except RuntimeError as refusal:
            if name == OURS:
                raise
            print(f"{row} {shape}: {name} did not run: {str(refusal).splitlines()[0]}")
    times = time_in_turns({name: contest.contenders[name] for name in verdicts}, seconds)
    return [
        {
            "row": row,
            "shape": shape,
            "contender": name,
            "us": round(time * 1e6, 2),
            "rate": round(contest.work / time, 3),
            "unit": "TB/s" if row == "decode" else "TFLOP/s",
            "verified": {True: "yes", False: "no", None: "unchecked"}[verdicts[name]],
        }
        for name, time in times.items()
    ]


def chart(ratios: dict[str, list[float]], title: str) -> str:
    """A bar for each row's geometric mean, and a dot for each of its shapes."""
    left, width, top, step = 150, 480, 44, 26
    scale = width / max(1.2, *(1.03 * max(values) for values in ratios.values()))
    bottom = top + step * len(ratios)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="24" font-weight="bold">{escape(title)}</text>',
    ]
    for i, (row, values) in enumerate(ratios.items()):
        y, mean = top + step * i + step // 2, statistics.geometric_mean(values)
        parts += [
            f'<text x="{left - 8}" y="{y + 4}" text-anchor="end">{escape(row)}</text>',
            f'<rect x="{left}" y="{y - 8}" width="{mean * scale:.1f}" height="16" fill="#8ab4e0"/>',
            *(
                f'<circle cx="{left + x * scale:.1f}" cy="{y}" r="2.5" fill="#123"/>'
                for x in values
            ),
            f'<text x="{left + width + 16}" y="{y + 4}">{mean:.2f}</text>',
        ]
    x = left + scale
    parts += [
        f'<path d="M{x:.1f} {top}V{bottom}" stroke="#b33" stroke-dasharray="4 3"/>',
        f'<text x="{x:.1f}" y="{bottom + 18}" text-anchor="middle">fastest peer</text></svg>\n',
    ]
    return "\n".join(parts)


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
    add("--gemms", type=partial(sizes, 3), default=LARGE_GEMMS, help="MxNxK,...")
    add("--attentions", type=partial(sizes, 5), default=ATTENTIONS, help="BxHxHKxSxD,...")
    add("--decodes", type=partial(sizes, 5), default=DECODES, help="BxHxHKxSxD,...")
    add("--seconds", type=float, default=0.3, help="of timing for each shape")
    add("--output", type=Path, default=Path("benchmark"), help="gets .csv and .svg")
    options = parser.parse_args()
    options.build = options.build.resolve()
    if not (options.build / "lib/libck_tile_gemm.so").is_file():
        parser.error(f"first run cmake --build {options.build} -t benchmark")
    if not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU, and the emulator gives no times")
    return options


def main() -> int:
    options = parse_arguments()
    sys.path.insert(0, str(options.build / "python"))  # The contests import the package from there.
    chosen = [c for c in contests(options) if re.search(options.only, f"{c[0]} {c[1]}")]
    if not chosen:
        sys.exit(f"--only '{options.only}' matches no row")
    device = f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    print(device)
    ratios: dict[str, list[float]] = {}
    failures = 0
    with open(f"{options.output}.csv", "w", newline="") as file:
        table = csv.DictWriter(
            file, ["row", "shape", "contender", "us", "rate", "unit", "verified"]
        )
        table.writeheader()
        for row, shape, make in chosen:
            torch.manual_seed(0)
            try:
                ours, *peers = results = measure(row, shape, make(), options.seconds)
            except (RuntimeError, ValueError, OSError) as failure:
                print(f"{row} {shape}: FAILED: {failure}", flush=True)
                failures += 1
                continue
            table.writerows(results)
            file.flush()
            summary = ", ".join(f"{r['contender']} {r['rate']:.4g}" for r in results)
            summary += f" {ours['unit']}"
            if ours["verified"] != "yes":
                failures += 1
                summary += ": WRONG RESULT"
            elif peers:
                ratios.setdefault(row, []).append(min(p["us"] for p in peers) / ours["us"])
                summary += f": {ratios[row][-1]:.3f}"
            print(f"{row} {shape}: {summary}", flush=True)

    for row, values in ratios.items():
        print(f"{row:16} mean {statistics.geometric_mean(values):.3f}, least {min(values):.3f}")
    if ratios:
        title = f"ck_tile's speed over the fastest peer's ({device})"
        Path(f"{options.output}.svg").write_text(chart(ratios, title), encoding="utf-8")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
