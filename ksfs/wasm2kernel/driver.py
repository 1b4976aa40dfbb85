# SPDX-License-Identifier: Apache-2.0
"""A whole driver as the C file of a kernel module."""

import re

from .binary import I32, I64, Module, Refused, Signature, item, parse
from .function import Body, dispatcher, prototype

# As in include/ksfs_abi.h.
_IMPORTS = {
    "ksfs.ksfs_read": Signature((I32, I32, I64), I32),
    "ksfs.ksfs_write": Signature((I32, I32, I64), I32),
    "ksfs.ksfs_flush": Signature((), I32),
    "ksfs.ksfs_clock": Signature((), I64),
    "ksfs.ksfs_log": Signature((I32, I32), None),
}
_EXPORTS = {"ksfs_start": Signature((), I32), "ksfs_handle": Signature((), None)}
_BYTES_PER_LINE = 32


def translate(name: str, wasm: bytes) -> str:
    if not re.fullmatch(r"[a-z0-9_]{1,15}", name):
        raise Refused("a driver's name has 1 to 15 of a-z, 0-9 and _")
    module = parse(wasm)
    definitions = []
    indirect_calls: set[Signature] = set()
    for index, function in enumerate(module.functions):
        if function.imported:
            definitions.append(_import(module, index))
        else:
            body = Body(module, index)
            definitions.append(body.translate())
            indirect_calls |= body.indirect_calls
    start, handle = (_export(module, export) for export in _EXPORTS)
    parts = [
        '/* Written by wasm2kernel. It has the licence of its source. */\n#include "wasm.h"',
        f"static_assert({len(module.globals)} <= WASM_MAX_GLOBALS);",
        "\n".join(
            f"static {prototype(module.symbol(index), function.signature)};"
            for index, function in enumerate(module.functions)
        ),
        *(_dispatcher(module, signature) for signature in sorted(indirect_calls, key=dispatcher)),
        *definitions,
        _start(module, start),
        f'KSFS_DRIVER("{name}", {module.pages[0]}U, {module.pages[1]}U, start, {handle});\n',
    ]
    return "\n\n".join(parts)


def _arguments(signature: Signature, *first: str) -> str:
    return ", ".join([*first, *(f"l{number}" for number in range(len(signature.parameters)))])


def _import(module: Module, index: int) -> str:
    name, signature = module.functions[index].imported or "", module.functions[index].signature
    if _IMPORTS.get(name) != signature:
        raise Refused(f"the sandbox does not offer {name!r}, or not with that type")
    call = f"ksfs_import_{name.removeprefix('ksfs.ksfs_')}({_arguments(signature, 'vm')})"
    statements = f"return {call};" if signature.result else f"{call};\n\treturn 0;"
    return f"static {prototype(module.symbol(index), signature)}\n{{\n\t{statements}\n}}"


def _export(module: Module, name: str) -> str:
    index = module.exports.get(name)
    if index is None or item(module.functions, index, "function").signature != _EXPORTS[name]:
        raise Refused(f"{name} is not exported, or not with its type")
    return module.symbol(index)


def _dispatcher(module: Module, signature: Signature) -> str:
    """The table is constant, so an indirect call is a choice among direct ones."""
    lines = [f"static {prototype(dispatcher(signature), signature, 'u32 slot')}", "{"]
    lines.append("\tswitch (slot) {")
    arguments = _arguments(signature, "vm", "depth")
    for slot, index in sorted(module.table.items()):
        if item(module.functions, index, "function").signature == signature:
            lines.append(f"\tcase {slot}U: return {module.symbol(index)}({arguments});")
    lines += ["\t}", "\treturn ksfs_vm_trap(vm, WASM_TRAP_CALL, __func__);", "}"]
    return "\n".join(lines)


def _start(module: Module, exported: str) -> str:
    arrays = []
    lines = [f"vm->globals[{n}] = {each.value}ULL;" for n, each in enumerate(module.globals)]
    for number, (offset, data) in enumerate(module.data):
        rows = (data[at : at + _BYTES_PER_LINE] for at in range(0, len(data), _BYTES_PER_LINE))
        values = "".join(f"\t{','.join(map(str, row))},\n" for row in rows)
        arrays.append(f"static const u8 data{number}[] = {{\n{values}}};\n\n")
        lines.append(f"WASM_INIT({offset}U, data{number});")
    lines = ["WASM_LOCALS;", *lines, f"return {exported}(vm, depth);", "WASM_TRAPS;"]
    body = "".join(f"\t{line}\n" for line in lines)
    return f"{''.join(arrays)}static {prototype('start', _EXPORTS['ksfs_start'])}\n{{\n{body}}}"
