"""Builds a small function in which a pattern occurs. What that leaves open is a parameter.

A pointer is a buffer and an offset, so that `gmir run` can repeat any run.
"""

from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

from mir.analysis.known_bits import WIDEST
from mir.check import numbers
from mir.check.shapes import NoInstance, Shapes
from mir.errors import Source
from mir.ir import context as traits
from mir.ir import opcodes as op
from mir.ir.bits import from_lanes
from mir.ir.builder import Builder
from mir.ir.code import Code
from mir.ir.context import FRACTION_BITS, Context, traits_of
from mir.ir.layout import layout_of
from mir.ir.module import Function, Module, Parameter
from mir.ir.opcode import CONVERGENT, TERMINATOR, Opcode
from mir.ir.shapes import Instruction, Shape
from mir.ir.types import INT, LABEL, Space, Type, s1, s32, s64
from mir.ir.values import POISON, UNDEF, Constant, Register, Value, splat, symbol
from mir.ir.views import pack
from mir.rewrite import patterns
from mir.rewrite.patterns import Node, Variable

NAME = "f"
LAYOUT = layout_of("spir64", "e-i64:64-p:32:32-p1:64:64-p4:64:64")  # pointers of both widths
BUFFER, OFFSET = "buffer", "offset"  # roles, beside those of `numbers`
RESULT_BYTES = 32  # that each work-item of a launch may write


class Use(NamedTuple):
    """How an operand is used, which says what values are worth trying."""

    type: Type
    role: str
    limit: int = 0  # of an amount; or the alignment of an offset


class Instance(NamedTuple):
    module: Module
    parameters: list[Use]
    constants: list[int]
    operands: list[Use]  # of the root, if the function also returns those
    is_launched: bool  # it asks where it is in a launch, so several work-items run it


def _uses(shape: Shape) -> list[Use]:
    opcode, count = shape.opcode, len(shape.results)
    letters = [letter[0] for letter in opcode.letters(count, len(shape.operands))]
    has_memory, uses = "memory" in opcode.attributes, []
    accesses = iter(shape.attributes[-opcode.attributes.count("memory") :])
    for index, (letter, type) in enumerate(zip(letters[count:], shape.operands, strict=True)):
        first = shape.operands[0]
        if has_memory and letter in "PpQq":
            uses.append(Use(type, OFFSET, next(accesses).align))
        elif letter in "Jij" and (index or not opcode.meaning) and letter not in letters[:count]:
            limit = first.lanes if letter == "i" and first.is_vector else first.element.bits
            uses.append(Use(type, numbers.AMOUNT, limit if index else 3))
        else:
            role = numbers.FLOAT if letter in "FGfg" else numbers.INTEGER
            uses.append(Use(type, numbers.ANY if letter in "TUtu" else role))
    return uses


