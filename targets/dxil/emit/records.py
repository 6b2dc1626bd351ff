"""Each shape's record, with holes for its operands. Python works this out once a shape."""

from collections.abc import Callable
from typing import Any, NamedTuple

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.shapes import Shape
from mir.ir.types import FLOAT
from targets.dxil import instructions as named
from targets.dxil.emit.declarations import WORD_ALIGNED, Declarations
from targets.dxil.instructions import FAST, NAMES_RESOURCE, UNDEF, called_by, name_of, words_of
from targets.dxil.models import model_of
from targets.dxil.operations import PURE, STRUCTS, checked, members_of

# A field is one of these and its argument: a number, a declared value, or an operand's index.
# Most values count back from the instruction's own. A phi's may lie ahead, so they have a sign.
NUMBER, DECLARED, OPERAND, INCOMING, CASE, BLOCK, ARRAY_TYPE = range(7)
Field = tuple[int, int]

BINARY, CAST, RETURN, BRANCH, SWITCH, PHI, LOAD, EXTRACT = 2, 3, 10, 11, 12, 16, 20, 26
COMPARE, SELECT, CALL, UPDATE, ELEMENT, STORE, EXCHANGE = 28, 29, 34, 38, 43, 44, 46
ALL_FAST_MATH, EXPLICIT_TYPE, IN_BOUNDS = 31, 1 << 15, 1
SEQUENTIAL, ACROSS_THREADS = 6, 1
PREDICATES = {
    "fcmp": {name: number for number, name in enumerate(op.FLOAT_PREDICATES)},
    "icmp": {name: number for number, name in enumerate(op.INTEGER_PREDICATES, 32)},
}
UPDATES = {"xchg": 0, "add": 1, "and": 3, "or": 5, "xor": 6}
UPDATES |= {"smax": 7, "smin": 8, "umax": 9, "umin": 10}


class Record(NamedTuple):
    code: int
    fields: list[Field]
    is_precise: bool = False  # a call is marked so; arithmetic is unless it is marked `fast`


def record_of(shape: Shape, declarations: Declarations) -> Record:
    name = shape.opcode.name
    if called_by(name):
        return _call(shape, declarations)
    return ENCODERS[name](shape, declarations)


def _numbers(*numbers: int) -> list[Field]:
    return [(NUMBER, number) for number in numbers]


def _operands(*indices: int) -> list[Field]:
    return [(OPERAND, index) for index in indices]


def _choice(shape: Shape, numbers: dict[Any, int]) -> int:
    """The number for the one word among the operands."""
    words = words_of(shape)
    if len(words) != 1 or words[0] not in numbers:
        raise Refusal(f"{shape.opcode} needs one of: {', '.join(map(str, numbers))}")
    return numbers[words[0]]


def _result_type(shape: Shape, declarations: Declarations) -> Field:
    return NUMBER, declarations.type(name_of(shape.type))


def _binary(shape: Shape, declarations: Declarations) -> Record:
    is_fast = shape.type.bank == FLOAT and shape.flags >= FAST
    numbers = _numbers(named.ARITHMETIC[shape.opcode.name][1], *[ALL_FAST_MATH] * is_fast)
    return Record(BINARY, _operands(0, 1) + numbers)


def _cast(shape: Shape, declarations: Declarations) -> Record:
    _, number = named.CASTS[shape.opcode.name]
    return Record(CAST, [(OPERAND, 0), _result_type(shape, declarations), (NUMBER, number)])


def _compare(shape: Shape, declarations: Declarations) -> Record:
    predicate = _choice(shape, PREDICATES[shape.opcode.name])
    return Record(COMPARE, _operands(0, 1) + _numbers(predicate))


def _phi(shape: Shape, declarations: Declarations) -> Record:
    return Record(PHI, [_result_type(shape, declarations), (INCOMING, 0), (BLOCK, 1)])


def _switch(shape: Shape, declarations: Declarations) -> Record:
    type = declarations.type(name_of(shape.operands[0]))
    return Record(SWITCH, [(NUMBER, type), (OPERAND, 0), (BLOCK, 1), (CASE, 2), (BLOCK, 3)])


