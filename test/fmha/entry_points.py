#!/usr/bin/env python3
"""Runs the PyTorch package's native library through its ctypes layer, with no PyTorch.

Usage: entry_points.py LIBRARY. With Q = 0 every visible key weighs the same, so sums are known.
"""

import ctypes
import math
import os
import struct
import sys
import unittest
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parents[2] / "example/pytorch/ck_tile_attention"))
os.environ["CK_TILE_ATTENTION_LIBRARY"] = sys.argv.pop(1)

import native  # noqa: E402

hip = native.library()  # its handle also finds the runtime that it links
D, BF16 = 64, native.DATA_TYPES["bf16"]


def allocate(size):
    address = c_void_p()
    assert hip.hipMalloc(byref(address), c_size_t(size)) == 0
    return address.value


def upload(data):
    address = allocate(len(data))
    assert hip.hipMemcpy(c_void_p(address), data, c_size_t(len(data)), 1) == 0
    return address


def download(address, size):
    data = ctypes.create_string_buffer(size)
    assert hip.hipMemcpy(data, c_void_p(address), c_size_t(size), 2) == 0
    return data.raw


def tensor(rows):
    """One bf16 head, each of whose rows repeats a value."""
    data = b"".join(struct.pack("f", value)[2:] * D for value in rows)
    return native.Tensor(upload(data), 0, 0, D, 1)


def last_column(of, rows):
    halves = struct.unpack(f"{rows * D}H", download(of.data, 2 * rows * D))
    return [struct.unpack("f", struct.pack("I", x << 16))[0] for x in halves[D - 1 :: D]]


def forward_args(values, queries):
    return native.FwdArgs(
        type=BF16,
        output_type=BF16,
        shape=(1, 1, 1, queries, len(values), D, D),
        q=tensor([0] * queries),
        k=tensor([1] * len(values)),
        v=tensor(values),
        o=tensor([math.nan] * queries),
        lse=(allocate(4 * queries),),
        mask=(-1, 0),
    )


class EntryPoints(unittest.TestCase):
    def test_forward_and_backward(self):
        forward = forward_args([2, 6], 2)
        native.run("fwd", forward, 0, allocate)
        self.assertEqual(last_column(forward.o, 2), [2, 4])
        self.assertAlmostEqual(
            struct.unpack("2f", download(forward.lse.data, 8))[1], math.log(2), 5
        )
        gradients = {name: tensor([math.nan] * 2) for name in ("d_q", "d_k", "d_v")}
        backward = native.BwdArgs(forward, tensor([1, 8]), deterministic=True, **gradients)
        native.run("bwd", backward, 0, allocate)
        self.assertEqual(last_column(backward.d_v, 2), [5, 4])
        self.assertEqual(last_column(backward.d_k, 2), [0, 0])

    def test_append_then_decode_in_splits(self):
        forward = forward_args([1, 2, 3, math.nan, math.nan], 1)
        used = upload(struct.pack("i", 3))
        cache = {"k": forward.k, "v": forward.v, "used": used}
        append = native.AppendKvArgs(BF16, forward.shape, 1, tensor([0]), tensor([10]), **cache)
        native.run("append_kv", append, 0)
        forward.keys, forward.splits = native.Lengths(used=used, appended=1), 2
        native.run("fwd", forward, 0, allocate)
        self.assertEqual(last_column(forward.o, 1), [4])

    def test_rows_outside_every_sequence_are_filled(self):
        forward = forward_args([math.nan, 2, 6, math.nan, math.nan], 4)
        forward.shape.seqlen_q = forward.shape.seqlen_k = 2
        starts = upload(struct.pack("2i", 1, 3))
        forward.queries, forward.keys = native.Lengths(starts, 4), native.Lengths(starts, 5)
        native.run("fwd", forward, 0, allocate)
        self.assertEqual(last_column(forward.o, 4), [0, 2, 4, 0])
        lse = struct.unpack("4f", download(forward.lse.data, 16))
        self.assertEqual([x == -math.inf for x in lse], [True, False, False, True])
        gradients = {name: tensor([math.nan] * 5) for name in ("d_q", "d_k", "d_v")}
        backward = native.BwdArgs(forward, tensor([math.nan, 1, 8, math.nan]), **gradients)
        native.run("bwd", backward, 0, allocate)
        self.assertEqual(last_column(backward.d_v, 5), [0, 5, 4, 0, 0])
        self.assertEqual(last_column(backward.d_k, 5), [0] * 5)
        d_q = last_column(backward.d_q, 5)
        self.assertEqual((d_q[0], d_q[3]), (0, 0))
        self.assertTrue(math.isnan(d_q[4]), "a row past the end of dQ was written")

    def test_refusals_name_the_argument(self):
        forward = forward_args([1], 1)
        forward.dropout.probability = 1
        with self.assertRaisesRegex(ValueError, "dropout.probability is 1"):
            native.run("fwd", forward, 0, allocate)


if __name__ == "__main__":
    unittest.main()
