"""Turns one of our code objects into text that `llvm-mc` assembles, and `ld.lld -shared` links."""

import bisect
import re
from collections.abc import Iterator
from typing import Any

import msgpack
import yaml

from mir.ir.values import to_signed
from targets.amdgpu.emit import elf
from targets.amdgpu.emit.descriptor import FIELDS, TARGET
from targets.amdgpu.isa.encodings import S_CODE_END
from targets.amdgpu.spelling import spell

BYTES_A_LINE = 16


def _quoted(name: str) -> str:
    if re.fullmatch(r"[A-Za-z_][\w.$]*", name, re.ASCII):
        return name
    return '"' + re.sub(r'["\\]', r"\\\g<0>", name) + '"'


class _File:
    def __init__(self, binary: bytes) -> None:
        self.sections = elf.read_sections(binary)
        self.symbols = elf.read_symbols(self.sections)
        note = self.sections[".note"].data
        packed = note[elf.NOTE.size :][: elf.NOTE.unpack_from(note)[1]]
        self.metadata = msgpack.unpackb(packed, unicode_errors="surrogateescape")
        self.kernels = {kernel[".name"]: kernel for kernel in self.metadata["amdhsa.kernels"]}
        own = {*self.kernels, *(kernel[".symbol"] for kernel in self.kernels.values())}
        self.variables = sorted((self.address(name), name) for name in self.symbols.keys() - own)
        relocations = elf.RELOCATION.iter_unpack(self.sections[".rela.dyn"].data)
        self.pointers = {place: target for place, _, target in relocations}

    def address(self, name: str) -> int:
        return self.sections[self.symbols[name].section].address + self.symbols[name].offset

    def contents(self, name: str) -> bytes:
        section, offset, size, _ = self.symbols[name]
        return bytes(self.sections[section].data[offset : offset + size])

    def variable_at(self, address: int) -> tuple[str, int]:
        index = bisect.bisect_right(self.variables, address, key=lambda each: each[0])
        start, name = self.variables[max(index - 1, 0)]
        return _quoted(name), address - start

    def lines(self) -> Iterator[str]:
        yield f'\t.amdgcn_target "{TARGET}"\n\t.amdhsa_code_object_version 6\n\t.text'
        for number, name in enumerate(self.kernels):
            yield from self.heading(name, "function", 256)
            yield from self.code(name, f".L{number}_")
            yield f"\t.size {_quoted(name)}, {self.symbols[name].size}"
        yield f"\t.p2alignl 7, {S_CODE_END:#x}\n\t.fill 96, 4, {S_CODE_END:#x}"
        yield "\n\t.rodata\n\t.p2align 6"
        for name, kernel in self.kernels.items():
            yield from self.descriptor(name, kernel)
        for _, name in self.variables:
            yield from self.variable(name)
        text = yaml.safe_dump(
            self.metadata, explicit_start=True, explicit_end=True, default_flow_style=None
        )
        yield f"\n\t.amdgpu_metadata\n{text}\t.end_amdgpu_metadata"

    def heading(self, name: str, kind: str, align: int) -> Iterator[str]:
        quoted = _quoted(name)
        yield ""
        if self.symbols[name].is_exported:
            yield f"\t.globl {quoted}\n\t.protected {quoted}"
        yield f"\t.type {quoted},@{kind}\n\t.balign {align}\n{quoted}:"

    def code(self, name: str, prefix: str) -> Iterator[str]:
        data, offset = self.contents(name), 0
        texts: dict[int, str] = {}
        while offset < len(data):
            texts[offset], words = spell(int.from_bytes(data[offset : offset + 12], "little"))
            offset += 4 * words
        jumps = {
            offset: offset + 4 + 4 * to_signed(int(text.split()[1], 16), 16)
            for offset, text in texts.items()
            if text.startswith(("s_branch", "s_cbranch"))
        }
        far = {}
        for offset in [offset + 4 for offset, text in texts.items() if text.startswith("s_getpc")]:
            low, high = (data[offset + at : offset + at + 4] for at in (4, 12))
            if texts.get(offset + 12, "").startswith("s_setpc"):
                far[offset] = offset + int.from_bytes(low, "little", signed=True)
            elif self.variables and offset + 8 in texts:
                distance = int.from_bytes(low + high, "little", signed=True)
                symbol, plus = self.variable_at(self.address(name) + offset + distance)
                _set_last(texts, offset, f"{symbol}@rel32@lo{plus + 4:+}")
                _set_last(texts, offset + 8, f"{symbol}@rel32@hi{plus + 12:+}")
        targets = sorted({*jumps.values(), *far, *far.values()})
        labels = {target: f"{prefix}{number}" for number, target in enumerate(targets)}
        for offset, target in jumps.items():
            _set_last(texts, offset, labels[target])
        for offset, target in far.items():
            _set_last(texts, offset, f"({labels[target]}-{labels[offset]})&0xffffffff")
        for offset, text in texts.items():
            yield f"{labels[offset]}:\n\t{text}" if offset in labels else f"\t{text}"
        if len(data) in labels:
            yield f"{labels[len(data)]}:"

    def descriptor(self, name: str, kernel: dict[str, Any]) -> Iterator[str]:
        bits = int.from_bytes(self.contents(kernel[".symbol"]), "little")
        values = {field: bits >> low & (1 << width) - 1 for field, (low, width) in FIELDS.items()}
        values |= {
            "next_free_vgpr": kernel[".vgpr_count"],
            "next_free_sgpr": kernel[".sgpr_count"] - 2,
        }
        yield f"\t.amdhsa_kernel {_quoted(name)}"
        yield from (f"\t\t.amdhsa_{field} {value}" for field, value in values.items())
        yield "\t.end_amdhsa_kernel"

    def variable(self, name: str) -> Iterator[str]:
        section, _, size, _ = self.symbols[name]
        address, data = self.address(name), self.contents(name)
        yield f"\n\t{section}"
        yield from self.heading(
            name, "object", min(address & -address, self.sections[section].align)
        )
        offset = 0
        while offset < len(data):
            if address + offset in self.pointers:
                yield "\t.quad {}{:+}".format(*self.variable_at(self.pointers[address + offset]))
                offset += 8
                continue
            ends = range(offset + 1, min(offset + BYTES_A_LINE, size))
            end = next((end for end in ends if address + end in self.pointers), ends.stop)
            yield f"\t.byte {', '.join(map(str, data[offset:end]))}"
            offset = end
        if size > len(data):
            yield f"\t.zero {size}"
        yield f"\t.size {_quoted(name)}, {size}"


def _set_last(texts: dict[int, str], offset: int, operand: str) -> None:
    texts[offset] = f"{texts[offset].rpartition(' ')[0]} {operand}"


def disassemble(binary: bytes) -> str:
    return "\n".join(_File(binary).lines()) + "\n"
