# SPDX-License-Identifier: Apache-2.0
"""Reading the sections of a WebAssembly module. What a driver has no use for is refused."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")

# Value types go by their names in C.
I32, I64 = "u32", "u64"
_FLOATING_TYPES = (0x7B, 0x7C, 0x7D)
_FUNCTION_KIND = 0


class Refused(Exception):
    """The module is malformed, or uses what the sandbox does not offer."""


def item(items: Sequence[T], index: int, what: str) -> T:
    if index >= len(items):
        raise Refused(f"there is no {what} {index}")
    return items[index]


class Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._position = data, 0

    @property
    def at_end(self) -> bool:
        return self._position == len(self._data)

    def take(self, count: int) -> bytes:
        if self._position + count > len(self._data):
            raise Refused("the module is cut short")
        self._position += count
        return self._data[self._position - count : self._position]

    def byte(self) -> int:
        return self.take(1)[0]

    def expect(self, data: bytes, otherwise: str) -> None:
        if self.take(len(data)) != data:
            raise Refused(otherwise)

    def _leb128(self, bits: int, *, signed: bool) -> int:
        value = 0
        for shift in range(0, bits, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                if signed and byte & 0x40:
                    value -= 1 << shift + 7
                if value >> bits - signed in (0, -1):
                    return value
                break
        raise Refused("a number is too large")

    def number(self) -> int:
        return self._leb128(32, signed=False)

    def constant(self, kind: str) -> int:
        """As an unsigned number."""
        bits = 32 if kind == I32 else 64
        return self._leb128(bits, signed=True) % (1 << bits)

    def blob(self) -> bytes:
        return self.take(self.number())

    def name(self) -> str:
        return self.blob().decode(errors="replace")

    def vector(self, element: Callable[[], T]) -> list[T]:
        return [element() for _ in range(self.number())]

    def value_type(self) -> str:
        return value_type(self.byte())


def value_type(code: int) -> str:
    if code in _FLOATING_TYPES:
        raise Refused("floating point and vectors are not allowed")
    if code not in (0x7F, 0x7E):
        raise Refused(f"type {code:#x} is not supported")
    return I32 if code == 0x7F else I64


@dataclass(frozen=True)
class Signature:
    parameters: tuple[str, ...]
    result: str | None


@dataclass
class Function:
    signature: Signature
    # MODULE.NAME, if it is not defined here.
    imported: str | None = None
    body: bytes = b""
    name: str = ""


@dataclass(frozen=True)
class Global:
    kind: str
    mutable: bool
    value: int


@dataclass
class Module:
    signatures: list[Signature] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    globals: list[Global] = field(default_factory=list)
    # These two hold indices of functions.
    table: dict[int, int] = field(default_factory=dict)
    exports: dict[str, int] = field(default_factory=dict)
    data: list[tuple[int, bytes]] = field(default_factory=list)
    # The memory's first and largest size, in pages of 64 KiB.
    pages: tuple[int, int] = (0, 0)

    def symbol(self, index: int) -> str:
        """A function's name in C. Nothing else of the module's text reaches the output."""
        name = re.sub(r"[^A-Za-z0-9_]", "_", item(self.functions, index, "function").name)
        return f"f{index}_{name[:64]}"


def parse(data: bytes) -> Module:
    reader = Reader(data)
    reader.expect(b"\0asm\1\0\0\0", "this is not a WebAssembly module")
    module = Module()
    seen = set()
    while not reader.at_end:
        number, section = reader.byte(), Reader(reader.blob())
        if number == 0:
            if section.name() == "name":
                _names(section, module)
            continue
        if number not in _SECTIONS or number in seen:
            raise Refused(f"section {number} is repeated or not supported")
        seen.add(number)
        _SECTIONS[number](section, module)
        if not section.at_end:
            raise Refused(f"section {number} is too long")
    return module


def _signatures(reader: Reader, module: Module) -> None:
    for _ in range(reader.number()):
        reader.expect(b"\x60", "only function types are supported")
        parameters, results = reader.vector(reader.value_type), reader.vector(reader.value_type)
        if len(results) > 1:
            raise Refused("several results are not supported")
        module.signatures.append(Signature(tuple(parameters), results[0] if results else None))


def _imports(reader: Reader, module: Module) -> None:
    for _ in range(reader.number()):
        name = f"{reader.name()}.{reader.name()}"
        if reader.byte() != _FUNCTION_KIND:
            raise Refused(f"the import {name} is not a function")
        module.functions.append(Function(item(module.signatures, reader.number(), "type"), name))


def _functions(reader: Reader, module: Module) -> None:
    for index in reader.vector(reader.number):
        module.functions.append(Function(item(module.signatures, index, "type")))


def _limits(reader: Reader) -> tuple[int, int]:
    flags = reader.byte()
    if flags > 1:
        raise Refused("shared and 64-bit memories are not supported")
    return reader.number(), reader.number() if flags else 1 << 16


def _table(reader: Reader, _: Module) -> None:
    if reader.number() != 1 or reader.byte() != 0x70:
        raise Refused("only one table, of functions, is supported")
    _limits(reader)


def _memory(reader: Reader, module: Module) -> None:
    if reader.number() != 1:
        raise Refused("only one memory is supported")
    module.pages = _limits(reader)


def _initializer(reader: Reader, kind: str) -> int:
    reader.expect(b"\x41" if kind == I32 else b"\x42", "an initializer is not a constant")
    value = reader.constant(kind)
    reader.expect(b"\x0b", "an initializer is not a constant")
    return value


def _globals(reader: Reader, module: Module) -> None:
    for _ in range(reader.number()):
        kind = reader.value_type()
        module.globals.append(Global(kind, bool(reader.byte()), _initializer(reader, kind)))


def _exports(reader: Reader, module: Module) -> None:
    for _ in range(reader.number()):
        name, kind, index = reader.name(), reader.byte(), reader.number()
        if kind == _FUNCTION_KIND:
            module.exports[name] = index


def _segment_offset(reader: Reader) -> int:
    if reader.number() != 0:
        raise Refused("only active segments are supported")
    return _initializer(reader, I32)


def _elements(reader: Reader, module: Module) -> None:
    for _ in range(reader.number()):
        offset = _segment_offset(reader)
        module.table.update(enumerate(reader.vector(reader.number), offset))


def _code(reader: Reader, module: Module) -> None:
    defined = [function for function in module.functions if not function.imported]
    if reader.number() != len(defined):
        raise Refused("the numbers of functions and of bodies differ")
    for function in defined:
        function.body = reader.blob()


def _data(reader: Reader, module: Module) -> None:
    module.data = reader.vector(lambda: (_segment_offset(reader), reader.blob()))


def _data_count(reader: Reader, _: Module) -> None:
    reader.number()


def _names(reader: Reader, module: Module) -> None:
    while not reader.at_end:
        kind, names = reader.byte(), Reader(reader.blob())
        for _ in range(names.number() if kind == 1 else 0):
            function = item(module.functions, names.number(), "function")
            function.name = names.name()


_SECTIONS: dict[int, Callable[[Reader, Module], None]] = {
    1: _signatures,
    2: _imports,
    3: _functions,
    4: _table,
    5: _memory,
    6: _globals,
    7: _exports,
    9: _elements,
    10: _code,
    11: _data,
    12: _data_count,
}
