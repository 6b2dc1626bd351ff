"""Rewrites each instruction by itself: the engine of the legalizer and of every selector."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import attrs

from mir.errors import Refusal
from mir.ir.builder import Builder
from mir.ir.code import Code
from mir.ir.context import Context
from mir.ir.module import Module
from mir.ir.shapes import Shape
from mir.ir.types import VOID, Bank, Type
from mir.ir.values import Constant, Register, Value
from mir.jit import Column, Table, cold, column, hot_loop, truncate, zeros
from mir.rewrite.decisions import Decisions, Operand
from mir.rewrite.templates import Stamper, Templates
from mir.tables import Lists, get, put

NOTHING = Constant(VOID, 0)  # what an instruction without a result gives
KEEP = (1 << 31) - 1  # the outcome for an instruction that stays as it is
HOW_MANY = 0  # the question after the number of operands; question n + 1 is after value n
_ROOT = __file__[: -len("mir/rewrite/rewriter.py")]

RuleFunction = TypeVar("RuleFunction", bound=Callable[..., Any])


class Tolerance(NamedTuple):
    ulps: float = 0
    absolute: float = 0  # a difference that is allowed however many ulps it is
    where: Callable[..., bool] | None = None  # of a lane's operands; elsewhere any number will do


@attrs.frozen
class Rule:
    """A named function from a builder and operands to the values that replace the results."""

    function: Callable[..., Any]
    kind: str  # combine, lowering, selection, or expansion: a lowering into machine intrinsics
    applies_to: tuple[Any, ...]  # opcodes, or a pattern

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return (self.function.__doc__ or "").partition("\n")[0]

    @property
    def place(self) -> str:
        """The file and line of its source."""
        code = getattr(self.function, "__wrapped__", self.function).__code__
        return f"{code.co_filename.removeprefix(_ROOT)}:{code.co_firstlineno}"

    @property
    def is_shipped(self) -> bool:
        """Whether it is one of gmir's own, rather than one that a user has loaded."""
        return (self.function.__module__ or "").startswith(("mir.", "targets."))

    @property
    def key(self) -> str:
        """What disables it. A user's rule may have the name of one of ours, and outlast it."""
        return self.name if self.is_shipped else f"loaded.{self.name}"

    @property
    def tolerance(self) -> Tolerance:
        return getattr(self.function, "tolerance", Tolerance())


# The rules for a shape in the order that they are tried, each with the bank and the test it needs.
Candidates = Callable[[Shape], Iterable[tuple[Rule, Bank, Callable[[Shape], object] | None]]]


def within_ulps(
    ulps: float, absolute: float = 0, where: Callable[..., bool] | None = None
) -> Callable[[RuleFunction], RuleFunction]:
    """Declare how far a rule's float results may be from the exact ones, for the rule checker."""

    def declare(function: RuleFunction) -> RuleFunction:
        function.tolerance = Tolerance(ulps, absolute, where)  # type: ignore[attr-defined]
        return function

    return declare


def as_values(returned: Any) -> list[Value]:
    """A rule returns nothing, a value, or several."""
    if returned is None or returned is NOTHING:
        return []
    return [returned] if isinstance(returned, Register | Constant) else list(returned)


