"""Devices, streams and runtimes."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import ck_tile
import pytest
import torch
from ck_tile._runtime import hip_runtimes
from ck_tile_attention import flash_attn_func, flash_attn_varlen_func, flash_attn_with_kvcache
from support import DEVICE, assert_equal, inputs, ints, randn

on_gpu = pytest.mark.skipif(DEVICE.type != "cuda", reason="needs a GPU")
on_emulator = pytest.mark.skipif(DEVICE.type != "cpu", reason="needs ck-emu")


def error_of(code, environment=None):
    """The last line that a new Python prints as it fails."""
    run = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 1, run.stderr
    return run.stderr.splitlines()[-1]


@pytest.mark.regression
def test_a_cpu_tensor_is_refused_outside_the_emulator():
    environment = {name: x for name, x in os.environ.items() if not name.startswith("CK_EMU")}
    code = "import ck_tile, torch; ck_tile.linear(torch.ones(8, 8), torch.ones(8, 8))"
    assert "x is on cpu; it must be on a GPU" in error_of(code, environment)


@on_emulator
def test_a_second_hip_runtime_is_refused(tmp_path):
    # It stands for the runtime of a PyTorch whose ROCm is another, so its soname differs too.
    other = tmp_path / "libamdhip64.so.5"
    shutil.copy(hip_runtimes()[0], other)
    code = f"""
import mmap, sys, types
sys.modules["torch"] = types.SimpleNamespace(__version__="2.5+rocm5")
file = open("{other}")
theirs = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
import ck_tile"""
    message = error_of(code)
    assert message.startswith(f"ImportError: ck_tile loads the HIP runtime {hip_runtimes()[0]}")
    assert f"PyTorch 2.5+rocm5 uses {other}" in message


def test_a_missing_pytorch_is_explained():
    code = "import sys; sys.modules['torch'] = None; import ck_tile_attention"
    assert "Install the build for your GPU" in error_of(code)


@pytest.mark.regression
def test_tensors_are_read_without_dlpack_as_an_older_pytorch_needs():
    code = """
import torch
torch.Tensor.__dlpack_c_exchange_api__ = None
import ck_tile
x = torch.randn(9, 32, device=ck_tile.default_device()).bfloat16()[1:, 8:24]
torch.testing.assert_close(ck_tile.linear(x, x), x @ x.T)
assert ck_tile.linear(x[:0], x).shape == (0, 8)"""
    subprocess.run([sys.executable, "-c", code], check=True)


def serving_step():
    """A function that takes every path through the bindings, and the tensors that it reads."""
    q, k, v = tensors = inputs(2, 8, 32)
    starts, used, slots = ints([0, 3, 8]), ints([9, 20]), ints([1, 0])
    new, weight, d_out = randn(2, 1, 2, 64), randn(64, 64), randn(*q.shape)
    caches = [x.detach().clone() for x in (k, v)]

    def step():
        out = flash_attn_func(q, k, v, causal=True, deterministic=True)
        found = [out, *torch.autograd.grad(out, tensors, d_out)]
        with torch.no_grad():
            found.append(flash_attn_varlen_func(q[0], k[0], v[0], starts, starts, 8, 8))
            lengths = {"cache_seqlens": used, "cache_batch_idx": slots, "cache_leftpad": slots}
            found.append(flash_attn_with_kvcache(q, *caches, new, new, num_splits=2, **lengths))
            return [*found, ck_tile.linear(q, weight)]

    return step, q, starts, used


@on_emulator
def test_the_path_for_a_gpu_uses_the_current_stream_and_can_be_captured(monkeypatch):
    """PyTorch's side of a GPU is mocked. The stream and the graph are the emulator's."""
    hip = ctypes.CDLL(hip_runtimes()[0])
    stream, graph, executable = (ctypes.c_void_p() for _ in range(3))
    assert hip.hipStreamCreateWithFlags(ctypes.byref(stream), 1) == 0
    step, q, starts, used = serving_step()
    seen, devices = [], [0]

    def exchange(device):
        devices.append(device)
        return devices[-2]

    def current_stream(device):
        assert device == devices[-1] == 3
        return stream.value

    with monkeypatch.context() as patch:
        patch.setattr(torch.Tensor, "is_cuda", True)
        patch.setattr(torch.Tensor, "get_device", lambda x: seen.append(x.untyped_storage()) or 3)
        patch.setattr(torch._C, "_cuda_exchangeDevice", exchange, raising=False)
        patch.setattr(torch._C, "_cuda_maybeExchangeDevice", exchange, raising=False)
        patch.setattr(torch._C, "_cuda_getCurrentRawStream", current_stream, raising=False)
        assert hip.hipStreamBeginCapture(stream, 0) == 0
        outputs = step()
        with pytest.raises(ValueError, match="^weight is"):
            ck_tile.linear(q, randn(8, 64).half())
        assert hip.hipStreamEndCapture(stream, ctypes.byref(graph)) == 0
    assert devices == [0, *[3, 0] * 6]

    q.detach().normal_()
    starts[1], used[0] = 6, 5
    memory = {storage.data_ptr(): storage.nbytes() for storage in seen if storage.nbytes()}
    for start, size in memory.items():
        assert hip.hipHostRegister(ctypes.c_void_p(start), ctypes.c_size_t(size), 0) == 0
    assert hip.hipGraphInstantiateWithFlags(ctypes.byref(executable), graph, ctypes.c_uint64()) == 0
    assert hip.hipGraphLaunch(executable, stream) == 0
    for start in memory:
        assert hip.hipHostUnregister(ctypes.c_void_p(start)) == 0
    assert_equal(outputs, step())


@on_gpu
def test_calls_follow_the_current_stream():
    q, k, v = (x.detach() for x in inputs())
    expected, late = flash_attn_func(q, k, v), torch.zeros_like(q)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        out = flash_attn_func(late.copy_(q), k, v)
    torch.cuda.synchronize()
    assert_equal([out], [expected])


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_calls_follow_their_tensors_device():
    results = []
    for device in (0, 1):
        tensors = [x.to(device) for x in inputs()]
        out = flash_attn_func(*tensors, deterministic=True)
        results.append([x.cpu() for x in (out, *torch.autograd.grad(out, tensors, out))])
        assert torch.cuda.current_device() == 0
    assert_equal(*results)
    with pytest.raises(ValueError, match="^k is on cuda:0; it must be on cuda:1"):
        flash_attn_func(tensors[0], *inputs()[1:])


TWO_RANKS = [
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]


@pytest.mark.regression
@pytest.mark.parametrize(
    "command",
    [
        ["train.py", "--steps=3", "--batch=1", "--length=32"],
        [*TWO_RANKS, "sharded_attention.py", "--rows=40"],
        [*TWO_RANKS, "sharded_experts.py", "--tokens=12", "--hidden=32"],
    ],
    ids=["train", "sharded_attention", "sharded_experts"],
)
def test_the_examples_match(command):
    folder = Path(__file__).resolve().parents[2] / "example/pytorch"
    subprocess.run([sys.executable, *command], cwd=folder, check=True)
