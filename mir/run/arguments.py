"""The arguments of a run: how they are written, and how they are matched with the parameters."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mir.errors import Refusal, UsageError
from mir.ir import ieee
from mir.ir.bits import Held, Lane, Partial, from_lanes, lanes_of, pack, undefined
from mir.ir.layout import Layout, natural_alignment
from mir.ir.module import Function, Parameter
from mir.ir.types import FLOAT, FLOAT_NAMES, INT, Space, Type, scalar, vector
from mir.ir.values import POISON, to_signed
from mir.text.numbers import parse_number

LARGEST_BUFFER = 1 << 32
BUFFER_SYNTAX = "a .npy file, i32[64] for zeros, or f32[]=1,2,3"
WORDS = {"true": "1", "false": "0"}
_TYPED = re.compile(r"([isuf])(\d{1,5})(?:\[(\d{0,20})\])?(?:=(.*))?", re.ASCII | re.DOTALL)


class Typed(NamedTuple):
    """A scalar or a vector, as an argument or a result. Its type's bank says integer or float."""

    type: Type
    value: Held

    def __str__(self) -> str:
        return ", ".join(spell(lane, self.type.element) for lane in lanes_of(self.value))


class Local(NamedTuple):
    """So many bytes of local memory for each group."""

    size: int


Argument = Typed | Local | np.ndarray | bytes  # bytes are a `byval` struct's


def spell(lane: Lane, type: Type, signed: bool = True) -> str:
    if lane is POISON or lane == undefined(type.bits):
        return "poison" if lane is POISON else "undef"
    if isinstance(lane, Partial):
        return repr(lane)
    if type.bank == FLOAT:
        return str(np.array(lane, f"u{type.bytes}").view(f"f{type.bytes}")[()])
    if type.is_pointer:
        return hex(lane)
    return str(to_signed(lane, type.bits) if signed and type.bits > 1 else lane)


def parse_lane(text: str, type: Type) -> Lane:
    """A number, `undef` or `poison`. Hexadecimal digits give a float's bits."""
    word = WORDS.get(text.strip(), text.strip()).removeprefix("+")
    if word in ("undef", "poison"):
        return POISON if word == "poison" else undefined(type.bits)
    if type.bank != FLOAT or word.startswith("0x"):
        return parse_number(word, scalar(type.bits))
    sign, name = word.startswith("-") << type.bits - 1, word.removeprefix("-").lower()
    if name in ("nan", "inf"):
        return sign | (ieee.quiet_nan(type.bits) if name == "nan" else ieee.infinity(type.bits))
    return parse_number(re.sub(r"^(-?)\.", r"\g<1>0.", word), type)


def element_type(array: np.ndarray) -> Type:
    """The type of an array's elements. Records count as bytes."""
    if array.dtype.kind not in "iuf" or array.itemsize > 8:
        return scalar(8).on(INT)
    return scalar(8 * array.itemsize).on(FLOAT if array.dtype.kind == "f" else INT)


def bind(
    function: Function, given: Sequence[Any], layout: Layout, is_declared: bool
) -> list[Argument]:
    """`is_declared` is false where the types may be guesses, so that a float may pass as bits."""
    parameters = function.parameters
    if len(given) != len(parameters):
        wanted = f"{len(parameters)} argument{'s' * (len(parameters) != 1)}"
        listed = ", ".join(map(_describe, parameters))
        raise UsageError(
            f"@{function.name}({listed}) takes {wanted}, not {len(given)}; give one --arg each"
        )
    arguments = []
    for index, (parameter, each) in enumerate(zip(parameters, given, strict=True)):
        try:
            arguments.append(_fit(_read(each, parameter.type), parameter, layout, is_declared))
        except Refusal as refusal:
            shown = f" ('{each[:60]}')" if isinstance(each, str) else ""
            what = f"argument {index}{shown} for the {_describe(parameter)} parameter"
            raise UsageError(f"{what}: {refusal.message}") from None
    return arguments


def parameters_for(given: Sequence[Any], layout: Layout) -> tuple[Parameter, ...]:
    """Parameters that these arguments fit. Each must then say its own type."""
    parameters = []
    for index, each in enumerate(given):
        try:
            argument = _read(each, layout.pointer_to(Space.GLOBAL))
        except Refusal as refusal:
            advice = "this binary does not say its parameters' types, so write a scalar as f32=2.5"
            raise UsageError(f"argument {index}: {refusal.message}; {advice}") from None
        if isinstance(argument, np.ndarray) and not argument.ndim:
            parameters.append(Parameter(element_type(argument)))
        elif isinstance(argument, Typed):
            parameters.append(Parameter(argument.type))
        else:
            space = Space.LOCAL if isinstance(argument, Local) else Space.GLOBAL
            parameters.append(Parameter(layout.pointer_to(space)))
    return tuple(parameters)


def _describe(parameter: Parameter) -> str:
    if parameter.byval:
        return f"byval {parameter.byval}"
    type = parameter.type
    return f"{type.space.value} pointer" if type.is_pointer else str(type)


