# SPDX-License-Identifier: Apache-2.0
"""wasm2kernel computes what wabt's interpreter computes, and refuses what the sandbox lacks."""

import contextlib
import random
import re

import pytest

from ksfs.wasm2kernel.binary import Refused, parse
from ksfs.wasm2kernel.driver import translate
from tools import apt, paths
from tools.process import run

EXPORTS = '(func (export "ksfs_start") (result i32) i32.const 0) (func (export "ksfs_handle"))'
OPERANDS = [0, 1, 2, 31, 32, 33, 63, 64, 0x7F, 0x80, 0x8000, 2**31 - 1, 2**31, 2**32 - 1, 2**32]
OPERANDS += [2**63 - 1, 2**63, 2**64 - 1, 2**64 - 7, 0x123456789ABCDEF0]

# Stands in for the kernel's.
HEADER = """
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define TYPES(n) typedef uint##n##_t u##n; typedef int##n##_t s##n;
TYPES(8) TYPES(16) TYPES(32) TYPES(64)
#define noinline
#define __cold
#define __packed __attribute__((packed))
#define unlikely(x) (x)
#define hweight32 __builtin_popcount
#define hweight64 __builtin_popcountll
#define current_stack_pointer 1
#define KSFS_DRIVER(...) static u8 pages[65536]; struct ksfs_vm vm = {pages, sizeof(pages)}
#include "wasm_ops.h"
u32 ksfs_vm_trap(struct ksfs_vm *vm, enum wasm_trap trap, const char *function) { abort(); }
bool ksfs_vm_yield(struct ksfs_vm *vm, const char *function) { return true; }
"""

CONTROL_FLOW = [
    "(block (result i64) (drop (br_if 0 A64 B32)) B64)",
    "(if (result i64) A32 (then A64) (else (i64.add B64 (i64.const -5))))",
    "(if (result i64) A32 (then (return B64) (i32.add) (block (br 0)) (drop) A64) (else A64))",
    "(i64.add A64 (block (result i64) (i64.mul (i64.const 3) (block (result i64) (i32.const 9)"
    " (br_table 0 1 2 1 B64 A32)))))",
    "(loop (result i64) (br_if 0 (i64.gt_u (local.tee 0 (i64.shr_u A64 (i64.const 3))) B64)) A64)",
    "(select A64 B64 A32)",
    "(if B32 (then (global.set 0 A64))) (global.get 0)",
    "(call_indirect (type $pair) A64 B64 (i32.and A32 (i32.const 1)))",
    "(i64.store (i32.const 999) A64) (memory.copy (i32.const 1001) (i32.const 999) (i32.const 5))"
    " (memory.fill (i32.const 999) B32 (i32.const 2)) (i64.load (i32.const 999))",
    "(i64.extend_i32_u (memory.size))",
]


def expressions():
    """Each gives an i64, from the operands A and B."""
    yield from CONTROL_FLOW
    yield from ("(i64.extend_i32_s A32)", "(i64.extend32_s A64)")
    compare = "eq ne lt_s lt_u gt_s gt_u le_s le_u ge_s ge_u"
    for bits in (32, 64):
        kind, a, b = f"i{bits}", f"A{bits}", f"B{bits}"
        widen = "(i64.extend_i32_u {})".format if bits == 32 else str
        yield f"(i64.extend_i32_u ({kind}.eqz {a}))"
        yield from (f"(i64.extend_i32_u ({kind}.{op} {a} {b}))" for op in compare.split())
        for op in ("clz", "ctz", "popcnt", "extend8_s", "extend16_s"):
            yield widen(f"({kind}.{op} {a})")
        for op in (
            "add",
            "sub",
            "mul",
            "and",
            "or",
            "xor",
            "shl",
            "shr_s",
            "shr_u",
            "rotl",
            "rotr",
        ):
            yield widen(f"({kind}.{op} {a} {b})")
        for op in ("div_u", "rem_u", "rem_s"):
            yield widen(f"({kind}.{op} {a} ({kind}.or {b} ({kind}.const 1)))")
        yield widen(
            f"({kind}.div_s ({kind}.or {a} ({kind}.const 1)) ({kind}.or {b} ({kind}.const 2)))"
        )
        for width in ("", "8", "16", "32")[: 3 if bits == 32 else 4]:
            fill = "(i64.store (i32.const 1001) B64)"
            store = f"({kind}.store{width} offset=2 (i32.const 999) {a})"
            yield f"{fill} {store} (i64.load (i32.const 1001))"
            for sign in ("_s", "_u") if width else ("",):
                yield fill + widen(f"({kind}.load{width}{sign} offset=2 (i32.const 999))")


