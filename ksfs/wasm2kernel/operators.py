# SPDX-License-Identifier: Apache-2.0
"""The integer instructions, by opcode, as C. The macros are those of kernel/wasm_ops.h."""

from dataclasses import dataclass

from .binary import I32, I64


@dataclass(frozen=True)
class Operator:
    operands: tuple[str, ...]
    result: str
    # With {0} and {1} for the operands.
    expression: str


def _comparisons(first: int, kind: str) -> dict[int, Operator]:
    signed = f"s{kind[1:]}"
    binary = ["{0} == {1}", "{0} != {1}"]
    for sign in ("<", ">", "<=", ">="):
        binary += [f"({signed}){{0}} {sign} ({signed}){{1}}", f"{{0}} {sign} {{1}}"]
    operators = [Operator((kind,), I32, "!{0}"), *(Operator((kind, kind), I32, e) for e in binary)]
    return dict(enumerate(operators, first))


def _arithmetic(first: int, kind: str) -> dict[int, Operator]:
    def macros(names: str, operands: str) -> list[str]:
        return [f"WASM_{name}({kind[1:]}, {operands})" for name in names.split()]

    def infix(signs: str) -> list[str]:
        return [f"{{0}} {sign} {{1}}" for sign in signs]

    binary = infix("+-*") + macros("DIV_S DIV_U REM_S REM_U", "{0}, {1}")
    binary += infix("&|^") + macros("SHL SHR_S SHR_U ROTL ROTR", "{0}, {1}")
    operators = [Operator((kind,), kind, e) for e in macros("CLZ CTZ POPCNT", "{0}")]
    operators += [Operator((kind, kind), kind, e) for e in binary]
    return dict(enumerate(operators, first))


OPERATORS = {
    **_comparisons(0x45, I32),
    **_comparisons(0x50, I64),
    **_arithmetic(0x67, I32),
    **_arithmetic(0x79, I64),
    0xA7: Operator((I64,), I32, "(u32){0}"),
    0xAC: Operator((I32,), I64, "(s32){0}"),
    0xAD: Operator((I32,), I64, "{0}"),
    0xC0: Operator((I32,), I32, "(s8){0}"),
    0xC1: Operator((I32,), I32, "(s16){0}"),
    0xC2: Operator((I64,), I64, "(s8){0}"),
    0xC3: Operator((I64,), I64, "(s16){0}"),
    0xC4: Operator((I64,), I64, "(s32){0}"),
}

# The type on the stack, and the type in memory.
LOADS = {
    0x28: (I32, "u32"),
    0x29: (I64, "u64"),
    **dict(enumerate(((I32, cell) for cell in ("s8", "u8", "s16", "u16")), 0x2C)),
    **dict(enumerate(((I64, cell) for cell in ("s8", "u8", "s16", "u16", "s32", "u32")), 0x30)),
}
STORES = {
    0x36: (I32, "u32"),
    0x37: (I64, "u64"),
    **dict(enumerate(((I32, cell) for cell in ("u8", "u16")), 0x3A)),
    **dict(enumerate(((I64, cell) for cell in ("u8", "u16", "u32")), 0x3C)),
}

FLOATING = {0x2A, 0x2B, 0x38, 0x39, 0x43, 0x44, *range(0x5B, 0x67), *range(0x8B, 0xC0)} - {
    *OPERATORS
}
