# SPDX-License-Identifier: Apache-2.0
"""One function's body as C.

Each slot of the operand stack is a C variable, and control flow is goto. The C has no pointer but
those of the macros in kernel/wasm_ops.h, so a mistake here gives a wrong number and no way out.
"""

from collections.abc import Callable
from dataclasses import dataclass

from .binary import I32, I64, Module, Reader, Refused, Signature, item, value_type
from .operators import FLOATING, LOADS, OPERATORS, STORES

_MAX_LOCALS = 4096
# Arguments are on the native stack, and the compiler's limit on a frame may not count them.
_MAX_PARAMETERS = 32
_NO_RESULT = 0x40
_MEMORY_COPY, _MEMORY_FILL = 10, 11


def prototype(symbol: str, signature: Signature, *first: str) -> str:
    """A function without a result returns 0, so that all can leave a trap in the same way."""
    if len(signature.parameters) > _MAX_PARAMETERS:
        raise Refused(f"{symbol} has too many parameters")
    own = (f"{kind} l{number}" for number, kind in enumerate(signature.parameters))
    parameters = ", ".join(["struct ksfs_vm *vm", "u32 depth", *first, *own])
    return f"{signature.result or I32} {symbol}({parameters})"


def dispatcher(signature: Signature) -> str:
    """The function that makes the indirect calls of this type."""
    return "_".join(["indirect", signature.result or "void", *signature.parameters])


@dataclass
class _Block:
    label: str
    result: str | None
    height: int
    # "block", "loop" or "if", which becomes "block" at its else.
    kind: str
    # The rest of it cannot be reached, so its stack yields any type.
    dead: bool = False


