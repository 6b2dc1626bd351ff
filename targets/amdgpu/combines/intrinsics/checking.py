"""Teaches the rule checker to draw calls to intrinsics, from their signatures."""

from typing import Any

from mir.check import RuleCheck, numbers
from mir.check.instances import LAYOUT, Instance, InstanceBuilder, Use
from mir.check.shapes import NoInstance
from mir.ir import context as traits
from mir.ir import opcodes as op
from mir.ir.module import Module
from mir.ir.opcode import Opcode
from mir.ir.shapes import FAST_MATH_FLAGS, NO_FLAGS
from mir.ir.types import INT, Space, Type, s1, s16, s32, s64, scalar, vector
from mir.ir.values import Constant, Value, splat
from mir.rewrite import patterns
from mir.rewrite.matcher import MatchTable
from mir.rewrite.patterns import Node, Variable
from mir.rewrite.rewriter import Rule
from mir.run.machine import HANDLERS
from targets.amdgpu.combines.intrinsics.models import READ_RECORD, RECORD, Hardware
from targets.amdgpu.combines.intrinsics.notes import take_notes
from targets.amdgpu.combines.intrinsics.registry import gpu_of, picked
from targets.amdgpu.intrinsics import operation_of, others
from targets.amdgpu.intrinsics.images import DIMENSIONS, IMAGE, IMAGE_STORE, Image
from targets.amdgpu.intrinsics.signatures import (
    WIDTHS,
    Intrinsic,
    concrete_type,
    is_float,
)

CPUS = ("gfx1100", "gfx1200")
MODELLED = (
    *(IMAGE, IMAGE_STORE, others.KILL, *others.EXPORTS, others.EXPORT_PAIRS, others.MAKE_BUFFER),
    *(*others.BYTE_LOADS, *others.FORMAT_LOADS, *others.FORMAT_STORES, *others.MATRIX_PRODUCTS),
    *(*others.TENSOR_COPIES, *others.TENSOR_COPIES.values()),
)
# The types to try for the letters that allow any.
VALUES = (s16, s32, s32, s64, vector(2, s32), vector(3, s32), vector(4, s32), vector(4, s16))
SAMPLES: dict[Opcode, dict[str, Type]] = {
    **{each: {"T": s32} for each in others.EXPORTS},
    others.EXPORT_PAIRS: {"V": vector(2, s16)},
    **{
        each: {"T": vector(8, s32), **dict.fromkeys("UV", vector(words, s32))}
        for each, (_, words) in others.MATRIX_PRODUCTS.items()
    },
}
IMMEDIATES: dict[Opcode, Any] = {
    **{each: [*predicates] for each, (_, predicates) in others.COMPARISONS.items()},
    **dict.fromkeys(others.MATRIX_PRODUCTS, range(5)),
    others.UPDATE_DPP: (0x1B, 0x55, 0x101, 0x112, 0x123, 0x140, 0x153),
}
IMAGE_FORMS = """sample sample.l sample.c.l.o sample.b sample.c.b.cl.o sample.o
    sample.d sample.cd.cl gather4.l gather4.b.o getlod getresinfo load load.mip""".split()  # noqa: SIM905
LANE_MASKS = (1, 15, 16, 31, 32, 33, 63, 64)
ROLE_WORDS = {"image": "v2i32", "sampler": "v2i32", "unorm": "i1#", "compare": "f32"}


