"""With one row of A, a 4-bit product reads each weight once, in 16-byte loads, as ck-emu counts.

Usage: four_bit_traffic_test.py COMMAND..., which runs tile_example_gemm_universal on a Radeon.
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

COMMAND = sys.argv[1:]
N, K = 256, 768  # K is whole turns of a ring of two or three steps.
LANES, TILE_ROWS = 32, 16


def product(k):
    """The counters of the product's launch."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        flags = ["-quant=awq", "-prec=bf16", "-m=1", f"-n={N}", f"-k={k}", "-split_k=1"]
        environment = os.environ | {"CK_EMU_FLAGS": f"--report {report}"}
        subprocess.run([*COMMAND, *flags], env=environment, check=True)
        if not report.exists():
            print("skipped: a GPU ran the product, and only ck-emu counts its loads")
            sys.exit(77)
        launches = json.loads(report.read_text())["launches"]
    return next(launch for launch in launches if "GemmKernel" in launch["kernel"])


class Traffic(unittest.TestCase):
    def test_each_run_of_weights_takes_one_load_and_its_scale_another(self):
        short, long = product(K), product(2 * K)
        blocks, runs = short["grid"][0], N * K // 32
        expected = runs * (16 + 4) + blocks * 2 * K
        self.assertEqual(long["global_bytes"] - short["global_bytes"], expected)
        self.assertLess(short["global_bytes"] - expected, 4 * N)
        loads_of_a = blocks * TILE_ROWS * 2 * K // 16
        loads = LANES * (long["instructions"]["vmem"] - short["instructions"]["vmem"])
        self.assertLessEqual(loads, 2 * runs + loads_of_a)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