class Body:
    def __init__(self, module: Module, index: int) -> None:
        self._module, self._symbol = module, module.symbol(index)
        self._signature = module.functions[index].signature
        self._reader = Reader(module.functions[index].body)
        self._locals = list(self._signature.parameters)
        self._stack: list[str] = []
        self._slots: dict[str, str] = {}
        self._lines: list[str] = []
        self._blocks = [_Block("done", self._signature.result, 0, "block")]
        self._calls = False
        self.indirect_calls: set[Signature] = set()

    def translate(self) -> str:
        try:
            self._read_locals()
            while self._blocks:
                self._instruction(self._reader.byte())
            if not self._reader.at_end:
                raise Refused("there is code after the end")
        except Refused as error:
            raise Refused(f"{self._symbol}: {error}") from None
        variables = {f"l{number}": kind for number, kind in enumerate(self._locals)}
        declared = [*variables.items(), *self._slots.items()][len(self._signature.parameters) :]
        lines = ["WASM_LOCALS;", *(f"{kind} {name} = 0;" for name, kind in declared)]
        # A function that calls none cannot recurse, and the stack's reserve covers its frame.
        lines += ["WASM_ENTER();"] * self._calls
        lines += self._lines
        lines += [f"return {self._pop() if self._signature.result else 0};", "WASM_TRAPS;"]
        head = f"static {'noinline ' * self._calls}{prototype(self._symbol, self._signature)}"
        return "\n".join([head, "{", *(f"\t{line}" for line in lines), "}"])

    def _read_locals(self) -> None:
        for _ in range(self._reader.number()):
            count = self._reader.number()
            if len(self._locals) + count > _MAX_LOCALS:
                raise Refused("there are too many locals")
            self._locals += [self._reader.value_type()] * count

    def _emit(self, line: str) -> None:
        if not (self._blocks and self._blocks[-1].dead):
            self._lines.append(line)

    def _slot(self, height: int, kind: str) -> str:
        name = f"{'i' if kind == I32 else 'j'}{height}"
        self._slots[name] = kind
        return name

    def _push(self, kind: str, value: str) -> None:
        self._emit(f"{self._slot(len(self._stack), kind)} = {value};")
        self._stack.append(kind)

    def _pop(self, kind: str | None = None) -> str:
        if self._blocks and len(self._stack) == self._blocks[-1].height:
            if not self._blocks[-1].dead:
                raise Refused("the operand stack is empty")
            return "0"
        found = self._stack.pop()
        if kind not in (None, found) and not self._blocks[-1].dead:
            raise Refused(f"{kind} is needed where there is {found}")
        return self._slot(len(self._stack), found)

    def _pop_all(self, kinds: tuple[str, ...]) -> list[str]:
        return [self._pop(kind) for kind in reversed(kinds)][::-1]

    def _peek(self, kind: str) -> str:
        value = self._pop(kind)
        self._stack.append(kind)
        return value

    def _leave(self, line: str) -> None:
        self._emit(line)
        self._blocks[-1].dead = True
        del self._stack[self._blocks[-1].height :]

    def _instruction(self, opcode: int) -> None:
        if operator := OPERATORS.get(opcode):
            operands = self._pop_all(operator.operands)
            self._push(operator.result, operator.expression.format(*operands))
        elif opcode in LOADS:
            kind, cell = LOADS[opcode]
            self._push(kind, self._cell(cell))
        elif opcode in STORES:
            kind, cell = STORES[opcode]
            value = self._pop(kind)
            self._emit(f"{self._cell(cell)} = {value};")
        elif opcode in _HANDLERS:
            _HANDLERS[opcode](self)
        elif opcode in FLOATING:
            raise Refused("floating point is not allowed")
        else:
            raise Refused(f"instruction {opcode:#x} is not supported")

    def _cell(self, cell: str) -> str:
        # Larger numbers in place of the alignment select another memory.
        if self._reader.number() > 3:
            raise Refused("an alignment is too large")
        return f"WASM_CELL({cell}, {self._pop(I32)}, {self._reader.number()}U)"

    def _open(self, kind: str) -> None:
        code = self._reader.byte()
        result = None if code == _NO_RESULT else value_type(code)
        label = f"b{len(self._lines)}"
        if kind == "if":
            self._emit(f"if (!{self._pop(I32)}) goto {label}_else;")
        # Always a line, which keeps the labels apart.
        self._lines.append(f"{label}: WASM_STEP();" if kind == "loop" else ";")
        self._blocks.append(_Block(label, result, len(self._stack), kind))

    def _close_arm(self) -> _Block:
        block = self._blocks[-1]
        if block.result:
            self._pop(block.result)
        if len(self._stack) != block.height:
            raise Refused("a block leaves values behind")
        return block

    def _else(self) -> None:
        block = self._close_arm()
        if block.kind != "if":
            raise Refused("there is an else without an if")
        self._emit(f"goto {block.label};")
        self._lines.append(f"{block.label}_else:;")
        block.kind, block.dead = "block", False

    def _end(self) -> None:
        block = self._close_arm()
        self._blocks.pop()
        if block.kind == "if":
            if block.result:
                raise Refused("an if with a result has no else")
            self._lines.append(f"{block.label}_else:;")
        if block.kind != "loop":
            self._lines.append(f"{block.label}:;")
        if block.result:
            self._stack.append(block.result)

    def _jump(self, depth: int) -> str:
        """Only a loop's label lies behind, so every cycle passes a WASM_STEP()."""
        block = item(self._blocks[::-1], depth, "label")
        if block.kind == "loop" or not block.result:
            return f"goto {block.label};"
        target, value = self._slot(block.height, block.result), self._peek(block.result)
        move = "" if target == value else f"{target} = {value}; "
        return f"{{ {move}goto {block.label}; }}"

    def _branch_if(self) -> None:
        self._emit(f"if ({self._pop(I32)}) {self._jump(self._reader.number())}")

    def _branch_table(self) -> None:
        self._emit(f"switch ({self._pop(I32)}) {{")
        for case, depth in enumerate(self._reader.vector(self._reader.number)):
            self._emit(f"case {case}: {self._jump(depth)}")
        self._leave(f"default: {self._jump(self._reader.number())} }}")

    def _call(self, symbol: str, signature: Signature, *first: str) -> None:
        self._calls = True
        arguments = ", ".join(["vm", "depth + 1", *first, *self._pop_all(signature.parameters)])
        if signature.result:
            self._push(signature.result, f"{symbol}({arguments})")
        else:
            self._emit(f"{symbol}({arguments});")
        self._emit("WASM_RETURNED();")

    def _call_direct(self) -> None:
        index = self._reader.number()
        self._call(self._module.symbol(index), self._module.functions[index].signature)

    def _call_indirect(self) -> None:
        signature = item(self._module.signatures, self._reader.number(), "type")
        self._only_index("table")
        self.indirect_calls.add(signature)
        self._call(dispatcher(signature), signature, self._pop(I32))

    def _only_index(self, what: str) -> None:
        if self._reader.number() != 0:
            raise Refused(f"there is only one {what}")

    def _select(self) -> None:
        condition = self._pop(I32)
        kind = self._stack[-1] if self._stack else I32
        first, second = self._pop_all((kind, kind))
        self._push(kind, f"{condition} ? {first} : {second}")

    def _drop(self) -> None:
        self._pop()

    def _local(self) -> tuple[str, str]:
        index = self._reader.number()
        return item(self._locals, index, "local"), f"l{index}"

    def _set_local(self, take: Callable[[str], str]) -> None:
        kind, name = self._local()
        self._emit(f"{name} = {take(kind)};")

    def _get_global(self) -> None:
        index = self._reader.number()
        self._push(item(self._module.globals, index, "global").kind, f"vm->globals[{index}]")

    def _set_global(self) -> None:
        index = self._reader.number()
        variable = item(self._module.globals, index, "global")
        if not variable.mutable:
            raise Refused(f"global {index} is constant")
        self._emit(f"vm->globals[{index}] = {self._pop(variable.kind)};")

    def _memory_size(self) -> None:
        self._only_index("memory")
        self._push(I32, "size / WASM_PAGE_SIZE")

    def _memory_grow(self) -> None:
        self._only_index("memory")
        self._push(I32, f"ksfs_vm_grow(vm, {self._pop(I32)})")
        self._emit("WASM_RETURNED();")

    def _bulk(self) -> None:
        operation = self._reader.number()
        if operation not in (_MEMORY_COPY, _MEMORY_FILL):
            raise Refused(f"instruction 0xfc {operation} is not supported")
        for _ in range(2 if operation == _MEMORY_COPY else 1):
            self._only_index("memory")
        macro = "WASM_COPY" if operation == _MEMORY_COPY else "WASM_FILL"
        self._emit(f"{macro}({', '.join(self._pop_all((I32, I32, I32)))});")


_HANDLERS: dict[int, Callable[[Body], None]] = {
    0x00: lambda body: body._leave("goto trap_abort;"),
    0x01: lambda body: None,
    0x02: lambda body: body._open("block"),
    0x03: lambda body: body._open("loop"),
    0x04: lambda body: body._open("if"),
    0x05: Body._else,
    0x0B: Body._end,
    0x0C: lambda body: body._leave(body._jump(body._reader.number())),
    0x0D: Body._branch_if,
    0x0E: Body._branch_table,
    0x0F: lambda body: body._leave(body._jump(len(body._blocks) - 1)),
    0x10: Body._call_direct,
    0x11: Body._call_indirect,
    0x1A: Body._drop,
    0x1B: Body._select,
    0x20: lambda body: body._push(*body._local()),
    0x21: lambda body: body._set_local(body._pop),
    0x22: lambda body: body._set_local(body._peek),
    0x23: Body._get_global,
    0x24: Body._set_global,
    0x3F: Body._memory_size,
    0x40: Body._memory_grow,
    0x41: lambda body: body._push(I32, f"{body._reader.constant(I32)}U"),
    0x42: lambda body: body._push(I64, f"{body._reader.constant(I64)}ULL"),
    0xFC: Body._bulk,
}
