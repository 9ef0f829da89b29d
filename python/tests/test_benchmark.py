"""script/benchmark.py accepts our results and rejects wrong ones. Nothing is timed here."""

import ctypes
import importlib
import sys
from pathlib import Path

import ck_tile
import pytest
import torch
from support import DEVICE
from test_kv_cache import cache_type

sys.path.append(str(Path(__file__).parents[2] / "script"))
benchmark, attention, cache, products, rows = (
    importlib.import_module(f"benchmark{name}")
    for name in ["", "s.attention", "s.cache", "s.products", "s.rows"]
)
LIBRARY = Path(ck_tile.__file__).parents[2] / "lib/libck_tile_gemm.so"
HEADS = attention.Heads(4, 2, 64)
CONTESTS = {
    "gemm": lambda: products.gemm(LIBRARY, "bf16", "RC", 70, 40, 96),
    "gemm_int8": lambda: products.gemm(LIBRARY, "int8", "RC", 20, 64, 128),
    "gemm_block_scaled": lambda: products.block_scaled(LIBRARY, 20, 128, 256),
    "four_bit": lambda: products.four_bit(3, 128, 256),
    "grouped": lambda: products.grouped(False, 3, 80, 64, 64),
    "grouped_gradient": lambda: products.grouped(True, 3, 80, 64, 64),
    "moe": lambda: products.mixture_of_experts(5, 4, 2, 64, 64),
    "rms_norm": lambda: products.rms_norm(9, 768),
    "forward": lambda: attention.dense(False, 2, 70, HEADS, causal=True, window=9, softcap=3),
    "backward": lambda: attention.dense(True, 2, 70, HEADS, heads_first=True, dropout=0.1),
    "packed": lambda: attention.packed(True, [50, 1, 30], HEADS, True),
    "block_sparse": lambda: attention.block_sparse(False, 384, attention.Heads(1, 1, 64), 0.3),
    "decode": lambda: cache.dense_decode(2, 100, HEADS),
    "paged_decode": lambda: cache.paged_decode(2, [90, 5], HEADS, 16),
    "fp8_cache": lambda: cache.paged_decode(1, [90, 5], HEADS, 16, "fp8"),
    "pages_of_one_row": lambda: cache.paged_decode(1, [90, 5], HEADS, 16, "rows"),
    "paged_prefill": lambda: cache.paged_prefill([40, 1], [90, 5], HEADS, 16),
    "latent_decode": lambda: cache.latent_decode(1, 4, 2, 128),
}


@pytest.fixture
def shared_tensors(monkeypatch):
    """The benchmark hands addresses to a C function, so ck-emu must be told of their tensors."""
    if not LIBRARY.exists():
        pytest.skip("the package is not in a build tree with the target `benchmark`")
    library, address_of, shared = ctypes.CDLL(str(LIBRARY)), torch.Tensor.data_ptr, {}

    def share(x):
        if x.is_cpu and x.nbytes and address_of(x) not in shared:
            shared[address_of(x)] = x
            library.hipHostRegister(ctypes.c_void_p(address_of(x)), ctypes.c_size_t(x.nbytes), 0)
        return address_of(x)

    monkeypatch.setattr(torch.Tensor, "data_ptr", share)
    yield library
    for address in shared:
        library.hipHostUnregister(ctypes.c_void_p(address))


@pytest.mark.regression
@pytest.mark.parametrize("name", CONTESTS)
def test_a_check_passes_our_result_and_fails_one_with_a_wrong_element(name, request, monkeypatch):
    library = request.getfixturevalue("shared_tensors") if name.startswith("gemm") else None
    if name == "block_sparse":
        request.getfixturevalue("block_sparse_kernels")
    monkeypatch.setattr(cache, "eight_bit_float", cache_type)
    with torch.device(DEVICE):
        contest = CONTESTS[name]()
        result = contest.contenders[benchmark.OURS]()
        if library and DEVICE.type == "cpu":
            assert library.hipDeviceSynchronize() == 0
        assert contest.check(benchmark.OURS, result)
        last = result if isinstance(result, torch.Tensor) else result[-1]
        last.detach()[(-1,) * last.dim()] += last.detach().abs().max()
        assert not contest.check(benchmark.OURS, result)


def test_each_recorded_time_belongs_to_one_shape():
    entries = [*rows.attention_rows([]), *rows.cache_rows([]), *rows.layer_rows(LIBRARY)]
    shapes = [entry[:2] for entry in entries]
    recorded = benchmark.recorded_times("NVIDIA H100 80GB HBM3")
    assert recorded and all(shapes.count(shape) == 1 for shape in recorded)
    assert not benchmark.recorded_times("AMD Instinct MI300X")
