"""A container's module as text."""

from targets.dxil.container import bitcode_of


def disassemble(binary: bytes) -> str:
    from llvmlite import binding

    return str(binding.parse_bitcode(bitcode_of(binary), binding.create_context()))
