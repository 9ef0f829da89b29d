"""tile_example_gemm_universal as users run it. Usage: example_test.py COMMAND..."""

import json
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

COMMAND = sys.argv[1:]
SMALL = ("-prec=bf16", "-m=33", "-n=40", "-k=72")
SKIPPED, REFUSED = 77, 255


def write_tensors(path, tensors):
    header, data = {}, b""
    for name, (shape, values) in tensors.items():
        offsets = [len(data), len(data) + 4 * len(values)]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
        data += struct.pack(f"<{len(values)}f", *values)
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def read_tensors(path):
    blob = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", blob)[0]
    header = json.loads(blob[8:start])
    header.pop("__metadata__", None)
    return {
        name: (entry["dtype"], entry["shape"], blob[start:][slice(*entry["data_offsets"])])
        for name, entry in header.items()
    }


class Example(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def run_example(self, *flags, status=0):
        run = subprocess.run(
            [*COMMAND, *flags], cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        return run.stdout + run.stderr

    def test_multiplies_a_files_tensors_whatever_the_layout(self):
        tensors = {"a": ([2, 3], [1, 2, 3, 4, 5, 6]), "b": ([3, 2], [1, 0, 0, 1, 2, 3])}
        write_tensors(self.folder / "in", tensors)
        flags = ("-prec=bf16", "-out_prec=fp32", "-c_layout=C", "-stride_a=5")
        self.run_example("-load=in", "-save=out", *flags)
        product = ("F32", [2, 2], struct.pack("<4f", 7, 11, 16, 23))
        self.assertEqual(read_tensors(self.folder / "out")["c"], product)

    def test_a_saved_run_loads_to_the_same_result(self):
        steps = ("-alpha=0.5", "-beta=2", "-activation=gelu")
        self.run_example(*SMALL, *steps, "-batch=2", "-bias=column", "-a_scale=row", "-save=first")
        self.assertIn("valid:y", self.run_example("-load=first", *steps, "-save=second"))
        self.assertEqual(read_tensors(self.folder / "first"), read_tensors(self.folder / "second"))

    def test_names_the_fault_in_a_file(self):
        for tensors, flag, words in [
            ({"a": ([1, 1], [1])}, "-v=1", "'b'"),
            ({"a": ([1, 2], [1, 1]), "b": ([1, 1], [1])}, "-v=1", "[m, k] and [k, n]"),
            ({"a": ([1], [1]), "b": ([1, 1], [1])}, "-v=1", "must be a matrix"),
            ({"a": ([1, 1], [1]), "b": ([1, 1], [1])}, "-m=2", "-m=2 contradicts"),
            ({"a": ([1, 1], [1]), "b": ([1, 1], [1])}, "-beta=1", "c_in"),
        ]:
            write_tensors(self.folder / "in", tensors)
            self.assertIn(words, self.run_example("-load=in", flag, status=REFUSED))

    def test_scales_may_be_vectors_or_scalars(self):
        identity = {"a": ([2, 2], [1, 0, 0, 1]), "b": ([2, 2], [1, 1, 1, 1])}
        for extras, flags, product in [
            ({"a_scale": ([2], [2, 3]), "b_scale": ([2], [1, 5])}, (), (2, 10, 3, 15)),
            ({"a_scale": ([], [2]), "b_scale": ([1], [3]), "bias": ([], [1])}, (), (7, 7, 7, 7)),
            ({"bias": ([2], [2, 3])}, ("-bias=row",), (3, 3, 4, 4)),
        ]:
            write_tensors(self.folder / "in", identity | extras)
            self.run_example("-load=in", "-save=out", "-prec=bf16", "-out_prec=fp32", *flags)
            self.assertEqual(
                read_tensors(self.folder / "out")["c"][2], struct.pack("<4f", *product)
            )

    def test_names_the_tensors_that_it_does_not_use(self):
        one = ([1, 1], [1])
        write_tensors(self.folder / "in", dict.fromkeys(("a", "b", "bias", "c_in", "scale"), one))
        output = self.run_example("-load=in", "-prec=bf16")
        self.assertIn("does not use 'c_in', 'scale'\n", output)

    def test_refuses_values_beyond_the_type(self):
        for prec, fits, beyond in [
            ("fp16", 65519, 65520),
            ("fp8", -240, -480),
            ("bf8", 57344, float("inf")),
            ("int8", -128, 128),
            ("int8", 127, float("nan")),
        ]:
            for value, status in ((fits, 0), (beyond, REFUSED)):
                tensors = {"a": ([1, 16], [value] + [0] * 15), "b": ([16, 1], [1] * 16)}
                write_tensors(self.folder / "in", tensors)
                output = self.run_example("-load=in", f"-prec={prec}", status=status)
            self.assertIn(f"'a' holds {beyond}, beyond the range of {prec}", output)

    def test_notes_a_tables_unknown_kernel(self):
        (self.folder / "table").write_text("ck_tile gemm tuning 1\ngfx942 33 40 72 1 1 fastest\n")
        self.assertIn("line 2: the kernel 'fastest'", self.run_example(*SMALL, "-table=table"))

    def test_names_the_bad_flag(self):
        for flag, words in [
            ("-prec=int4", "-prec=int4"),
            ("-m=-1", "-m=-1"),
            ("-stride_a=8", "a.stride is 8"),
            ("-a_layout=P", "-a_layout=P"),
            ("-config=best", "config 'best'"),
            ("-table=absent", "absent"),
            ("-jsonfile=x", "-json=1"),
            ("-batch=1000000000", "host memory"),
            ("-tile=1", "unknown flag -tile"),
        ]:
            self.assertIn(words, self.run_example(*SMALL, flag, status=REFUSED))

    def test_runs_what_it_lists(self):
        names = self.run_example("-list=1", "-prec=bf16", "-a_layout=R", "-b_layout=C").split()
        self.assertGreater(len(names), 1)
        for name in (names[0], names[-1]):
            self.run_example(*SMALL, f"-config={name}", "-json=1")
            result = json.loads((self.folder / "gemm.json").read_text())
            self.assertEqual((result["config"], result["verification"]), (name, "pass"))

    def test_tunes_on_a_gpu_and_shows_no_time_on_the_emulator(self):
        output = self.run_example(*SMALL)
        if "ck-emu" in output:
            self.assertNotIn("TFLOP", output)
            self.assertIn("needs a GPU", self.run_example(*SMALL, "-tune=1", status=REFUSED))
            return
        self.run_example(*SMALL, "-tune=1")
        best = (self.folder / "gemm.tuning").read_text().split()[-1]
        self.assertIn(best, self.run_example(*SMALL, "-table=gemm.tuning"))


if __name__ == "__main__":
    if (
        subprocess.run([*COMMAND, "-list=1"], capture_output=True, check=False).returncode
        == SKIPPED
    ):
        print("skipped: this target cannot run here")
        sys.exit(SKIPPED)
    unittest.main(argv=sys.argv[:1])
