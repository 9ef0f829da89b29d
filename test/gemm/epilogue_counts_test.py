"""Scales, a bias and an fp32 C add few instructions to the largest tile, as ck-emu counts.

Usage: epilogue_counts_test.py COMMAND..., which runs tile_example_gemm_universal on an AMD target.
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SIZE = 256
COMMAND = [*sys.argv[1:], "-prec=bf16", f"-m={SIZE}", f"-n={SIZE}", "-k=64"]


def instructions(*flags):
    """How many the waves of the product execute."""
    listed = subprocess.check_output([*COMMAND, "-list=1"], text=True).split()
    config = next(name for name in listed if name.startswith("bf16_bf16_rc") and "direct" in name)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        environment = os.environ | {"CK_EMU_FLAGS": f"--report {report}"}
        subprocess.run([*COMMAND, f"-config={config}", *flags], env=environment, check=True)
        if not report.exists():
            print("skipped: a GPU ran the product, and only ck-emu counts its instructions")
            sys.exit(77)
        launches = json.loads(report.read_text())["launches"]
    launch = next(launch for launch in launches if "GemmKernel" in launch["kernel"])
    return sum(launch["instructions"].values())


class Counts(unittest.TestCase):
    def test_each_costs_few_instructions_for_64_results(self):
        bare = instructions()
        for most, *flags in [
            (1, "-out_prec=fp32"),
            (4, "-bias=column"),
            (9, "-a_scale=row", "-b_scale=column", "-bias=column"),
        ]:
            with self.subTest(flags):
                self.assertLess((instructions(*flags) - bare) / (SIZE * SIZE / 64), most)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
