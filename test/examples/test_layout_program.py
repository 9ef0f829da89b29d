"""tile_example_layout, and the tutorial that shows its pictures. The argument is the program."""

import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = sys.argv.pop(1)
WORKED = """ck_tile::tile_distribution_encoding<sequence<2>,
    tuple<sequence<3, 2, 4>, sequence<16, 2>>, tuple<sequence<1, 0>, sequence<1, 2>>,
    tuple<sequence<1, 0>, sequence<2, 0>>, sequence<1, 2>, sequence<0, 1>>{}"""


def run(*flags):
    return subprocess.run([PROGRAM, *flags], capture_output=True, text=True, check=False)


def cells(*flags):
    rows = run(*flags).stdout.splitlines()[4:]
    return [row.split("|")[1].split() for row in rows]


def svg(*flags):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "a picture.svg"
        run(*flags, f"-svg={path}").check_returncode()
        return path.read_text(encoding="utf-8")


class Pictures(unittest.TestCase):
    def test_an_encoding_as_written_in_code(self):
        self.assertEqual(cells(f"-encoding={WORKED}")[22][11], "2.37.5")

    def test_warp_gemms(self):
        self.assertEqual(cells("-m=32", "-k=8")[14][5], "37.6")
        self.assertEqual(cells("-m=32", "-k=8", "-transpose_c=1")[5][14], "37.6")
        self.assertEqual(cells("-layout=a", "-target=gfx950", "-k=32")[3][17], "35.1")
        self.assertEqual(cells("-layout=a", "-target=gfx950", "-k=16")[3][9], "35.1")
        self.assertEqual(cells("-target=gfx1100")[5][2], "18.2")
        self.assertEqual(cells("-target=sm_90a", "-transpose_c=1")[9][3], "5.3")

    def test_banks(self):
        self.assertEqual({row[0] for row in cells("-layout=lds", "-swizzle=0")}, {"0"})
        self.assertEqual(len({row[0] for row in cells("-layout=lds", "-rows=8")}), 8)

    def test_svg_has_the_cells_and_keeps_a_title_as_text(self):
        title = '</text><script>a & b</script> "é" ]]>'
        root = ElementTree.fromstring(svg(f"-title={title}"))
        texts = [node.text for node in root if node.tag.endswith("text")]
        self.assertEqual(texts[0], title)
        self.assertEqual(texts[-256:], [cell for row in cells() for cell in row])

    def test_refusals_name_the_cause(self):
        for flags, text in [
            (["-target=gfx906"], "-target=gfx906: expected one of"),
            (["-target=gfx1100", "-m=32"], "gfx1100 has no fp16 32x32x16"),
            (["-layout=d"], "-layout=d: expected one of"),
            (["-rows=8"], "-rows does not apply to -layout=c"),
            (["-layout=pattern", "-rows=3"], "divide"),
            (["-layout=lds", "-rows=100000"], "-rows=100000: expected 1 to 512"),
            (["-title=a\x1bb"], "control characters"),
            ([b"-title=\xff"], "UTF-8"),
            (["-encoding=<<>,<<2,64>>,<<1>>,<<1>>,<>,<>>"], "unclaimed"),
            (["-encoding=<<>,<<16>>,<<1>>,<<0>>,<>,<>>"], "32 or 64, not 16"),
            (["-encoding=<<>,<<99999999,64>>,<<1>>,<<1>>,<1>,<0>>"], "at most 262144"),
            (["-encoding=<<>,<<M0>>"], "expected a whole number before 'M0"),
            ([f"-svg={ROOT}/no such folder/a.svg"], "cannot write"),
        ]:
            with self.subTest(flags):
                result = run(*flags)
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(text, result.stderr)
                self.assertEqual(result.stdout, "")


class Tutorial(unittest.TestCase):
    text = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")

    def test_its_code_is_that_of_the_examples(self):
        sources = re.findall(r"\]\(\.\./(example/\S+\.hip)\)", self.text)
        code = "".join("".join((ROOT / name).read_text().split()) for name in sources)
        blocks = re.findall(r"```cpp\n(.*?)```", self.text, re.DOTALL)
        self.assertTrue(blocks)
        for block in blocks:
            self.assertTrue("".join(block.split()) in code, block)

    def test_its_pictures_are_current(self):
        tables = re.findall(r"\$ tile_example_layout ([^\n]*)\n(.*?)```", self.text, re.DOTALL)
        images = re.findall(r'\]\((\S+\.svg) "tile_example_layout ([^"]*)"\)', self.text)
        self.assertTrue(tables and images)
        for flags, table in tables:
            self.assertEqual(run(*shlex.split(flags)).stdout, table)
        for name, flags in images:
            self.assertTrue(svg(*shlex.split(flags)) == (ROOT / "docs" / name).read_text(), name)


if __name__ == "__main__":
    unittest.main()
