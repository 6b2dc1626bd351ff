"""Makes instructions. Rules record templates with it, and users make whole modules.

Every generic opcode is a method: `G_ADD` is `b.add(x, y)`, `G_AND` is `b.and_(x, y)`. The
arguments are in the order of the text form: result types that do not follow from the operands, a
predicate, the operands, then other attributes. A Python number stands for a constant.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from mir.ir import opcodes as op
from mir.ir.layout import Layout, natural_alignment
from mir.ir.opcode import LEADING_ATTRIBUTES, OPCODES, Opcode
from mir.ir.shapes import NO_FLAGS, Instruction, Memory, Shape
from mir.ir.types import LABEL, Type, s1, s32, scalar, vector
from mir.ir.values import POISON, UNDEF, Constant, Register, Value, float_to_bits, splat, symbol

if TYPE_CHECKING:
    from mir.rewrite.rewriter import Candidates, Rule

Several = Callable[..., list[Value]]


class RuleUse:
    """One run of a rule, and which of a builder's instructions it made."""

    end: int | None = None  # until it returns

    def __init__(self, rule: "Rule", shape: Shape, start: int, rivals: "Candidates | None") -> None:
        self.rule, self.shape, self.start, self.rivals = rule, shape, start, rivals
        self.inner = 0  # how many of the uses that follow ran within this one


