"""The scripts refuse bad arguments, and each of the build's own checks can fail."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run(script, *arguments):
    command = [ROOT / script, *arguments]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return result.returncode, result.stdout


class Commands(unittest.TestCase):
    def test_refusals_name_the_argument(self):
        for command, text in [
            (["script/run.sh", "gfx906", "fmha_fwd"], "unknown target 'gfx906'"),
            (["script/run.sh", "gfx942", "no such.hip"], "no file 'no such.hip'"),
            (["script/run.sh", "gfx942"], "TARGET PROGRAM"),
            (["script/test.sh", "--everything"], "--everything"),
            (["script/setup.sh", "gfx90a gfx942"], "unknown target"),
        ]:
            with self.subTest(command):
                status, output = run(*command)
                self.assertEqual(status, 2)
                self.assertIn(text, output)


class Checks(unittest.TestCase):
    def test_serialised_wgmma_fails_the_build(self):
        for message, expected in [("(C7510) serialized", 1), ("Used 32 registers", 0)]:
            with self.subTest(message), tempfile.TemporaryDirectory() as folder:
                output = Path(folder) / "kernel.o"
                compiler = ["sh", "-c", f'echo "ptxas info : {message}"; touch "$2"', "nvcc"]
                self.assertEqual(run("script/strict_nvcc.sh", *compiler, "-o", output)[0], expected)
                self.assertEqual(output.exists(), expected == 0)

    def test_a_compile_error_must_be_first_and_short(self):
        for compiler, expected in [
            ("echo 'a.hip:1: error: the rule'; exit 1", 0),
            ("echo 'a.hip:1: error: the rule'", 1),
            ("echo 'error: another'; echo 'error: the rule'; exit 1", 1),
            ("echo 'error: the rule'; seq 29; exit 1", 1),
        ]:
            with self.subTest(compiler):
                check = "test/support/expect_compile_error.sh"
                self.assertEqual(run(check, "the rule", "sh", "-c", compiler)[0], expected)

    def test_a_program_must_give_its_status_and_output(self):
        for program, expected in [
            ("echo bad flag; exit 255", 0),
            ("echo bad flag", 1),
            ("exit 255", 1),
            ("exit 77", 77),
        ]:
            with self.subTest(program):
                check = ["test/support/expect.sh", "--status=-1", "--output=bad fl.g"]
                self.assertEqual(run(*check, "sh", "-c", program)[0], expected)


@unittest.skipUnless(shutil.which("ccache") and shutil.which("g++"), "needs ccache and g++")
class Cache(unittest.TestCase):
    def test_another_clone_reuses_a_result_unless_a_header_differs(self):
        home = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        environment = {
            "PATH": os.environ["PATH"],
            "CCACHE_DIR": str(home / "cache"),
            "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",  # the files are new
        }
        for name, value, hits in [("first", 1, 0), ("same", 1, 1), ("changed", 2, 1)]:
            clone = home / name
            for folder in ("script", "include", "build"):
                (clone / folder).mkdir(parents=True)
            launcher = shutil.copy(ROOT / "script/cached.sh", clone / "script")
            source, header = clone / "a.cpp", clone / "include/a.hpp"
            source.write_text("#include <a.hpp>\n")
            header.write_text(f"int a = {value};\n")
            options = {"cwd": clone / "build", "env": environment, "text": True}
            flags = [f"-I{header.parent}", "-MD", "-MF", "a.d", "-o", "a.o", "-c", source]
            subprocess.run([launcher, "g++", *flags], check=True, **options)
            counters = subprocess.check_output(["ccache", "--print-stats"], **options)
            self.assertIn(f"direct_cache_hit\t{hits}\n", counters, name)
            self.assertNotIn(str(home / "first"), (clone / "build/a.d").read_text())


class Layers(unittest.TestCase):
    def check(self, name, text):
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder) / "include/ck_tile"
            path = (library / name).resolve()
            library.mkdir(parents=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            return run("script/check_layers.py", folder)

    def test_each_rule_is_enforced(self):
        for name, text, fault in [
            ("core/layout/a.hpp", '#include "ck_tile/core/arch/a.hpp"', "may not include"),
            ("core/tensor/a.hpp", "#include <string>", "too slow"),
            ("core/tensor/a.hpp", "__builtin_amdgcn_s_barrier();", "belongs in core/arch"),
            ("core/other/a.hpp", "", "in no layer"),
            ("host/a.hpp", '#include "../ops/gemm.hpp"', "as a path from ck_tile/"),
            ("ops/gemm/kernel/a.hpp", '#include "ck_tile/host/a.hpp"', "api folder"),
            ("ops/gemm/kernel/a.hpp", "if (t == target::gfx942)", "capabilities"),
            ("ops/gemm/block/a.hpp", '#include "ck_tile/ops/gemm/config.hpp"', "above it"),
            ("ops/gemm/other/a.hpp", "", "in no layer"),
            ("ops/gemm/pipeline/a.hpp", "s_waitcnt<0>();", "leaves s_waitcnt to its ring"),
            ("ops/gemm/pipeline/a.hpp", "schedule_barrier();", "leaves schedule_barrier"),
            ("ops/gemm/pipeline/a.hpp", "namespace ck_tile::detail {", "only public names"),
            ("reference/a.hpp", '#include "ck_tile/ops/gemm.hpp"', "may not include an operator"),
            ("../../example/a.hip", 'asm volatile("");', "belongs in core/arch"),
            ("../../emulator/a.cpp", '#include "ck_tile/core.hpp"', "shares nothing"),
        ]:
            with self.subTest(text):
                status, output = self.check(name, text)
                self.assertEqual(status, 1)
                self.assertIn(fault, output)

    def test_comments_and_strings_are_not_code(self):
        text = '// asm on gfx942\nconst char* name = "gfx950"; /* __gfx950__\n */'
        self.assertEqual(self.check("ops/gemm/kernel/a.hpp", text), (0, ""))


if __name__ == "__main__":
    unittest.main()
