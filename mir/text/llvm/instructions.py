"""LLVM IR's instructions. Each method parses one kind, builds its GMIR, and gives the result."""

from collections.abc import Callable, Container

from mir.errors import Refusal, did_you_mean
from mir.ir import opcodes as op
from mir.ir.layout import leaf_count
from mir.ir.module import Parameter
from mir.ir.opcode import OPCODES
from mir.ir.shapes import ORDERINGS, Memory
from mir.ir.types import LABEL, SYMBOL, VOID, Type, i1, s8, struct
from mir.ir.values import Value
from mir.text.builtins import Call, is_annotation, is_builtin, translate_builtin
from mir.text.llvm.types import METADATA, TypeParser
from mir.text.llvm.values import EXPRESSIONS, ValueParser
from mir.text.scanner import readable
from mir.text.statements import DEFINES, USES, Statement
from mir.text.syncscope import parse_scope

Result = tuple[Type, list[Value]]
NOTHING: Result = VOID, []
LOSSY_CASTS = ("fptosi", "fptoui", "sitofp", "uitofp", "fptrunc", "trunc")
UNSUPPORTED = ("invoke", "callbr", "indirectbr", "resume", "landingpad", "va_arg", "catchswitch")


class InstructionParser(ValueParser):
    s: Statement

    def __init__(self, s: Statement, types: TypeParser, defined: Container[str]) -> None:
        super().__init__(s, s.b, types)
        self.defined = defined

    def register(self, type: Type) -> list[Value]:
        return list(self.s.registers(self.s.claim("%"), USES, type, self.parts(type)))

    def literal(self, type: Type) -> Value:
        return self.s.literal(type)

    def statement(self) -> None:
        s = self.s
        if s.peek() == ":":
            self.b.start(s.registers(s.claim(), DEFINES, LABEL, [LABEL])[0])
            return
        word = s.claim("%") if s.token[:1] == "%" else None
        s.expect(*"=" * (word is not None))
        if s.token in ("tail", "musttail", "notail"):
            s.take()
        if s.token in UNSUPPORTED:
            s.fail(f"'{s.token}' is not supported")
        if s.token in LOSSY_CASTS and "!spirv.Decorations" in s.text:
            advice = "call a convert_* built-in to round or saturate"
            s.fail("!spirv.Decorations would change this conversion, and is not supported", advice)
        if s.token in EXPRESSIONS:
            type, values = self.operation(s.take())
        elif s.token in INSTRUCTIONS:
            type, values = INSTRUCTIONS[s.take()](self)
        elif s.at_word():
            advice = did_you_mean(s.token, [*EXPRESSIONS, *INSTRUCTIONS])
            s.fail(f"unknown instruction '{readable(s.token)}'", advice)
        else:
            s.expected("an instruction")
        self.skip_metadata()
        s.expect_end()
        if word is not None:
            if type is VOID:
                s.fail("this instruction gives no value to name", position=0)
            s.define(word, type, values)

    def skip_metadata(self) -> bool:
        """Returns whether there was a `!nontemporal`."""
        s, nontemporal = self.s, False
        while s.token == "," and s.peek()[:1] == "!":
            s.take()
            nontemporal |= s.take() == "!nontemporal"
            s.take()
            if s.token in ("{", "("):
                s.skip_group(s.ignore)
        return nontemporal

    def more(self) -> bool:
        """Take a comma, unless only metadata follows it."""
        return self.s.token == "," and self.s.peek()[:1] != "!" and self.s.accept(",")

    def next_typed(self) -> tuple[Type, Value]:
        self.s.expect(",")
        return self.typed()

    def label(self, keyword: bool = True) -> Value:
        self.s.expect(*["label"] * keyword)
        return self.register(LABEL)[0]

    # Control flow

    def ret(self) -> Result:
        self.b.ret(*[] if self.s.accept("void") else self.value(self.types.value_type(self.s)))
        return NOTHING

    def br(self) -> Result:
        if self.s.token == "label":
            self.b.br(self.label())
            return NOTHING
        operands = self.typed_as(i1)
        for _ in range(2):
            self.s.expect(",")
            operands.append(self.label())
        self.b.brcond(*operands)
        return NOTHING

    def switch(self) -> Result:
        type, value = self.typed()
        self.s.expect(",")
        operands = [value, self.label()]
        self.s.expect("[")
        while not self.s.accept("]"):
            operands += self.typed_as(type)
            self.s.expect(",")
            operands.append(self.label())
        self.b.switch(*operands) if operands[2:] else self.b.br(operands[1])
        return NOTHING

    def unreachable(self) -> Result:
        self.b.unreachable()
        return NOTHING

    def phi(self) -> Result:
        s, b = self.s, self.b
        self.flags()
        type = self.types.value_type(s)
        parts = self.parts(type)
        operands: list[list[Value]] = [[] for _ in parts]
        while True:
            s.expect("[")
            with b.at_entry():  # a constant expression cannot be worked out in front of a phi
                values = self.value(type)
            s.expect(",")
            block = self.label(keyword=False)
            s.expect("]")
            for listed, value in zip(operands, values, strict=True):
                listed += value, block
            if not self.more():
                return type, [b.phi(*listed) for listed in operands]

    def call(self) -> Result:
        s, b, flags = self.s, self.b, self.flags()
        while s.token and not self.types.starts(s):  # the convention and the result's attributes
            s.take()
            if s.token == "(":
                s.skip_group()
        type = self.types.parse(s, before_callee=True)
        if s.token[:1] != "@":
            s.fail("only direct calls are supported", "name the function, as in @f")
        name, callee = readable(s.token[1:]), self.literal(SYMBOL)
        # Every function that the module defines is the same to the reader, so this asks little.
        assert callee.constant
        is_external = name not in self.defined
        if is_external and is_annotation(name):
            s.ignore_rest()
            return type, [] if type is VOID else [b.undef(part) for part in self.parts(type)]
        s.expect("(")
        arguments = [pair for _ in s.items(")") for pair in self.argument()]
        while s.token and s.token != ",":  # function attributes and operand bundles
            s.skip_group(s.ignore)
        results = [] if type is VOID else [leaf for leaf, _ in b.layout.leaves(type)]
        if is_external and is_builtin(name):
            parameters, values = [each[0] for each in arguments], [each[1] for each in arguments]
            return type, translate_builtin(b, Call(name, results, values, parameters, flags))
        passed = [self.pass_argument(*argument) for argument in arguments]
        return type, b.build(op.CALL, [result.plain for result in results], [callee, *passed])

    def argument(self) -> list[tuple[Parameter, Value]]:
        s = self.s
        type = self.types.parse(s)
        if type is METADATA:
            while s.token not in (",", ")", ""):
                s.skip_group()
            return []
        parameter = self.types.attributes(s, type)
        leaves = [parameter._replace(type=leaf) for leaf, _ in self.b.layout.leaves(type)]
        return list(zip(leaves, self.value(type), strict=True))

    def pass_argument(self, parameter: Parameter, value: Value) -> Value:
        """The caller makes a `byval` copy, so that no later pass has to know of it."""
        b = self.b
        if parameter.byval is None or "byref" in parameter.attributes:
            return value
        size, align = (
            b.layout.size_of(parameter.byval),
            parameter.align or b.layout.align_of(parameter.byval),
        )
        copy = b.stack_object(size, align)
        b.memcpy(copy, value, size, *[Memory(s8, align)] * 2)
        return copy if copy.type is value.type else b.addrspace_cast(value.type, copy)

    # Memory

    def alloca(self) -> Result:
        s, layout = self.s, self.b.layout
        type, count, align, space = self.types.value_type(s), 1, 0, 0
        while self.more():
            if s.accept("align"):
                align = s.alignment()
            elif s.token == "addrspace":
                space = self.types.address_space(s)
            elif (number := self.typed()[1].integer) is None:
                raise Refusal("the size of an alloca must be a constant")
            else:
                count = number
        pointer = layout.pointer(space)
        size = count * layout.size_of(type)
        return pointer, [self.b.stack_object(size, align or layout.align_of(type), pointer)]

    def access(self, type: Type, volatile: bool, orderings: int) -> Memory:
        """What follows the operands of a memory instruction."""
        s = self.s
        scope = parse_scope(s, knows_all=False) if orderings else "system"
        ordering = [self.ordering() for _ in range(orderings)]
        align = self.b.layout.align_of(type)
        if self.more():
            s.expect("align")
            align = s.alignment()
        memory = Memory(type.plain, align, volatile, self.skip_metadata(), False, *ordering)
        return memory._replace(scope=scope)

    def ordering(self) -> str:
        if self.s.token not in ORDERINGS:
            self.s.expected(f"one of {', '.join(ORDERINGS)}")
        return self.s.take()

    def pointer(self) -> Value:
        type, value = self.typed()
        self.require(type.is_pointer, "an address", type)
        return value

    def load(self) -> Result:
        s, b = self.s, self.b
        atomic, volatile = s.accept("atomic"), s.accept("volatile")
        type = self.types.value_type(s)
        s.expect(",")
        pointer, memory = self.pointer(), self.access(type, volatile, atomic)
        return type, [
            b.load(leaf.plain, b.offset(pointer, offset), memory.piece(leaf.plain, offset))
            for leaf, offset in b.layout.leaves(type)
        ]

    def store(self) -> Result:
        s, b = self.s, self.b
        atomic, volatile = s.accept("atomic"), s.accept("volatile")
        type = self.types.value_type(s)
        values = self.value(type)
        s.expect(",")
        pointer, memory = self.pointer(), self.access(type, volatile, atomic)
        for value, (leaf, offset) in zip(values, b.layout.leaves(type), strict=True):
            b.store(value, b.offset(pointer, offset), memory.piece(leaf.plain, offset))
        return NOTHING

    def atomicrmw(self) -> Result:
        s = self.s
        volatile = s.accept("volatile")
        opcode = OPCODES.get(f"G_ATOMICRMW_{s.token.upper()}") or s.expected("an atomic operation")
        s.take()
        pointer, (type, value) = self.pointer(), self.next_typed()
        return type, [self.b.apply(opcode, pointer, value, self.access(type, volatile, 1))]

    def cmpxchg(self) -> Result:
        self.s.accept("weak")
        volatile = self.s.accept("volatile")
        pointer, (type, expected), (_, new) = self.pointer(), self.next_typed(), self.next_typed()
        memory = self.access(type, volatile, 2)
        return struct(type, i1), self.b.atomic_cmpxchg_with_success(pointer, expected, new, memory)

    def fence(self) -> Result:
        scope = parse_scope(self.s, knows_all=False)
        self.b.fence(self.ordering(), scope, ("local", "global"))
        return NOTHING

    # Values and their members

    def fneg(self) -> Result:
        flags, (type, x) = self.flags(), self.typed()
        self.check_banks(op.G_FNEG, "fneg", [type])
        return type, [self.b.fneg(x, flags=flags)]

    def freeze(self) -> Result:
        type = self.types.value_type(self.s)
        return type, [self.b.freeze(part) for part in self.value(type)]

    def extractelement(self) -> Result:
        (type, vector), (_, index) = self.typed(), self.next_typed()
        return type.element, [self.b.extract_vector_elt(vector.type.element, vector, index)]

    def insertelement(self) -> Result:
        (type, vector), (_, lane), (_, index) = self.typed(), self.next_typed(), self.next_typed()
        return type, [self.b.insert_vector_elt(vector, lane, index)]

    def shufflevector(self) -> Result:
        (type, x), (_, y), (mask_type, mask) = self.typed(), self.next_typed(), self.next_typed()
        if mask.constant is None:
            raise Refusal("the mask of a shufflevector must be a constant")
        lanes = tuple(lane if isinstance(lane, int) else -1 for lane in mask.constant.lanes)
        result = mask_type.with_element(type.element)
        return result, [self.b.shuffle_vector(result.plain, x, y, lanes)]

    def member(self, type: Type) -> tuple[Type, slice]:
        """Read indices into an aggregate: the member's type, and which registers hold it."""
        first = 0
        while self.more():
            position, index = self.s.position, self.s.integer()
            if not type.is_aggregate or index >= type.count:
                self.s.fail(f"{type} has no member {index}", position=position)
            if type.kind == "struct":
                first, type = (
                    first + sum(map(leaf_count, type.members[:index])),
                    type.members[index],
                )
            else:
                first, type = first + index * leaf_count(type.element), type.element
        return type, slice(first, first + leaf_count(type))

    def extractvalue(self) -> Result:
        type = self.types.value_type(self.s)
        values = self.value(type)
        member, registers = self.member(type)
        return member, values[registers]

    def insertvalue(self) -> Result:
        type = self.types.value_type(self.s)
        values = self.value(type)
        self.s.expect(",")
        inserted_type = self.types.value_type(self.s)
        inserted = self.value(inserted_type)
        member, registers = self.member(type)
        if member is not inserted_type:
            raise Refusal(f"type mismatch: the member is {member}, not {inserted_type}")
        values[registers] = inserted
        return type, values


INSTRUCTIONS: dict[str, Callable[[InstructionParser], Result]] = {
    name: getattr(InstructionParser, name)
    for name in (
        *("ret", "br", "switch", "unreachable", "phi", "call", "alloca", "load", "store"),
        *("atomicrmw", "cmpxchg", "fence", "fneg", "freeze", "extractelement", "insertelement"),
        *("shufflevector", "extractvalue", "insertvalue"),
    )
}