def _extract(shape: Shape, declarations: Declarations) -> Record:
    struct = name_of(shape.operands[0])
    members = members_of(struct) if struct.partition(".")[0] in STRUCTS else ["i32"]
    fitting = {at: at for at, member in enumerate(members) if member == name_of(shape.type)}
    return Record(EXTRACT, _operands(0) + _numbers(_choice(shape, fitting)))


def _element(shape: Shape, declarations: Declarations) -> Record:
    zero = DECLARED, declarations.number("i32", 0)
    return Record(ELEMENT, [(NUMBER, IN_BOUNDS), (ARRAY_TYPE, 0), (OPERAND, 0), zero, (OPERAND, 1)])


def _access(shape: Shape, declarations: Declarations) -> Record:
    manner = _numbers(WORD_ALIGNED, "volatile" in words_of(shape))
    if shape.results:
        return Record(LOAD, [(OPERAND, 0), _result_type(shape, declarations), *manner])
    return Record(STORE, _operands(0, 1) + manner)


def _update(shape: Shape, declarations: Declarations) -> Record:
    manner = _numbers(_choice(shape, UPDATES), 0, SEQUENTIAL, ACROSS_THREADS)
    return Record(UPDATE, _operands(0, 1) + manner)


def _exchange(shape: Shape, declarations: Declarations) -> Record:
    declarations.type(name_of(shape.type))  # no field names it, but the disassembler looks it up
    manner = _numbers(0, SEQUENTIAL, ACROSS_THREADS, SEQUENTIAL, 0)
    return Record(EXCHANGE, _operands(0, 1, 2) + manner)


def _fixed(code: int, *fields: Field) -> Callable[[Shape, Declarations], Record]:
    return lambda shape, declarations: Record(code, list(fields))


ENCODERS: dict[str, Callable[[Shape, Declarations], Record]] = {
    **dict.fromkeys(named.ARITHMETIC, _binary),
    **dict.fromkeys(named.CASTS, _cast),
    **dict.fromkeys(PREDICATES, _compare),
    **dict.fromkeys(("load", "store"), _access),
    "select": _fixed(SELECT, *_operands(1, 2, 0)),
    "ret": _fixed(RETURN),
    "br": _fixed(BRANCH, (BLOCK, 0)),
    "br.if": _fixed(BRANCH, (BLOCK, 1), (BLOCK, 2), (OPERAND, 0)),
    "switch": _switch,
    "phi": _phi,
    "extractvalue": _extract,
    "getelementptr": _element,
    "atomicrmw": _update,
    "cmpxchg": _exchange,
}


def overload_of(shape: Shape) -> str:
    first, *_ = shape.attributes[0] or (None,)
    return first if isinstance(first, str) and first != UNDEF else ""


def _call(shape: Shape, declarations: Declarations) -> Record:
    name, overload = called_by(shape.opcode.name), overload_of(shape)
    operation = checked(name, overload, model_of(declarations.module))
    result, *parameters = operation.types(overload)
    misfit = Refusal(f"type mismatch: DXIL's {name} is {result} ({', '.join(parameters)})")
    words, operands = iter(shape.attributes[0][bool(overload) :]), enumerate(shape.operands)

    def argument(type: str) -> Field:
        if type in STRUCTS and type != "Handle":
            members = [constant(member, next(words, None)) for member in members_of(type)]
            return DECLARED, declarations.aggregate(type, members)
        if (word := next(words, "")) is not None:
            return DECLARED, constant(type, word)
        index, given = next(operands)
        if name_of(given) != type:
            raise misfit
        return OPERAND, index

    def constant(type: str, word: Any) -> int:
        if word == UNDEF:
            return declarations.undefined(type)
        if not isinstance(word, int) or type[0] != "i":
            raise misfit
        return declarations.number(type, word)

    arguments = list(map(argument, parameters))
    ends_well = list(words) == [None] * (name in NAMES_RESOURCE)
    if not ends_well or (list(map(name_of, shape.results)) or ["void"]) != [result]:
        raise misfit
    type, function = declarations.operation(operation, overload)
    callee = [(DECLARED, function), (DECLARED, declarations.number("i32", operation.opcode))]
    is_precise = operation.attribute == PURE and overload[:1] == "f" and not shape.flags >= FAST
    return Record(CALL, _numbers(0, EXPLICIT_TYPE, type) + callee + arguments, is_precise)
