"""Fails if gfx950 code has `v_pk_fma_f32 op_sel:[0,1,0]`. Usage: faulty_fma.py LIBRARY...

That chip is reported to lose the low lane's product of this form now and then.
"""

import re
import struct
import sys
from pathlib import Path

# An ELF header whose machine is AMDGPU, and whose flags name gfx950.
CODE_OBJECT = re.compile(rb"\x7fELF.{14}\xe0\0.{28}\x4f", re.DOTALL)
# The instruction's first word has its opcode in the upper half, and op_sel in bits 11 to 13.
MASK, FAULTY = 0xFFFF3800, 0xD3B01000
SYMBOL_TABLE, FUNCTION = 2, 2


def functions(contents, start):
    """The name and the code of each function of the ELF file at `start`."""
    table, count = struct.unpack_from("<40xQ12xH", contents, start)
    sections = [
        struct.unpack_from("<4xI8xQQQI", contents, start + table + 64 * i) for i in range(count)
    ]
    _, _, offset, size, link = next(each for each in sections if each[0] == SYMBOL_TABLE)
    names = start + sections[link][2]
    symbols = contents[start + offset : start + offset + size]
    for name, kind, section, address, length in struct.iter_unpack("<IBxHQQ", symbols):
        if kind & 15 == FUNCTION:
            code = start + sections[section][2] + address - sections[section][1]
            text = contents[names + name : contents.index(0, names + name)]
            yield text.decode(), contents[code : code + length]


def main():
    failed = False
    for library in sys.argv[1:]:
        contents = Path(library).read_bytes()
        found = [
            function
            for header in CODE_OBJECT.finditer(contents)
            for function in functions(contents, header.start())
        ]
        if not found:
            sys.exit(f"{library}: it has no code for gfx950 that could be read")
        faulty = [
            name
            for name, code in found
            if any(word & MASK == FAULTY for word in memoryview(code).cast("I"))
        ]
        print(f"{library}: {len(faulty)} of {len(found)} functions have that form:", *faulty)
        failed |= bool(faulty)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
