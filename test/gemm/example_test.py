"""tile_example_gemm_universal as users run it. Usage: example_test.py COMMAND..."""

import json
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
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_example(self, *flags, status=0):
        run = subprocess.run(
            [*COMMAND, *flags], cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        return run.stdout + run.stderr

    def test_multiplies_a_files_tensors_whatever_the_layout(self):
        tensors = {"a": ([2, 3], [1, 2, 3, 4, 5, 6]), "b": ([3, 2], [1, 0, 0, 1, 2, -1])}
        write_tensors(self.folder / "in", tensors)
        flags = ("-prec=bf16", "-out_prec=fp32", "-c_layout=C", "-stride_a=5")
        self.run_example("-load=in", "-save=out", *flags)
        product = ("F32", [2, 2], struct.pack("<4f", 7, -1, 16, -1))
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
