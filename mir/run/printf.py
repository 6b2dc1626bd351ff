"""OpenCL C's `printf`, which is C's with a lane count: `%v4hlf`."""

import re
from collections.abc import Callable

from mir.errors import UndefinedBehaviour
from mir.ir.bits import Held, Lane, lanes_of, split
from mir.ir.shapes import Shape
from mir.ir.types import FLOAT_NAMES, s8
from mir.ir.values import bits_to_float, to_signed
from mir.run.machine import Machine, handles
from mir.run.memory import defined

CONVERSION = re.compile(r"%([-+ #0]*\d{0,4}(?:\.\d{0,4})?)(?:v\d+)?(hh|hl|h|ll|l|)([a-zA-Z%])")
INTEGER_BITS = {"hh": 8, "h": 16, "hl": 32, "": 32, "l": 64, "ll": 64}


def _string(machine: Machine, pointer: Lane) -> str:
    address, text = defined(pointer, "a string's address"), bytearray()
    while byte := defined(machine.memory.load(address + len(text), s8), "a string"):
        text.append(byte)
    return text.decode(errors="replace")


def _convert(machine: Machine, found: re.Match[str], lane: Lane, bits: int) -> str:
    style, length, kind = found.groups()
    if kind == "s":
        return f"%{style}s" % _string(machine, lane)
    value = split(lane, bits)[0]
    if kind in "fFeEgGaA" and bits in FLOAT_NAMES:
        number = bits_to_float(value, bits)
        if kind in "aA":
            text = re.sub(r"\.?0*p", "p", number.hex())
            return text if kind == "a" else text.upper()
        return f"%{style}{kind}" % number
    if kind in "diouxX":
        bits = min(bits, INTEGER_BITS[length])
        value %= 1 << bits
        return f"%{style}{kind}" % (to_signed(value, bits) if kind in "di" else value)
    if kind in "cp":
        return f"%{style}s" % (chr(value % 256) if kind == "c" else hex(value))
    raise UndefinedBehaviour(f"printf cannot convert {bits} bits with '{found[0]}'")


@handles("__spirv_ocl_printf")
def printf(machine: Machine, shape: Shape) -> Callable[..., int]:
    def write(format: Lane, *values: Held) -> int:
        arguments = zip(values, shape.operands[1:], strict=True)

        def replace(found: re.Match[str]) -> str:
            if found[3] == "%":
                return "%"
            for value, type in arguments:
                bits = type.element.bits
                return ",".join(_convert(machine, found, lane, bits) for lane in lanes_of(value))
            raise UndefinedBehaviour(f"printf has no argument for '{found[0]}'")

        machine.printed.append(CONVERSION.sub(replace, _string(machine, format)))
        return 0

    return write