class InstanceBuilder:
    """It raises NoInstance where its random choices do not fit together."""

    def __init__(self, random: Random, is_narrow: bool, hints_bits: bool) -> None:
        """With `hints_bits`, some variables come from instructions that make their bits known."""
        self.random, self.hints_bits = random, hints_bits
        self.b, self.shapes = Builder(LAYOUT), Shapes(random, LAYOUT, is_narrow)
        self.parameters: dict[Register, Use] = {}
        self.buffers: dict[Type, Register] = {}
        self.constants: list[int] = []
        self.types: dict[str, Type] = {}
        self.values: dict[str, Value] = {}

    def build(self, pattern: Node, opcode: Opcode) -> list[Value]:
        """The root's results."""
        self.root = opcode
        self.b.start(self.b.label())
        return self._node(pattern, opcode, None)

    def finish(self, results: list[Value], context: Context, returns_operands: bool) -> Instance:
        b, opcode = self.b, self.root
        operands: list[Use] = []
        if returns_operands:
            root = b.instructions[-1]
            results, operands = results + root.operands, _uses(root.shape)
        is_launched = not (opcode.meaning or opcode.group or "memory" in opcode.attributes)
        if is_launched and results:
            self._record_for_each_work_item(results[0])
        b.build(op.RET, [], results)
        types = tuple([each.type for each in self.parameters])
        start = Shape(op.FUNCTION, types, (symbol(NAME).type,))
        code = Code(context)
        pack([Instruction(start, list(self.parameters), [symbol(NAME)]), *b.instructions], code)
        function = Function(
            NAME,
            tuple([Parameter(_in_signature(type)) for type in types]),
            tuple([_in_signature(each.type) for each in results]),
        )
        module = Module(code, LAYOUT, Source("<instance>"), {NAME: function})
        return Instance(module, [*self.parameters.values()], self.constants, operands, is_launched)

    def _record_for_each_work_item(self, result: Value) -> None:
        b, pointer = self.b, LAYOUT.pointer_to(Space.GLOBAL)
        buffer = self._parameter(Use(pointer, BUFFER))
        access = b.access(s32)._replace(ordering="monotonic")
        taken = b.atomicrmw_add(buffer, b.constant(s32, RESULT_BYTES), access)
        place = b.offset(b.ptr_add(buffer, taken), RESULT_BYTES)
        b.store(result, place, b.access(result.type)._replace(align=1))

    # Instructions

    def _node(self, node: Node, opcode: Opcode, result: Type | None) -> list[Value]:
        fixed = [self.types.get(getattr(each, "name", "")) for each in node.operands]
        shape = self.shapes.draw(opcode, result, fixed, node.flags)
        wanted = [*node.operands, *[patterns.anything] * len(shape.operands)]
        pairs = list(zip(wanted, _uses(shape), strict=False))
        for operand, use in pairs:
            name = getattr(operand, "name", "")
            if name and self.types.setdefault(name, use.type) is not use.type:
                raise NoInstance
        if opcode is op.G_PHI:
            return self._phi(node, pairs[0][1])
        if opcode.traits & TERMINATOR:
            return self._branch(shape, self._operand(*pairs[0]))
        first = wanted[0] if pairs else None
        if isinstance(first, Node) and patterns.ALL_RESULTS in first.tests:
            return self.b.insert(shape, self._all_results(first, shape))
        if node.facts & patterns.ALL_CONSTANT:
            pairs = [(patterns.any_constant(patterns.anything), use) for _, use in pairs]
        if node.facts & patterns.SOME_POISON and pairs:
            at = self.random.randrange(len(pairs))
            pairs[at] = patterns.poison, pairs[at][1]
        return self.b.insert(shape, [self._operand(*pair) for pair in pairs])

    def _all_results(self, source: Node, user: Shape) -> list[Value]:
        results = self._node(source, self.random.choice(source.opcodes), user.operands[0])
        if len(results) != len(user.operands):
            raise NoInstance
        return results

    def _phi(self, node: Node, use: Use) -> list[Value]:
        first, second = self._free(use), self._free(use)
        other = first if node.facts & patterns.ONE_INCOMING else second
        return self.b.if_else(self._free(Use(s1, numbers.INTEGER)), lambda: [first], [other])

    def _branch(self, shape: Shape, tested: Value) -> list[Value]:
        """The result is the number of the block that was taken."""
        b, join = self.b, self.b.label()
        if shape.opcode is op.G_SWITCH:
            use = Use(tested.type, numbers.INTEGER)
            cases = dict.fromkeys(self._constant(use, traits.IS_INTEGER) for _ in range(4))
            operands = [b.label(), *[each for case in cases for each in (case, b.label())]]
        elif shape.opcode is op.G_BRCOND:
            operands = [b.label(), b.label()]
        else:
            raise NoInstance
        b.insert(shape, [tested, *operands])
        incoming: list[Value] = []
        for label in operands:
            if isinstance(label, Register) and label.type is LABEL:
                b.start(label)
                b.br(join)
                incoming += b.constant(s32, len(incoming) // 2), label
        b.start(join)
        return [b.phi(*incoming)]

    # Operands

    def _operand(self, pattern: Any, use: Use) -> Value:
        if isinstance(pattern, int):
            if use.type.element.is_pointer or splat(use.type, pattern).signed != pattern:
                raise NoInstance
            self.constants.append(pattern)
            return splat(use.type, pattern)
        if pattern.name in self.values:
            return self.values[pattern.name]
        if isinstance(pattern, Node):
            results = self._node(pattern, self.random.choice(pattern.opcodes), use.type)
            value = self.random.choice([each for each in results if each.type is use.type])
        elif pattern.traits:
            value = self._constant(use, pattern.traits)
        else:
            value = self._variable(pattern, use)
        if pattern.name:
            self.values[pattern.name] = value
        return value

    def _variable(self, variable: Variable, use: Use) -> Value:
        chance, lane = self.random.random(), use.type.element
        if not lane.is_scalar:
            return self._free(use)
        if self.root.traits & CONVERGENT and use.role != numbers.AMOUNT:
            return self._differing_by_work_item(use)
        if patterns.NON_NEGATIVE in variable.tests:
            return self.b.and_(self._free(use), self._number(use) & (1 << lane.bits - 1) - 1)
        is_likely_constant = use.role == numbers.AMOUNT or variable.covers
        if chance < (0.4 if is_likely_constant else 0.1) and not variable.tests:
            return self._constant(use, traits.IS_DEFINED)
        if self.hints_bits and chance > 0.6 and use.role != numbers.FLOAT and lane.bits <= WIDEST:
            return self._with_known_bits(self._free(use), use)
        return self._free(use)

    def _differing_by_work_item(self, use: Use) -> Value:
        b = self.b
        index = b.resize(use.type.element, b.local_index(s32))
        steps = b.mul(b.vector([index] * use.type.lanes), self._free(use))
        return b.add(steps, self._free(use))

    def _with_known_bits(self, value: Value, use: Use) -> Value:
        b, bits = self.b, use.type.element.bits
        if self.random.random() < 0.4:
            return self.random.choice((b.and_, b.or_))(value, self._number(use))
        amount = self.random.choice((bits // 2, self.random.randrange(bits)))
        return self.random.choice((b.shl, b.lshr, b.ashr))(value, amount)

    def _free(self, use: Use) -> Value:
        b, lane = self.b, use.type.element
        if not lane.is_pointer:
            return self._parameter(use)
        if lane not in self.buffers:
            self.buffers[lane] = self._parameter(Use(lane, BUFFER, 1))
        offset = Use(s64, OFFSET, use.limit) if use.role == OFFSET else Use(s64, numbers.INTEGER)
        offsets = [self._parameter(offset) for _ in range(use.type.lanes)]
        return b.vector([b.ptr_add(self.buffers[lane], each) for each in offsets])

    def _parameter(self, use: Use) -> Register:
        register = Register(use.type)
        self.parameters[register] = use
        return register

    def _number(self, use: Use) -> int:
        bits = use.type.element.bits
        return numbers.draw_lane(self.random, bits, use.role, self.constants, use.limit)

    def _constant(self, use: Use, wanted: int) -> Constant:
        """Ordinary numbers are tried first, and then the edges."""
        random, type = self.random, use.type
        if wanted & (traits.IS_UNDEFINED | traits.IS_POISON):
            return splat(
                type, POISON if wanted & traits.IS_POISON or random.random() < 0.2 else UNDEF
            )
        if type.element.is_pointer:
            choices: Sequence[int] = [0]
        else:
            bits = type.element.bits
            edges = [*numbers.integer_edges(bits), 1 << random.randrange(bits)]
            edges += numbers.float_edges(bits) if bits in FRACTION_BITS else []
            choices = [self._number(use) for _ in range(type.lanes + 2)]
            choices += random.sample(edges, len(edges))
        fitting = (n for n in choices if traits_of(Constant(type.element, n)) & wanted == wanted)
        lanes: list[Any] = [next(fitting, None)] * type.lanes
        if lanes[0] is None:
            raise NoInstance
        if wanted in (traits.IS_DEFINED, traits.IS_CONSTANT) and random.random() < 0.7:
            lanes = [next(fitting, lane) for lane in lanes]
        self.constants += lanes
        if wanted == traits.IS_CONSTANT and random.random() < 0.15:
            lanes[random.randrange(len(lanes))] = random.choice((UNDEF, POISON))
        return Constant(type, from_lanes(lanes))


def _in_signature(type: Type) -> Type:
    return type.on(INT) if type.element.is_scalar else type