class IntrinsicBuilder(InstanceBuilder):
    def build(self, pattern: Node, opcode: Opcode) -> list[Value]:
        self.shapes.seen += [s1] * 4 * (opcode is others.ICMP)  # so that booleans are extended
        b, results = self.b, super().build(pattern, opcode)
        if not results:
            return b.build(op.G_INTRINSIC_W_SIDE_EFFECTS, [RECORD], [], (READ_RECORD, (INT,)))
        return (
            [self._part_of(results[0])] if opcode in (*MODELLED, others.READFIRSTLANE) else results
        )

    def _part_of(self, result: Value) -> Value:
        """Users that demand only some lanes, or only a half's precision."""
        random, lanes = self.random, result.type.lanes
        if lanes > 1 and random.random() < 0.7:
            result = picked(
                self.b, result, random.choices(range(lanes), k=random.choice((1, 1, 2)))
            )
        if self.root is IMAGE and random.random() < 0.4:
            return self.b.fptrunc(result.type.with_bits(16), result)
        return result

    def _node(self, node: Node, opcode: Opcode, result: Type | None) -> list[Value]:
        if not isinstance(opcode, Intrinsic):
            return super()._node(node, opcode, result)
        random = self.random
        form = self._image(opcode) if opcode in (IMAGE, IMAGE_STORE) else opcode
        chosen = SAMPLES.get(opcode, {}) | ({form.words[0]: result} if result else {})
        types = [chosen.setdefault(word, self._type(word)) for word in form.words]
        count = len(form.result_words)
        wanted = [*node.operands, *[patterns.anything] * len(types)][: len(types) - count]
        if node.facts & patterns.ALL_CONSTANT:
            wanted = [patterns.any_constant(patterns.anything)] * len(wanted)
        if node.facts & patterns.SOME_POISON:
            wanted[random.randrange(len(wanted))] = patterns.poison
        operands = []
        for at, (pattern, type) in enumerate(zip(wanted, types[count:], strict=True)):
            if (
                at in form.immediates
                and isinstance(pattern, Variable)
                and pattern.traits in (0, traits.IS_INTEGER)
            ):
                operands.append(self._immediate(opcode, type))
                continue
            role = numbers.FLOAT if is_float(form.operand_words[at]) else numbers.INTEGER
            if role == numbers.INTEGER and random.random() < 0.5:
                role = numbers.AMOUNT
            use = Use(type, role, random.choice((5, 5, 70)))
            self.types.setdefault(getattr(pattern, "name", "") or "?", type)
            is_free = pattern == patterns.anything and opcode is self.root
            operands.append(self._likely(node, use) if is_free else self._operand(pattern, use))
        if [each.type for each in operands] != types[count:]:
            raise NoInstance
        flags = NO_FLAGS
        if count and is_float(form.words[0]) and form.meaning and random.random() < 0.3:
            flags = frozenset(random.sample(FAST_MATH_FLAGS, 3))
        return form.build(self.b, types[:count], *operands, flags=flags | node.flags)

    def _type(self, word: str) -> Type:
        if word in WIDTHS:
            return scalar(self.random.choice(WIDTHS[word]))
        if word == "P":
            return LAYOUT.pointer_to(Space.GENERIC)
        return concrete_type(word) or (s32 if word == "U" else self.random.choice(VALUES))

    def _image(self, family: Opcode) -> Intrinsic:
        """One of the family, with a signature from its operands' roles."""
        random = self.random
        forms = ["store", "store.mip"] if family is IMAGE_STORE else IMAGE_FORMS
        kind, *modifiers = random.choice(forms).split(".")
        image = Image(kind, tuple(modifiers), random.choice([*DIMENSIONS][:5]), "")
        texel = f"v{random.randint(1, 4)}f32"
        words = ROLE_WORDS | {"data": texel, "offset": "i32"}
        words |= dict.fromkeys(("dmask", "fail", "cache"), "i32#")
        operands = [words.get(role, "f32" if image.is_sampled else "i32") for role in image.roles]
        return Intrinsic(image.name, f"{texel * (family is IMAGE)} = {', '.join(operands)}", "")

    def _immediate(self, opcode: Opcode, type: Type) -> Value:
        return splat(type, self.random.choice(IMMEDIATES.get(opcode, (*range(16), 15, 15, 15))))

    def _likely(self, root: Node, use: Use) -> Value:
        """What a rule may look for in an operand that its pattern leaves free."""
        random, type = self.random, use.type
        if type.element.is_scalar and random.random() < (0.85 if root.sources else 0.4):
            fitting = [
                each for each in root.sources if (each is op.G_ZEXT) != (use.role == numbers.FLOAT)
            ]
            if fitting and type is s32 and random.random() < 0.7:
                short = self._free(use._replace(type=s16))
                return self.b.build(random.choice(fitting), [type], [short])[0]
            return self._constant(use, traits.IS_DEFINED)
        return self._variable(patterns.anything, use)

    def _constant(self, use: Use, wanted: int) -> Constant:
        is_zero = wanted in (traits.IS_DEFINED, traits.IS_CONSTANT) and self.random.random() < 0.35
        return splat(use.type, 0) if is_zero else super()._constant(use, wanted)

    def _variable(self, variable: Variable, use: Use) -> Value:
        """Of the values in a wave, some are uniform and some are not."""
        if self.root in MODELLED and use.type.element.is_scalar:
            is_constant = not variable.tests and self.random.random() < 0.3
            return self._constant(use, traits.IS_DEFINED) if is_constant else self._free(use)
        is_in_wave = isinstance(self.root, Intrinsic) and not self.root.meaning
        if is_in_wave and use.type is s32 and not variable.tests and self.random.random() < 0.3:
            return splat(s32, self.random.choice(LANE_MASKS))
        value = super()._variable(variable, use)
        if is_in_wave and not value.constant and use.type.element.is_scalar:
            value = self._differing_by_work_item(use) if self.random.random() < 0.5 else value
            return self.b.subgroup_first(value) if self.random.random() < 0.3 else value
        return value


class IntrinsicCheck(RuleCheck):
    def __init__(self, rule: Rule, effort: int) -> None:
        super().__init__(rule, effort)
        gpus = list(map(gpu_of, CPUS))
        self.tables = {gpu: MatchTable(self.context, [rule], operation_of, gpu=gpu) for gpu in gpus}
        self.hardware = Hardware(gpus[0])
        self.rewrite = self._apply

    def builder(self, is_narrow: bool) -> InstanceBuilder:
        self.hardware.gpu = self.random.choice([*self.tables])
        return IntrinsicBuilder(self.random, False, True)

    def _apply(self, module: Module) -> int:
        return self.tables[self.hardware.gpu].run(module, take_notes(module))

    def compare(self, instance: Instance, rewritten: Module) -> str:
        shapes = instance.module.code.used_shapes() + rewritten.code.used_shapes()
        names = {READ_RECORD} | {
            each.attributes[0] for each in shapes if operation_of(each) in MODELLED
        }
        HANDLERS.update(dict.fromkeys(names, self.hardware.handler))
        try:
            return super().compare(instance, rewritten)
        finally:
            for name in names:
                del HANDLERS[name]
