"""Fails if an AMD kernel in the libraries uses scratch. Usage: no_scratch.py CLANG LIBRARY..."""

import re
import sys
from pathlib import Path

# Each code object describes its kernels in MessagePack, with sorted keys. Zero is the byte 0.
KERNEL = re.compile(
    rb"\xa5\.name.{1,3}?(_Z\w+)\xbb\.private_segment_fixed_size(.)"
    rb".*?\.sgpr_spill_count(.).*?\.vgpr_spill_count(.)",
    re.DOTALL,
)


def main() -> int:
    clang, *libraries = sys.argv[1:]
    # clang 19 keeps the stack slot of a scalar spill that it has undone, and never touches it.
    keeps_dead_slots = int(clang.split(".")[0]) < 20
    failed = False
    for library in libraries:
        contents = Path(library).read_bytes()
        kernels = KERNEL.findall(contents)
        if not kernels or len(kernels) != contents.count(b"\xbb.private_segment_fixed_size"):
            sys.exit(f"{library}: its kernels' metadata could not be read")
        spilling = [
            name.decode()
            for name, size, scalars, vectors in kernels
            if size != b"\0" and not (keeps_dead_slots and scalars != b"\0" and vectors == b"\0")
        ]
        print(f"{library}: {len(spilling)} of {len(kernels)} kernels use scratch", *spilling)
        failed |= bool(spilling)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