class Builder:
    shape: Shape  # of the instruction that the running rule replaces

    # For the type checker: these opcodes' methods give several results.
    uaddo: Several
    saddo: Several
    usubo: Several
    ssubo: Several
    umulo: Several
    smulo: Several
    uadde: Several
    sadde: Several
    usube: Several
    ssube: Several
    udivrem: Several
    sdivrem: Several
    ffrexp: Several
    fmodf: Several
    atomic_cmpxchg_with_success: Several

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.instructions: list[Instruction] = []
        self.block = self.first_block = Register(LABEL)
        self.origin = 0
        self.rule_uses: list[RuleUse] = []
        self._placement: tuple[Any, ...] = ()

    def follow(
        self, rule: "Rule", arguments: Sequence[Any], rivals: "Candidates | None" = None
    ) -> Any:
        """Run a rule for `shape`, and remember that. `rivals` lists the rules that were tried."""
        use = RuleUse(rule, self.shape, len(self.instructions), rivals)
        self.rule_uses.append(use)
        count = len(self.rule_uses)
        if rule.is_shipped:
            returned = rule.function(self, *arguments)
        else:
            from mir.rewrite.vetting import run_vetted

            returned = run_vetted(rule, self, arguments)
        use.end, use.inner = len(self.instructions), len(self.rule_uses) - count
        return returned

    def build(
        self,
        opcode: Opcode,
        results: Iterable[Type],
        operands: Sequence[Value],
        attributes: tuple[Any, ...] = (),
        flags: frozenset[str] = NO_FLAGS,
    ) -> list[Value]:
        """Make any instruction, and return its results."""
        listed = operands[: len(opcode.operand_letters)] if opcode.group else operands
        shape = Shape(opcode, tuple(results), tuple([x.type for x in listed]), attributes, flags)
        return self.insert(shape, operands)

    def insert(self, shape: Shape, operands: Sequence[Value]) -> list[Value]:
        """All instructions pass through here, so a subclass can legalize or fold them."""
        return self.append(shape, [Register(type) for type in shape.results], operands)

    def append(
        self, shape: Shape, results: list[Register], operands: Sequence[Value]
    ) -> list[Value]:
        if self._placement:
            opcode, *block = self._placement
            marker = Shape(opcode, (), (LABEL,) * len(block))
            self.instructions.append(Instruction(marker, [], block, self.origin))
        instruction = Instruction(shape, results, list(operands), self.origin)
        for result in results:
            result.definition = instruction
        self.instructions.append(instruction)
        return list(results)

    def check(self, shape: Shape) -> None:
        """Raise a Refusal if a user's rule should not have built this."""
        if OPCODES.get(shape.opcode.name) is shape.opcode:
            shape.opcode.verify(shape)

    def __getattr__(self, name: str) -> Callable[..., Value]:
        spelled = name.rstrip("_").upper()
        if opcode := OPCODES.get(f"G_{spelled}") or OPCODES.get(spelled):
            return functools.partial(self.apply, opcode)
        raise AttributeError(f"no opcode is called G_{spelled}")

    def apply(self, opcode: Opcode, *arguments: Any, flags: Iterable[str] = NO_FLAGS) -> Any:
        """What the opcodes' methods do. Gives the one result, or a list of several."""
        rest = list(arguments)
        given = []
        while rest and isinstance(rest[0], Type):
            given.append(rest.pop(0))
        attributes = [rest.pop(0) for kind in opcode.attributes if kind in LEADING_ATTRIBUTES]
        split = len(rest) - len(opcode.attributes) + len(attributes)
        operands, attributes = rest[:split], attributes + rest[split:]
        letters = opcode.operand_letters
        known = {
            letter: x.type
            for letter, x in zip(letters, operands, strict=False)
            if not isinstance(x, int | float)
        }
        for index, x in enumerate(operands):
            if isinstance(x, int | float):
                letter = letters[min(index, len(letters) - 1)]
                operands[index] = self.constant(_number_type(letter, known, given), x)
        if len(given) < len(opcode.result_letters) and opcode.result_letters != ["T..."]:
            given = [_result_type(letter, known, given) for letter in opcode.result_letters]
        results = self.build(opcode, given, operands, tuple(attributes), frozenset(flags))
        return results[0] if len(results) == 1 else results

    # Constants

    def constant(self, type: Type, value: int | float) -> Constant:
        """An integer wraps and a float rounds. A vector has the value in every lane."""
        bits = float_to_bits(value, type.element.bits) if isinstance(value, float) else int(value)
        return splat(type, bits)

    def all_ones(self, type: Type) -> Constant:
        return splat(type, -1)

    def undef(self, type: Type) -> Constant:
        return splat(type, UNDEF)

    def poison(self, type: Type) -> Constant:
        return splat(type, POISON)

    # Shorthands

    def not_(self, x: Value) -> Value:
        return self.xor(x, -1)

    def resize(self, type: Type, x: Value, extend: Opcode = op.G_ZEXT) -> Value:
        """Truncate or extend, as the widths require."""
        if type.bits == x.type.bits:
            return x
        return self.build(op.G_TRUNC if type.bits < x.type.bits else extend, [type], [x])[0]

    def lanes(self, x: Value) -> list[Value]:
        if isinstance(x, Constant):
            return [Constant(x.type.element, lane) for lane in x.lanes]
        if not x.type.is_vector:
            return [x]
        return self.build(op.G_UNMERGE_VALUES, [x.type.element] * x.type.lanes, [x])

    def vector(self, lanes: Sequence[Value]) -> Value:
        type = vector(len(lanes), lanes[0].type)
        if len(lanes) == 1:
            return lanes[0]
        if all(isinstance(lane, Constant) for lane in lanes):
            return Constant(type, tuple(lane.data for lane in lanes))  # type: ignore[union-attr]
        return self.build(op.G_BUILD_VECTOR, [type], lanes)[0]

    def offset(self, pointer: Value, bytes: int) -> Value:
        """A pointer further into the same object."""
        return self.ptr_add(pointer, bytes, flags=["inbounds"]) if bytes else pointer

    def load(self, type: Type, pointer: Value, memory: Memory | None = None) -> Value:
        return self.build(op.G_LOAD, [type], [pointer], (memory or self.access(type),))[0]

    def store(self, value: Value, pointer: Value, memory: Memory | None = None) -> None:
        self.build(op.G_STORE, [], [value, pointer], (memory or self.access(value.type),))

    def access(self, type: Type) -> Memory:
        """A plain access at the natural alignment."""
        align = self.layout.align_of(type) if type.is_handle else natural_alignment(type)
        return Memory(type.plain, align)

    def stack_object(self, size: int, align: int, pointer: Type | None = None) -> Value:
        with self.at_entry():
            type = pointer or self.layout.stack_pointer
            return self.build(op.G_FRAME_INDEX, [type], [], (size, align))[0]

    def call(self, name: str, results: Sequence[Type], *arguments: Value) -> list[Value]:
        return self.build(op.CALL, results, [symbol(name), *arguments])

    # Control flow

    def label(self) -> Register:
        """A new block's label. Branches may use it before `start` places the block."""
        return Register(LABEL)

    def start(self, label: Register) -> None:
        self.append(Shape(op.BLOCK, (LABEL,), ()), [label], [])
        self.block = label

    def placeholder(self, type: Type) -> Register:
        """Stands for a value that is built later, as a loop's phi needs. See `resolve`."""
        return Register(type)

    def resolve(self, placeholder: Register, value: Value) -> None:
        placeholder.replacement = value

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """What is built inside goes to the start of the function."""
        yield from self._placed(op.AT_ENTRY)

    @contextmanager
    def at_end_of(self, block: Value) -> Iterator[None]:
        yield from self._placed(op.AT_END_OF, block)

    def _placed(self, *placement: Any) -> Iterator[None]:
        outer, self._placement = self._placement, placement
        yield
        self._placement = outer

    def if_else(
        self,
        condition: Value,
        then: Callable[[], Sequence[Value] | None],
        otherwise: Callable[[], Sequence[Value] | None] | Sequence[Value] = (),
    ) -> list[Value]:
        """Run one of two arms, and give its values. `otherwise` may be just the values."""
        join = self.label()
        arms = {self.label(): arm for arm in (then, otherwise) if callable(arm)}
        incoming = [] if callable(otherwise) else [(otherwise, self.block)]
        self.brcond(condition, *[*arms, join][:2])
        for label, arm in arms.items():
            self.start(label)
            incoming.append((arm() or (), self.block))
            self.br(join)
        self.start(join)
        (first, first_block), (second, second_block) = incoming
        return [
            self.phi(x, first_block, y, second_block) for x, y in zip(first, second, strict=True)
        ]

    def loop(
        self, initial: Sequence[Value], body: Callable[..., tuple[Value, Sequence[Value]]]
    ) -> list[Value]:
        """A do-while loop. `body` takes the values, and gives "go on" and the next values."""
        before, head, done = self.block, self.label(), self.label()
        latch, following = self.label(), [self.placeholder(x.type) for x in initial]
        self.br(head)
        self.start(head)
        pairs = zip(initial, following, strict=True)
        again, values = body(*[self.phi(x, before, y, latch) for x, y in pairs])
        for placeholder, value in zip(following, values, strict=True):
            self.resolve(placeholder, value)
        latch.replacement = self.block
        self.brcond(again, head, done)
        self.start(done)
        return list(values)


def _number_type(letter: str, known: dict[str, Type], given: list[Type]) -> Type:
    """The type of a Python number: its letter's, else one that suits the other operands."""
    if letter in known:
        return known[letter]
    first = next(iter(known.values()), s32)
    if letter in "TU" and given:
        return given[0]
    if letter in "Bb":
        return s1
    if letter.islower():
        return scalar(first.bits) if first.is_pointer else s32
    return first.with_bits(first.element.bits)


def _result_type(letter: str, known: dict[str, Type], given: list[Type]) -> Type:
    if letter in known:
        return known[letter]
    if letter in "Bb":
        return next(iter(known.values())).with_bits(1)
    if not given:
        raise TypeError("this opcode takes its result's type as the first argument")
    return given.pop(0)
