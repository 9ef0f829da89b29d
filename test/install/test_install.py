"""Uses the library as a newcomer would, from folders outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = os.environ["TARGET"]
COMPILER = os.environ["COMPILER"]
EMULATOR = os.environ.get("CK_TILE_EMULATOR")
IS_AMD = TARGET != "sm_90a"
LANGUAGE = "HIP" if IS_AMD else "CUDA"
# The flags come from the manual, so that its commands are the ones tested.
MANUAL = (ROOT / "docs/building.md").read_text().replace("gfx942", TARGET)
(FLAGS,) = re.findall(rf"ck_tile/include (\S+ -x {'hip' if IS_AMD else 'cu'}) mine.hip", MANUAL)
FOR_TARGET = FLAGS.split()
HEADERS = sorted(path.relative_to(ROOT / "include") for path in ROOT.glob("include/**/*.hpp"))

amd_only = unittest.skipUnless(IS_AMD, "concerns HIP alone")


def run(*command, status=0, **options):
    words = [str(word) for word in command]
    result = subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if result.returncode != status:
        raise AssertionError(f"{shlex.join(words)} gave {result.returncode}:\n{result.stdout}")
    return result.stdout


class Outside(unittest.TestCase):
    """The library is installed by way of CPack's archive, so its prefix has moved."""

    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory(prefix="ck_tile install ")
        cls.addClassCleanup(scratch.cleanup)
        cls.home = Path(scratch.name)
        cls.project = shutil.copytree(Path(__file__).parent / "consumer", cls.home / "consumer")
        cls.tree = cls.home / "library"
        emulator = [f"-DCK_TILE_EMULATOR={EMULATOR}", "-DCK_TILE_INSTALL_EMULATOR=ON"]
        run("cmake", "-S", ROOT, "-B", cls.tree, "-G", "Ninja", *(emulator if EMULATOR else []))
        run("cpack", cwd=cls.tree)
        (archive,) = cls.tree.glob("ck_tile-*.tar.gz")
        run("tar", "-xf", archive, "-C", cls.home)
        (cls.prefix,) = cls.home.glob("ck_tile-*")

    def setUp(self):
        self.work = Path(tempfile.mkdtemp(dir=self.home))

    def configure(self, source, *options, architectures=TARGET, status=0):
        architectures = architectures if IS_AMD else "90a"
        return run(
            *("cmake", "-S", self.project, "-B", self.work, "-G", "Ninja"),
            *(f"-DLANGUAGE={LANGUAGE}", f"-DSOURCE={source}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"),
            f"-DCMAKE_{LANGUAGE}_COMPILER={COMPILER}",
            f"-DCMAKE_{LANGUAGE}_ARCHITECTURES={architectures}",
            f"-DCMAKE_PREFIX_PATH={self.prefix}",
            *options,
            status=status,
        )

    def repository(self):
        """A git repository of the working tree, whatever is or is not committed."""
        folder = self.home / f"repository of {self.id()}"
        shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns("build", ".*"))
        git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        run(*git, "init", "--initial-branch=main")
        run(*git, "add", ".")
        run(*git, "commit", "--no-gpg-sign", "--message=Everything")
        return folder

    def compile(self, *arguments):
        """With a bare -I, and no definition of ours."""
        program = self.work / "program"
        includes = [f"-I{self.prefix / 'include'}", f"-I{self.project}"]
        run(COMPILER, "-std=c++20", "-O3", *includes, *FOR_TARGET, *arguments, "-o", program)
        return program

    def execute(self, program):
        result = subprocess.run([ROOT / "script/on_target.sh", TARGET, program])
        if result.returncode == 77:
            self.skipTest("built, but there is no GPU to run it on")
        self.assertEqual(result.returncode, 0)

    def write(self, name, *lines):
        (self.work / name).write_text("\n".join(lines) + "\n")
        return self.work / name

    def test_package_holds_what_install_does(self):
        def listing(folder):
            return sorted(path.relative_to(folder) for path in folder.rglob("*"))

        run("cmake", "--install", self.tree, "--prefix", self.work)
        self.assertEqual(listing(self.work), listing(self.prefix))
        self.assertLessEqual(set(HEADERS), set(listing(self.prefix / "include")))
        self.assertEqual(list(self.prefix.glob("lib/libamdhip64*")), [], "it would hide AMD's")

    def test_package_is_found_by_version_and_brings_the_emulator(self):
        output = self.configure("small_kernel.hip", "-DWANTED_VERSION=99", status=1)
        self.assertIn('compatible with requested version "99"', " ".join(output.split()))
        emulated = IS_AMD and EMULATOR
        arch = f"-DEMULATED_ARCH={TARGET if emulated else ''}"
        self.configure("small_kernel.hip", "-DWANTED_VERSION=0.1", arch)
        (entry,) = json.loads((self.work / "compile_commands.json").read_text())
        self.assertIn(f"-I{self.prefix}/include", shlex.split(entry["command"]), "ROCm's would win")
        run("cmake", "--build", self.work)
        if not emulated:
            return self.execute(self.work / "program")
        output = run("ctest", "--test-dir", self.work, "--no-tests=error", "--verbose")
        self.assertIn(str(self.prefix / "bin/ck-emu"), output.replace("\\ ", " "))

    @amd_only
    def test_package_wins_over_rocms_headers_even_in_a_system_folder(self):
        theirs = self.work / "rocm/include"
        (theirs / "ck_tile/core/arch").mkdir(parents=True)
        (theirs / "ck_tile/core/arch/convert.hpp").write_text("#error ROCm's header was found\n")
        system = f"-DCMAKE_HIP_STANDARD_INCLUDE_DIRECTORIES={theirs};{self.prefix / 'include'}"
        self.configure("small_kernel.hip", system)
        run("cmake", "--build", self.work)

    def test_package_fetched_builds_nothing_and_adds_only_its_requirements(self):
        self.configure(
            "small_kernel.hip",
            f"-DCK_TILE_GIT={self.repository().as_uri()}",
            f"-DGPU_TARGETS={TARGET}",  # a consumer may well use this name too
            architectures="gfx1100;gfx942:xnack-;gfx942:xnack+",
        )
        (entry,) = json.loads((self.work / "compile_commands.json").read_text())
        flags = [word for word in shlex.split(entry["command"]) if word.startswith("-")]
        cmakes_own = ("--offload-arch", "--generate-code", "-forward-unknown", "-o", "-c", "-x")
        ours = {flag.replace("gnu++", "c++") for flag in flags if not flag.startswith(cmakes_own)}
        expected = {"-std=c++20", f"-I{self.work}/_deps/ck_tile-src/include"}
        if IS_AMD:
            expected |= {"-DCK_TILE_TARGETS=gfx942,gfx1100"}
            ours -= {"-D__HIP_ROCclr__=1", "-isystem"}  # from an installed ROCm's own package
        else:
            expected |= {"-DCK_TILE_TARGETS=sm_90a", "-DCK_TILE_RUNTIME_CUDA"}
        self.assertEqual(ours, expected)
        cache = (self.work / "CMakeCache.txt").read_text()
        for stranger in (
            "GTest",
            "nlohmann",
            "CK_EMU",
            "CPACK_SOURCE",
            "BUILD_TYPE:STRING=Release",
        ):
            self.assertFalse(stranger in cache, stranger)

    def test_consumers_run_attention_through_find_package(self):
        self.configure("attention.hip", "-DCMAKE_BUILD_TYPE=Release")
        run("cmake", "--build", self.work)
        self.execute(self.work / "program")

    def test_consumers_run_attention_through_fetch_content(self):
        url = f"-DCK_TILE_GIT={self.repository().as_uri()}"
        self.configure("attention.hip", "-DCMAKE_BUILD_TYPE=Release", url)
        run("cmake", "--build", self.work)
        self.execute(self.work / "program")

    def test_consumers_run_attention_through_a_bare_include_path(self):
        self.execute(self.compile(self.project / "attention.hip"))

    def test_consumers_link_two_files_with_every_header_and_the_same_kernel(self):
        everything = [*(f"#include <{header}>" for header in HEADERS), '#include "attention.hpp"']
        first = self.write(
            "first.hip", *everything, "bool first() { return attention_is_right(); }"
        )
        main = "bool first(); int main() { return first() && attention_is_right() ? 0 : 1; }"
        self.execute(self.compile(first, self.write("second.hip", *everything, main)))

    @amd_only
    def test_consumers_share_half_with_a_gcc_that_lacks_it(self):
        """GCC 11 is played by this machine's, with its version and its `_Float16` hidden."""
        project = self.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.25)",
            "project(consumer LANGUAGES CXX HIP)",
            "set(CMAKE_CXX_COMPILER_VERSION 11.4.0)",
            "find_package(ck_tile REQUIRED)",
            "add_executable(program main.hip twice.cpp)",
            "target_link_libraries(program PRIVATE ck_tile::ck_tile)",
        ).parent
        header = "#include <ck_tile/core/numeric/types.hpp>"
        twice = "ck_tile::half_t twice(ck_tile::half_t x)"
        self.write("twice.cpp", header, twice + " { return x + x; }")
        self.write(
            "main.hip",
            "#include <ck_tile/core/arch/convert.hpp>",
            "#include <hip/hip_runtime.h>",
            twice + ";",
            "__global__ void put(ck_tile::half_t* out, float x)",
            "{ *out = ck_tile::type_convert<ck_tile::half_t>(x); }",
            "int main() { ck_tile::half_t* x; if (hipHostMalloc(&x, 2)) return 2;",
            "put<<<1, 1>>>(x, 1.5F); return hipDeviceSynchronize() || twice(*x) != 3.0F; }",
        )
        run(
            *("cmake", "-S", project, "-B", project / "build", "-G", "Ninja"),
            *("-DCMAKE_CXX_COMPILER=g++", "-DCMAKE_CXX_FLAGS=-U__FLT16_MAX__"),
            *(f"-DCMAKE_HIP_COMPILER={COMPILER}", f"-DCMAKE_HIP_ARCHITECTURES={TARGET}"),
            f"-DCMAKE_PREFIX_PATH={self.prefix}",
        )
        run("cmake", "--build", project / "build")
        self.execute(project / "build/program")

    @amd_only
    def test_consumers_build_under_pytorchs_flags(self):
        library = [f"#include <{header}>" for header in HEADERS]
        checks = ['#include "attention.hpp"', '#include "gemm.hpp"']
        half = ["#include <hip/hip_fp16.h>"]
        main = "int main() { return gemm_is_right() && attention_is_right() ? 0 : 1; }"
        flags = ["-D__HIP_NO_HALF_OPERATORS__=1", "-D__HIP_NO_HALF_CONVERSIONS__=1"]
        for includes in (half + library, library + half):
            for level in (["-O3"], ["-O0", "-g"]):
                with self.subTest(first=includes[0], level=level):
                    source = self.write("main.hip", *includes, *checks, main)
                    self.execute(self.compile(source, *flags, *level))

    @amd_only
    def test_consumers_link_amds_runtime_and_are_pointed_to_the_emulator(self):
        folder = Path(os.environ.get("CK_TILE_AMD_RUNTIME", "/opt/rocm/lib"))
        if not (folder / "libamdhip64.so").exists():
            self.skipTest("set CK_TILE_AMD_RUNTIME to the folder of AMD's libamdhip64.so")
        source = self.project / "small_kernel.hip"
        link = [f"-L{folder}", "-lamdhip64", "-Wl,--allow-shlib-undefined"]
        program = self.compile(source, "-no-hip-rt", *link)
        no_gpu = {**os.environ, "LD_LIBRARY_PATH": str(folder), "HIP_VISIBLE_DEVICES": "-1"}
        self.assertIn(str(folder), run("ldd", program, env=no_gpu))
        self.assertRegex(run(program, status=2, env=no_gpu), "no AMD GPU was found.*ck-emu")
        self.execute(program)

    def test_headers_each_compile_alone(self):
        def compile_alone(numbered):
            number, header = numbered
            source = self.write(f"{number}.hip", f"#include <{header}>")
            one_pass = ["-fsyntax-only", "--cuda-device-only"] if IS_AMD else ["-ptx"]
            command = [COMPILER, "-std=c++20", f"-I{self.prefix / 'include'}", *FOR_TARGET, source]
            return subprocess.run([*command, *one_pass], cwd=self.work).returncode and header

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            self.assertEqual(list(filter(None, pool.map(compile_alone, enumerate(HEADERS)))), [])


if __name__ == "__main__":
    unittest.main()
