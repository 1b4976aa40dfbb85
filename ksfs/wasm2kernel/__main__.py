# SPDX-License-Identifier: Apache-2.0
"""python3 -m wasm2kernel NAME IN.wasm OUT.c"""

import argparse
import sys
from pathlib import Path

from .binary import Refused
from .driver import translate


def main() -> int:
    parser = argparse.ArgumentParser(prog="wasm2kernel")
    parser.add_argument("name", help="for mount -o driver=NAME")
    parser.add_argument("wasm", type=Path)
    parser.add_argument("output", type=Path, help="the C file of the kernel module")
    arguments = parser.parse_args()
    try:
        arguments.output.write_text(translate(arguments.name, arguments.wasm.read_bytes()))
    except (Refused, OSError) as error:
        print(f"wasm2kernel: {arguments.wasm}: {error}", file=sys.stderr)
        return 1
    return 0


sys.exit(main())
