"""The library's attention calls through ctypes. Imports nothing of PyTorch.

The structures mirror ck_tile/ops/fmha/parameters.hpp and api/arguments.hpp, but start as zeros.
"""

import ctypes
import functools
import os
from collections.abc import Callable
from ctypes import c_bool, c_float, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

DATA_TYPES = {"fp32": 0, "tf32": 1, "fp16": 2, "bf16": 3, "fp8_fnuz": 4, "fp8_ocp": 6}


def structure(name: str, **fields: Any) -> Any:
    # With slots, a misspelt field is an error instead of a new attribute.
    return type(name, (ctypes.Structure,), {"_fields_": list(fields.items()), "__slots__": ()})


# fmt: off
Shape = structure(
    "Shape", batch=c_int32, heads=c_int32, heads_k=c_int32, seqlen_q=c_int32, seqlen_k=c_int32,
    head_dim=c_int32, head_dim_v=c_int32)
Tensor = structure(
    "Tensor", data=c_void_p, batch=c_int64, head=c_int64, row=c_int64, column=c_int64)
Values = structure("Values", data=c_void_p, batch_stride=c_int64, head_stride=c_int64)
Lengths = structure(
    "Lengths", cu_seqlens=c_void_p, total_rows=c_int32, used=c_void_p, appended=c_int32)
Mask = structure("Mask", left=c_int32, right=c_int32, corner=c_int32)
Scores = structure(
    "Scores", scale=c_float, soft_cap=c_float, bias=Tensor, alibi_slopes=Values, sinks=c_void_p)
Dropout = structure(
    "Dropout", probability=c_float, seed=c_uint64, offset=c_uint64, seed_pointer=c_void_p,
    offset_pointer=c_void_p)
KvCache = structure(
    "KvCache", entries=c_int32, batch_index=c_void_p, page_table=c_void_p,
    page_table_stride=c_int64, page_size=c_int32, page_table_rows=c_int32)
Scales = structure("Scales", q=Values, k=Values, v=Values, o=Values)
Rotary = structure(
    "Rotary", dim=c_int32, interleaved=c_bool, cos=c_void_p, sin=c_void_p, positions=c_int32,
    row_stride=c_int64)
Workspace = structure("Workspace", data=c_void_p, bytes=c_size_t)
Span = structure("Span", data=c_void_p, size=c_size_t)
FwdArgs = structure(
    "FwdArgs", type=c_int32, output_type=c_int32, shape=Shape, q=Tensor, k=Tensor, v=Tensor,
    o=Tensor, lse=Values, mask=Mask, scores=Scores, dropout=Dropout, queries=Lengths, keys=Lengths,
    cache=KvCache, scales=Scales, variant=c_void_p, splits=c_int32, workspace=Workspace,
    config=c_void_p, tuning=Span)
BwdArgs = structure(
    "BwdArgs", forward=FwdArgs, d_o=Tensor, d_lse=Values, d_q=Tensor, d_k=Tensor, d_v=Tensor,
    d_bias=Tensor, d_sinks=c_void_p, deterministic=c_bool, workspace=Workspace,
    config=c_void_p, tuning=Span)
AppendKvArgs = structure(
    "AppendKvArgs", type=c_int32, shape=Shape, new_rows=c_int32, new_k=Tensor, new_v=Tensor,
    k=Tensor, v=Tensor, used=c_void_p, cache=KvCache, rotary=Rotary, q=Tensor, rotated_q=Tensor,
    queries_advance=c_bool)
# fmt: on


@functools.cache
def library() -> ctypes.CDLL:
    """The installed library, or the one that CK_TILE_ATTENTION_LIBRARY names."""
    installed = Path(__file__).with_name("libck_tile_attention.so")
    path = os.environ.get("CK_TILE_ATTENTION_LIBRARY", str(installed))
    loaded = ctypes.CDLL(path)
    loaded.ck_tile_message.restype = ctypes.c_char_p
    sizes = (c_size_t * 3)()
    loaded.ck_tile_fmha_argument_bytes(sizes)
    if list(sizes) != [ctypes.sizeof(args) for args in (FwdArgs, BwdArgs, AppendKvArgs)]:
        raise ImportError(f"{path} was built from another version of ck_tile")
    return loaded


def check(code: int) -> None:
    if code != 0:
        error = {1: ValueError, 2: NotImplementedError}.get(code, RuntimeError)
        raise error(f"ck_tile: {library().ck_tile_message().decode()}")


def run(
    call: str,
    args: Any,
    stream: int,
    allocate: Callable[[int], int] | None = None,
    append: Any = None,
) -> None:
    """Enqueues fmha_<call>. `allocate` gives the address of a workspace of so many bytes.

    `append` goes first, once sizing the workspace has shown that the call will not be refused.
    """
    if allocate is not None:
        size = c_size_t()
        check(library()[f"ck_tile_fmha_{call}_workspace"](ctypes.byref(args), ctypes.byref(size)))
        args.workspace = Workspace(allocate(size.value) if size.value else None, size.value)
    if append is not None:
        run("append_kv", append, stream)
    check(library()[f"ck_tile_fmha_{call}"](ctypes.byref(args), c_void_p(stream)))
