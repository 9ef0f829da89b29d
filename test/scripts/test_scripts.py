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


class FindingTheGpu(unittest.TestCase):
    """The scripts' functions, on a made-up driver and a made-up ROCm that lacks gfx950."""

    def setUp(self):
        self.home = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.home)
        self.write("kfd", "")
        for node, version in [(0, 0), (1, 110501), (2, 90010), (10, 100100)]:
            self.write(
                f"nodes/{node}/properties",
                f"gfx_target_version {version}\nunique_id {node + 170}\n",
            )
        self.write("sdk/share/hip/version", "HIP_VERSION_MAJOR=6\nHIP_VERSION_MINOR=4\n")
        self.write("sdk/lib/llvm/bin/clang++", '#!/bin/sh\n[ "$1" != --offload-arch=gfx950 ]\n')
        self.write("bin/rocm-sdk", f"#!/bin/sh\necho '{self.home}/sdk'\n")
        self.write("bin/nvidia-smi", "#!/bin/sh\n")

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def ask(self, command, **variables):
        script = (
            f'source "$1"; kfd_device=$2/kfd kfd_nodes=$2/nodes default_rocm=$2/none; {command}'
        )
        return subprocess.check_output(
            ["bash", "-c", script, "bash", ROOT / "script/common.sh", self.home],
            env={"PATH": f"{self.home}/bin:{os.environ['PATH']}", **variables},
            stderr=subprocess.STDOUT,
            text=True,
        ).strip()

    def test_it_is_the_one_that_the_runtime_would_use(self):
        for variables, expected in [
            ({}, "gfx1151"),
            ({"HIP_VISIBLE_DEVICES": "1,0"}, "gfx90a"),
            ({"CUDA_VISIBLE_DEVICES": "1"}, "gfx90a"),
            ({"HIP_VISIBLE_DEVICES": "-1"}, ""),
            ({"HIP_VISIBLE_DEVICES": "7,0"}, ""),
            ({"ROCR_VISIBLE_DEVICES": "2,1", "HIP_VISIBLE_DEVICES": "1"}, "gfx90a"),
            ({"ROCR_VISIBLE_DEVICES": "GPU-00000000000000ac"}, "gfx90a"),
            ({"HIP_VISIBLE_DEVICES": "2", "HSA_OVERRIDE_GFX_VERSION": "10.3.0"}, "gfx1030"),
        ]:
            with self.subTest(variables):
                self.assertEqual(self.ask("native_target", **variables), expected)

    def test_generic_code_runs_on_its_family_alone(self):
        each = 'for t in "${known_targets[@]}"; do ! runs_natively "$t" || echo "$t"; done'
        self.assertEqual(self.ask(each).split(), ["gfx1151", "gfx11-generic"])

    def test_a_gpu_that_cannot_be_used_is_named(self):
        self.assertEqual(self.ask("explain_unused_gpu"), "")
        self.assertRegex(
            self.ask("explain_unused_gpu", HIP_VISIBLE_DEVICES="2"),
            "gfx1010, which is not supported; the targets are gfx90a .* gfx1151 ",
        )
        without_rocm = self.ask("explain_unused_gpu", ROCM_PATH=str(self.home))
        self.assertIn("a gfx1151 GPU, but not its toolkit", without_rocm)

    def test_the_emulator_takes_a_target_that_the_compiler_has(self):
        self.assertEqual(self.ask("emulated_target"), "gfx942")
        self.assertEqual(self.ask("emulated_target", ROCM_PATH=str(self.home)), "gfx950")

    def test_a_distributions_hip_is_found_through_hipconfig(self):
        self.write("usr/lib/llvm-21/bin/clang++", "")
        answer = f'printf {self.home}/usr; [ "$1" = --rocmpath ] || printf /lib/llvm-21/bin'
        self.write("usr/bin/hipconfig", f"#!/bin/sh\n{answer}\n")
        (self.home / "bin/rocm-sdk").unlink()
        (self.home / "bin/hipconfig").symlink_to(self.home / "usr/bin/hipconfig")
        if shutil.which("rocm-sdk"):
            self.skipTest("this machine's ROCm, from pip, comes first")
        for major, compiler in [(6, "usr/lib/llvm-21/bin"), (5, "build/rocm/llvm/bin")]:
            self.write("usr/share/hip/version", f"HIP_VERSION_MAJOR={major}\nHIP_VERSION_MINOR=7\n")
            found = self.ask('build=$2/build; find_hip; echo "$hip_compiler"')
            self.assertEqual(found, f"{self.home}/{compiler}/clang++")

    def test_the_first_run_goes_on_after_a_failure_and_writes_one_file(self):
        for folder in ("script", "include/ck_tile/core/arch"):
            shutil.copytree(ROOT / folder, self.home / folder)
        with (self.home / "script/machine.sh").open("a") as machine:
            machine.write(f"kfd_device={self.home}/kfd kfd_nodes={self.home}/nodes\n")
        self.write("script/run.sh", '#!/bin/sh\necho "ran $*"\n[ "$2" != probes ]\n')
        self.write("script/test.sh", '#!/bin/sh\necho "tested $GPU_TARGETS"\n')
        self.write("bin/python3", "#!/bin/sh\nexit 1\n")
        command = [self.home / "script/first_run.sh"]
        path = {"PATH": f"{self.home}/bin:{os.environ['PATH']}"}
        self.assertEqual(subprocess.run(command, env=path, capture_output=True).returncode, 1)
        self.assertRegex(
            (self.home / "build/first_run.txt").read_text(),
            "(?s)MINOR=4.*ran gfx1151 probes.*tested gfx1151.*Skipped.*Failed: Probes\n$",
        )
        hidden = subprocess.run(
            command, env=path | {"HIP_VISIBLE_DEVICES": "-1"}, capture_output=True
        )
        self.assertIn(b"needs an AMD GPU", hidden.stderr)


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
        home = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, home)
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
            ("ops/fmha/forward/a.hpp", "detail::pin_registers(o);", "nothing of detail"),
            ("ops/fmha/block/a.hpp", '#include "ck_tile/ops/fmha/forward/b.hpp"', "above it"),
            ("ops/fmha/backward/a.hpp", "block_sync_lds();", "leaves block_sync_lds"),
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
