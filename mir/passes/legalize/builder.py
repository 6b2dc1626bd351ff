"""A builder that legalizes what it builds, so that rules can use any opcode and any type."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice, repeat
from typing import Any

from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.builder import Builder
from mir.ir.layout import Layout
from mir.ir.opcode import ALLOCATES, CONVERGENT, EFFECTS, IS_PHI, READS, Opcode
from mir.ir.shapes import FAST_MATH_FLAGS, Shape
from mir.ir.types import Type, vector
from mir.ir.values import Constant, Register, Value
from mir.passes.legalize.legality import Legality
from mir.passes.legalize.parts import Split
from mir.passes.legalize.registry import Action, letters_of
from mir.passes.legalize.shortcuts import shortcut
from mir.rewrite.rewriter import Rule, as_values

DEEPEST = 40  # rules within rules
IMPURE = READS | EFFECTS | CONVERGENT | ALLOCATES | IS_PHI
PASS_VALUES_ON = (op.FUNCTION, op.CALL, op.RET)


class LegalizingBuilder(Builder):
    letter: str  # which of the instruction's types a widening or narrowing rule changes
    goal: Type  # and to which scalar

    def __init__(self, layout: Layout, legality: Legality, disabled: Sequence[str] = ()) -> None:
        super().__init__(layout)
        self.legality, self.support, self.disabled = legality, legality.support, disabled
        self.letter, self.goal, self.depth = "", self.support.widest, 0
        self._in_block: dict[tuple[Any, ...], list[Value]] = {}

    def insert(self, shape: Shape, operands: Sequence[Value]) -> list[Value]:
        if shape.opcode.traits & IMPURE:
            return self.legalize(shape, operands)
        key = shape, *operands
        if key not in self._in_block:
            results = shortcut(shape, operands) or self.legalize(shape, operands)
            self._in_block[key] = results
        return list(self._in_block[key])

    def start(self, label: Register) -> None:
        self._in_block = {}
        super().start(label)

    def legalize(self, shape: Shape, operands: Sequence[Value]) -> list[Value]:
        if self.legality.is_legal(shape):
            return super().insert(shape, operands)
        if not all(map(self.support.has, shape.types)):
            if shape.opcode is op.G_PHI:
                return [self._phi_for_each_part(shape.type, operands)]
            if shape.opcode in PASS_VALUES_ON:
                return self._pass_as_parts(shape, operands)
        reason = "this target has no rule for it"
        for action in self.legality.actions(shape):
            for rule in action.rules(shape):
                if rule.key not in self.disabled:
                    return self.run_rule(rule, action, shape, operands)
                reason = f"the rule '{rule.name}' is disabled"
        if shape.opcode in op.INTRINSICS:
            raise Refusal(f"this target has no built-in @{shape.attributes[0]} for these types")
        if shape.opcode is op.G_RESOURCE:
            raise Refusal("this target has no shader resources", "compile with -t vulkan or dxil")
        from mir.explain.misses import advice_on_failure

        advice = advice_on_failure(self.legality.candidates, shape, self.disabled, self.rule_uses)
        raise Refusal(f"cannot legalize {shape}: {reason}", advice)

    def run_rule(
        self, rule: Rule, action: Action, shape: Shape, operands: Sequence[Value]
    ) -> list[Value]:
        if self.depth > DEEPEST:
            running = [use.rule for use in self.rule_uses if use.end is None][DEEPEST // 2 :]
            names = ", ".join(dict.fromkeys(f"{each.name} ({each.place})" for each in running))
            raise Refusal(f"cannot legalize {shape}: these lowerings lead back to it: {names}")
        outer = self.shape, self.letter, self.goal, self.depth
        self.shape, self.letter, self.goal = shape, action.letter, action.goal or self.goal
        self.depth += 1
        results = as_values(self.follow(rule, operands, self.legality.candidates))
        self.shape, self.letter, self.goal, self.depth = outer
        assert tuple(x.type for x in results) == shape.results, f"{rule.name} changes a type"
        return results

    def _phi_for_each_part(self, type: Type, operands: Sequence[Value]) -> Value:
        values, blocks = map(self.parts, operands[::2]), operands[1::2]
        phis = [
            self.phi(*[each for pair in zip(parts, blocks, strict=True) for each in pair])
            for parts in zip(*values, strict=True)
        ]
        return self.from_parts(type, phis)

    def _pass_as_parts(self, shape: Shape, operands: Sequence[Value]) -> list[Value]:
        types = [part for type in shape.results for part in self.support.parts(type)]
        passed = [part for x in operands for part in self.parts(x)]
        return self._regroup(shape.results, self.build(shape.opcode, types, passed))

    def _regroup(self, types: Iterable[Type], parts: Iterable[Value]) -> list[Value]:
        left = iter(parts)
        return [self.from_parts(t, [*islice(left, len(self.support.parts(t)))]) for t in types]

    # What rules ask of the instruction and the target

    def again(self, *operands: Value, results: Iterable[Type] | None = None) -> list[Value]:
        """The same operation on other operands. Promises about wrapping do not carry over."""
        shape = self.shape
        types = shape.results if results is None else results
        flags = shape.flags.intersection(FAST_MATH_FLAGS)
        return self.build(shape.opcode, types, operands, shape.attributes, flags)

    def again_at_goal(self, operands: Sequence[Value], extend: Opcode) -> list[Value]:
        """The same operation with `goal` for `letter`. Its results are left at that width."""
        shape, letters = self.shape, letters_of(self.shape)
        types = [
            type.with_element(self.goal) if letter == self.letter else type
            for letter, type in zip(letters, shape.types, strict=True)
        ]
        count = len(shape.results)
        resized = [
            x if x.type is type else self.resize(type, known(x), extend)
            for x, type in zip(operands, types[count:], strict=True)
        ]
        return self.again(*resized, results=types[:count])

    def has(self, opcode: Opcode, type: Type) -> bool:
        """Whether an operation with one type throughout is legal."""
        results, operands = len(opcode.result_letters), len(opcode.operand_letters)
        return self.legality.is_legal(Shape(opcode, (type,) * results, (type,) * operands))

    # Parts: the registers that hold a value

    def parts(self, value: Value) -> list[Value]:
        if isinstance(value, Constant):
            return list(self.support.split_constant(value))
        return list(value.parts) if isinstance(value, Split) else [value]

    def from_parts(self, type: Type, parts: Sequence[Value]) -> Value:
        if self.support.has(type):
            return parts[0]
        numbers = [part.data for part in parts if isinstance(part, Constant)]
        if type.is_scalar and sum(isinstance(each, int) for each in numbers) == len(parts):
            bits = parts[0].type.bits
            return self.constant(type, sum(n << at * bits for at, n in enumerate(numbers)))  # type: ignore[operator, misc]
        return Split(type, parts)

    def placeholder(self, type: Type) -> Register:
        if self.support.has(type):
            return Register(type)
        return Split(type, [Register(part) for part in self.support.parts(type)])

    def resolve(self, placeholder: Register, value: Value) -> None:
        for part, actual in zip(self.parts(placeholder), self.parts(value), strict=True):
            assert isinstance(part, Register)
            part.replacement = actual

    # Pieces and lanes of vectors

    def pieces(self, x: Value) -> list[Value]:
        """The shorter vectors, or else the lanes, that the target holds a vector in."""
        return self._regroup(self.support.pieces(x.type), self.parts(x))

    def from_pieces(self, type: Type, pieces: Sequence[Value]) -> Value:
        return self.from_parts(type, [part for piece in pieces for part in self.parts(piece)])

    def lanes(self, x: Value) -> list[Value]:
        if isinstance(x, Split) and x.type.is_vector:
            return [lane for piece in self.pieces(x) for lane in self.lanes(piece)]
        return super().lanes(x)

    def vector(self, lanes: Sequence[Value]) -> Value:
        whole = vector(len(lanes), lanes[0].type)
        if len(lanes) == 1 or self.support.has(whole):
            return super().vector(lanes)
        left = iter(lanes)
        pieces = [self.vector([*islice(left, each.lanes)]) for each in self.support.pieces(whole)]
        return self.from_pieces(whole, pieces)

    # Limbs: a scalar as digits of one type, the lowest first

    def limbs(self, x: Value, limb: Type, extend: Opcode = op.G_ANYEXT) -> list[Value]:
        """`extend` says what fills the top limb, where the value does not."""
        limbs: list[Value] = []
        for part in self.parts(x):
            count = part.type.bits // limb.bits
            if count > 1:
                limbs += self.build(op.G_UNMERGE_VALUES, [limb] * count, [part])
            else:
                limbs.append(self.resize(limb, part, extend))
        whole, used = divmod(x.type.bits, limb.bits)
        if not used:
            return limbs[:whole]
        is_extended = x.type.bits < limb.bits and self.support.has(x.type)
        top = limbs[whole] if is_extended else self.extend_in_place(limbs[whole], used, extend)
        return [*limbs[:whole], top]

    def from_limbs(self, type: Type, limbs: Sequence[Value]) -> Value:
        """Missing limbs are zero, and bits beyond the type's are dropped."""
        limb, parts = limbs[0].type, []
        left = chain(limbs, repeat(self.constant(limb, 0)))
        for part in self.support.parts(type):
            count = part.bits // limb.bits
            if count > 1:
                parts += self.build(op.G_MERGE_VALUES, [part], [*islice(left, count)])
            else:
                parts.append(self.resize(part, next(left)))
        return self.from_parts(type, parts)

    def extend_in_place(self, x: Value, bits: int, extend: Opcode) -> Value:
        """Fill all but so many low bits with zeros, with their sign, or with anything."""
        if bits >= x.type.element.bits or extend is op.G_ANYEXT:
            return x
        return self.sext_inreg(x, bits) if extend is op.G_SEXT else self.and_(x, (1 << bits) - 1)

    # Shorthands

    def sign_mask(self, x: Value) -> Value:
        """All ones if `x` is negative, else zero."""
        return self.ashr(x, x.type.element.bits - 1)

    def is_negative(self, x: Value) -> Value:
        return self.icmp("slt", x, 0)

    def negate(self, x: Value) -> Value:
        return self.sub(0, x)


def known(x: Value) -> Value:
    """The constant that an operand is, if any. The template then serves only that constant."""
    return x.constant or x