def _read(given: Any, type: Type) -> Argument:
    """What the text or the Python value says. A bare number takes the parameter's type."""
    if isinstance(given, np.generic | np.ndarray):
        return _from_array(np.asarray(given))
    if isinstance(given, Typed | Local | bytes):
        return given
    text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    if text.endswith(".npy"):
        return _from_array(_load(text))
    if found := re.fullmatch(r"local\[([1-9]\d{0,8})\]", text):
        return Local(int(found[1]))
    if found := _TYPED.fullmatch(text):
        return _typed(*found.groups())
    if type.is_pointer and text != "null":
        is_local = type.space is Space.LOCAL
        raise Refusal("write local[BYTES]" if is_local else f"write {BUFFER_SYNTAX}")
    if type.is_pointer:
        return Typed(type, 0)
    if not type.bits:
        raise Refusal("such an argument is not supported")
    return _numbers(text.lower() if isinstance(given, bool) else text, type.element)


def _numbers(text: str, element: Type) -> Typed:
    lanes = [parse_lane(each, element) for each in text.split(",")]
    return Typed(vector(len(lanes), element), from_lanes(lanes))


def _typed(kind: str, width: str, count: str | None, numbers: str | None) -> Argument:
    bits = int(width)
    if kind == "f" and bits not in FLOAT_NAMES:
        raise Refusal("the floats are f16, f32 and f64")
    element = scalar(bits).on(FLOAT if kind == "f" else INT)
    if count is None:
        if numbers is None:
            raise Refusal(
                f"write a value, as in {kind}{bits}=7, or a length, as in {kind}{bits}[64]"
            )
        return _numbers(numbers, element)
    if bits not in (8, 16, 32, 64):
        raise Refusal("a buffer's elements have 8, 16, 32 or 64 bits")
    lanes = [parse_lane(each, element) for each in numbers.split(",")] if numbers else []
    length = int(count) if count else len(lanes)
    if not all(isinstance(lane, int) for lane in lanes):
        raise Refusal("a buffer holds numbers only")
    if len(lanes) > length or not (count or lanes):
        raise Refusal(
            f"{len(lanes)} values do not fit in {length}" if lanes else f"write {BUFFER_SYNTAX}"
        )
    if length * element.bytes > LARGEST_BUFFER:
        raise Refusal(f"a buffer has at most {LARGEST_BUFFER} bytes")
    array = np.zeros(length, f"u{element.bytes}")
    array[: len(lanes)] = lanes
    return array.view(f"{kind.replace('s', 'i')}{element.bytes}")


def _load(path: str) -> np.ndarray:
    try:
        array = np.load(path, allow_pickle=False)
    except (ValueError, EOFError, SyntaxError):
        array = None
    if not isinstance(array, np.ndarray):
        raise Refusal("this is not an array of numbers in NumPy's format")
    return array


def _from_array(array: np.ndarray) -> np.ndarray:
    if array.dtype.hasobject:
        raise Refusal("an array of Python objects has no bytes to pass")
    return array.astype(array.dtype.newbyteorder("<"), order="C")  # a copy


def _as_bits(argument: Argument, type: Type) -> Typed | None:
    """A binary may record only a value's size. Then a vector or a struct's bytes can fill it."""
    if isinstance(argument, np.ndarray) and argument.nbytes == type.bytes and argument.size > 1:
        return Typed(type, int.from_bytes(argument.tobytes(), "little"))
    if not isinstance(argument, Typed) or not argument.type.is_vector:
        return None
    bits, unknown = pack(argument.value, argument.type.element.bits)
    return Typed(type, bits & ~unknown) if natural_alignment(argument.type) == type.bytes else None


def _fit(argument: Argument, parameter: Parameter, layout: Layout, is_declared: bool) -> Argument:
    type = parameter.type
    if parameter.byval:
        size = layout.size_of(parameter.byval)
        data = argument.tobytes() if isinstance(argument, np.ndarray) else argument
        if not isinstance(data, bytes) or len(data) != size:
            raise Refusal(f"give its {size} bytes like a buffer's: {BUFFER_SYNTAX}")
        return data
    if type.is_pointer:
        if type.space is Space.LOCAL and not isinstance(argument, Local):
            raise Refusal("write local[BYTES]")
        is_buffer = isinstance(argument, np.ndarray) or argument == Typed(type, 0)
        if type.space is not Space.LOCAL and not is_buffer:
            raise Refusal(f"write {BUFFER_SYNTAX}")
        return argument
    if type.is_scalar and not type.bank and not is_declared:
        argument = _as_bits(argument, type) or argument
    if isinstance(argument, np.ndarray) and argument.size == type.lanes:
        element = element_type(argument)
        lanes = np.frombuffer(argument.tobytes(), f"u{element.bytes}").tolist()
        argument = Typed(vector(len(lanes), element), from_lanes(lanes))
    if not isinstance(argument, Typed):
        raise Refusal("it takes a value, not memory")
    has_size = (argument.type.lanes, argument.type.bits) == (type.lanes, type.bits)
    differs = (argument.type.bank == FLOAT) != (type.bank == FLOAT)
    if not has_size or (differs and is_declared):
        raise Refusal(f"this is of type {argument.type}")
    return Typed(type, argument.value)