def checksum_function(number, expression):
    """Exports a sum of the expression over all pairs of operands."""
    for local, name in enumerate("AB"):
        expression = expression.replace(f"{name}32", f"(i32.wrap_i64 {name}64)")
        expression = expression.replace(f"{name}64", f"(local.get {local})")
    count = len(OPERANDS)
    a, b = (
        f"(i64.load (i32.shl (i32.{op} (local.get 0) (i32.const {count})) (i32.const 3)))"
        for op in ("div_u", "rem_u")
    )
    return f"""(func $e{number} (type $pair) {expression})
        (func (export "t{number}") (result i64) (local i32 i64)
          (loop
            (local.set 1 (i64.add (i64.mul (local.get 1) (i64.const 31)) (call $e{number} {a} {b})))
            (local.set 0 (i32.add (local.get 0) (i32.const 1)))
            (br_if 0 (i32.lt_u (local.get 0) (i32.const {count * count}))))
          (local.get 1))"""


@pytest.fixture
def assemble(tmp_path):
    apt.install(["wabt"])

    def assemble(text, exports=EXPORTS):
        (tmp_path / "m.wat").write_text(f"(module {text} {exports})")
        run(["wat2wasm", "--no-check", "m.wat"], cwd=tmp_path)
        return (tmp_path / "m.wasm").read_bytes()

    return assemble


def module_text(cases):
    table = "".join(f"\\{byte:02x}" for n in OPERANDS for byte in n.to_bytes(8, "little"))
    return f"""(type $pair (func (param i64 i64) (result i64))) (global (mut i64) (i64.const -9))
        (memory 1) (data (i32.const 0) "{table}") (table 2 funcref) (elem (i32.const 0) $e0 $e1)
        {"".join(checksum_function(*case) for case in enumerate(cases))}"""


def test_results_match_the_interpreter(assemble, tmp_path):
    cases = list(expressions())
    wasm = assemble(module_text(cases))
    module = parse(wasm)
    calls = "".join(
        f'printf("%lu\\n", {module.symbol(module.exports[f"t{number}"])}(&vm, 0));'
        for number in range(len(cases))
    )
    (tmp_path / "wasm.h").write_text(HEADER)
    (tmp_path / "m.c").write_text(f"{translate('m', wasm)} int main() {{ start(&vm, 0); {calls} }}")
    checks = ["-fsanitize=undefined", "-fsanitize-trap=undefined"]
    run(["clang-19", "-std=c23", "-w", *checks, f"-I{paths.ROOT}/ksfs/kernel", "m.c"], cwd=tmp_path)

    ours = run(["./a.out"], cwd=tmp_path).split()
    listing = run(["wasm-interp", "--run-all-exports", "m.wasm"], cwd=tmp_path)
    theirs = re.findall(r"^t\d+\(\) => i64:(\d+)$", listing, re.MULTILINE)
    assert dict(zip(cases, ours, strict=True)) == dict(zip(cases, theirs, strict=True))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("(func (param f64))", "floating point"),
        ("(func (local f32))", "floating point"),
        ("(func (local v128))", "floating point"),
        ("(func (drop (f32.const 1)))", "floating point"),
        ("(func unreachable (drop (f64.convert_i32_s (i32.const 1))))", "floating point"),
        ('(import "wasi_snapshot_preview1" "fd_write" (func))', "does not offer"),
        ('(import "ksfs" "ksfs_read" (func (param i32)))', "does not offer"),
        ('(import "env" "memory" (memory 1))', "not a function"),
        ("(func) (start 0)", "section 8"),
        ('(memory 1) (data "passive")', "active segments"),
        ("(table 1 funcref) (func (drop (table.size 0)))", "not supported"),
        ("(func (result i32 i32) unreachable)", "several results"),
        ("(memory 1) (func (drop (i32.load (i64.const 0))))", "u32 is needed"),
        ("(func drop)", "stack is empty"),
        ("(func (br 1))", "no label"),
        ("(func (call 9))", "no function"),
        ("(func (drop (local.get 0)))", "no local"),
        ("(func (global.set 0 (i32.const 0)))", "no global"),
    ],
)
def test_refusals(assemble, text, reason):
    with pytest.raises(Refused, match=reason):
        translate("m", assemble(text))


def test_exports_are_required(assemble):
    with pytest.raises(Refused, match="ksfs_start is not exported"):
        translate("m", assemble('(func (export "ksfs_start") (param i32))', exports=""))


def test_names_cannot_add_code(assemble):
    name = b"x(){}\n#include <evil>"
    names = b"\4name" + bytes([1, len(name) + 3, 1, 0, len(name)]) + name
    source = translate("m", assemble("") + bytes([0, len(names)]) + names)
    assert "f0_x______include__evil_(" in source
    assert "<evil>" not in source


def test_damaged_modules_raise_nothing_else(assemble):
    wasm = assemble(module_text(CONTROL_FLOW))
    generator = random.Random(1)
    translated = 0
    for _ in range(500):
        damaged = bytearray(wasm)
        damaged[generator.randrange(len(wasm))] = generator.randrange(256)
        with contextlib.suppress(Refused):
            translated += bool(translate("m", bytes(damaged)))
    assert 0 < translated < 500