class Rewriter:
    """Subclasses say what becomes of an instruction. One is kept for as long as its rules hold."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.templates, self.decisions = Templates(context), Decisions()
        self.part_counts = column()  # by type, where it is not one part of the same type
        self.constant_parts, self.parts_of_constant = Lists(), column()

    def keeps(self, shape: Shape) -> bool:
        """Whether instructions of this shape stay, whatever their operands."""
        raise NotImplementedError

    def builder(self) -> Builder:
        raise NotImplementedError

    def rewrite(self, b: Any, shape: Shape, operands: list[Value]) -> Sequence[Value]:
        """Build the replacement and return its results."""
        raise NotImplementedError

    def unrolls(self, shape: Shape) -> bool:
        """Whether the rule for a phi or a switch needs all groups, rather than one for all."""
        return False

    def parts(self, type: Type) -> tuple[Type, ...]:
        """The types of the registers that hold a value of this type afterwards."""
        return (type,)

    def join(self, type: Type, parts: Sequence[Value], whole: Register) -> Value:
        """The operand that rules see for a value in parts. `whole` knows if it is a constant."""
        raise NotImplementedError

    def split(self, value: Value) -> Sequence[Value]:
        return (value,)

    def run(self, module: Module) -> None:
        code, changes = module.code, False
        for inst in code.first_uses():
            root = self.decisions.root(code.shape[inst])
            if not self.decisions.values[root]:
                try:
                    self._meet(code.shapes[code.shape[inst]], root)
                except Refusal as refusal:
                    raise module.source.refuse(code.origin[inst], refusal) from None
            changes |= self.decisions.values[root] != KEEP
        if changes:
            sweep = _Sweep(self, module)
            _rewrite_all(sweep)
            sweep.stamper.finish_into(module)

    def _meet(self, shape: Shape, root: int) -> None:
        if self.keeps(shape):
            self.decisions.values[root] = KEEP
            return
        for type in shape.types:
            if (parts := self.parts(type)) != (type,):
                put(self.part_counts, self.context.types.id(type), len(parts))

    def record(self, code: Code, inst: int) -> int:
        """Run the rule for one instruction, on operands that stand for any like them."""
        shape, values = (
            code.shapes[code.shape[inst]],
            code.values[code.first[inst] : code.first[inst + 1]],
        )
        asked: dict[int, None] = {}
        types, group = list(shape.types), shape.opcode.group
        if group and self.unrolls(shape):
            asked[HOW_MANY] = None
            types += types[-group:] * ((len(values) - len(types)) // group)
            group = 0
        parts: list[list[Register]] = []
        operands: list[Value] = []
        for index, type in enumerate(types):
            part_types = self.parts(type)
            if index < len(shape.results):
                parts.append([Register(part) for part in part_types])
                continue
            known = (
                Constant(type, code.constants[-values[index]].data) if values[index] < 0 else None
            )
            whole = Operand(type, index + 1, known, asked)
            if part_types == (type,):
                parts.append([whole])
                operands.append(whole)
            else:
                parts.append([Register(part) for part in part_types])
                operands.append(self.join(type, parts[-1], whole))
        b = self.builder()
        b.shape = shape
        results = [
            pair
            for wanted, value in zip(
                parts[: len(shape.results)], self.rewrite(b, shape, operands), strict=True
            )
            for pair in zip(wanted, self.split(value), strict=True)
        ]
        group_size = sum(map(len, parts[-group:])) if group else 0
        template = self.templates.record(
            b, [part for each in parts for part in each], results, group_size
        )
        answers = [(q, len(values) if q == HOW_MANY else min(values[q - 1], 0)) for q in asked]
        return self.decisions.learn(self.decisions.root(code.shape[inst]), answers, template)


class _Sweep(Table):
    code: Code
    stamper: Stamper
    decisions: Decisions
    part_counts: Column
    first_part: Column  # by register
    constant_parts: Lists
    parts_of_constant: Column

    def __init__(self, rewriter: Rewriter, module: Module) -> None:
        self.rewriter, self.module, self.code = rewriter, module, module.code
        self.stamper = Stamper(rewriter.templates, self.code.successor())
        self.decisions, self.part_counts = rewriter.decisions, rewriter.part_counts
        self.first_part = zeros(self.code.registers if self.part_counts else 0)
        self.constant_parts = rewriter.constant_parts
        self.parts_of_constant = rewriter.parts_of_constant

    @cold
    def record(self, inst: int) -> int:
        try:
            return self.rewriter.record(self.code, inst)
        except Refusal as refusal:
            raise self.module.source.refuse(self.code.origin[inst], refusal) from None

    @cold
    def split_constant(self, constant: int) -> None:
        constants = self.code.constants
        parts = self.rewriter.split(constants[constant])
        operands = [constants.operand(part) for part in parts if isinstance(part, Constant)]
        put(self.parts_of_constant, constant, self.constant_parts.append(operands))

    def find_template(self, inst: int) -> int:
        code, decisions = self.code, self.decisions
        node = decisions.roots[code.shape[inst]]
        while decisions.asks(node):
            if decisions.question(node) == HOW_MANY:
                answer = len(code.span(inst))
            else:
                answer = min(code.values[code.first[inst] + decisions.question(node) - 1], 0)
            node = decisions.follow(node, answer)
        return decisions.values[node] or self.record(inst)

    def bind_parts(self, inst: int) -> None:
        code, bound = self.code, self.stamper.bound
        truncate(bound, 0)
        for at in code.span(inst):
            value, count = code.values[at], get(self.part_counts, code.type_at(inst, at))
            if value < 0 and count:
                if not get(self.parts_of_constant, -value):
                    self.split_constant(-value)
                for part in self.constant_parts.span(self.parts_of_constant[-value]):
                    bound.append(self.constant_parts.items[part])
            elif count > 1:
                if not self.first_part[value]:
                    self.first_part[value] = self.stamper.out.new_registers(count)
                for part in range(count):
                    bound.append(self.first_part[value] + part)
            else:
                bound.append(value)


@hot_loop
def _rewrite_all(sweep: _Sweep) -> None:
    code, stamper = sweep.code, sweep.stamper
    for inst in range(code.length()):
        template = sweep.find_template(inst)
        if template == KEEP:
            stamper.keep(code, inst)
            continue
        if len(sweep.part_counts):
            sweep.bind_parts(inst)
        else:
            stamper.bind(code, inst)
        stamper.stamp(template, code.origin[inst])
