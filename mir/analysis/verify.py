"""The verifier. Python checks each shape's types once; hot loops check how instructions connect."""

from mir.analysis.cfg import FlowGraph
from mir.analysis.dominators import Dominators
from mir.errors import Refusal
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.opcode import (
    ALLOCATES,
    IS_CALL,
    IS_FUNCTION,
    IS_LABEL,
    IS_PHI,
    IS_RETURN,
    MOVES_NEXT,
    OPCODES,
    TERMINATOR,
)
from mir.ir.types import Type
from mir.ir.values import Address
from mir.jit import Column, Table, cold, hot_loop, zeros
from mir.rewrite.arrange import arrange, is_in_order
from mir.rewrite.pool import pool_constants
from mir.tables import Interner

NO_TERMINATOR, AFTER_TERMINATOR, LATE_PHI, NO_BLOCK, LATE_ALLOCATION = range(5)
UNDEFINED, REDEFINED, NOT_DOMINATED, MISSING_INCOMING, EXTRA_INCOMING, REPEATED_INCOMING = range(
    5, 11
)
VARIABLE_CASE, REPEATED_CASE, ENTRY_PHI = range(11, 14)
COMPLAINTS = {
    NO_TERMINATOR: ("the block does not end in a branch or a return", ""),
    AFTER_TERMINATOR: ("nothing may follow a branch or a return in its block", "start a new block"),
    LATE_PHI: ("a phi must come before all other instructions of its block", ""),
    ENTRY_PHI: ("a function's first block cannot have a phi", ""),
    NO_BLOCK: ("a function must start with a block", ""),
    LATE_ALLOCATION: ("a stack object must be made in the function's first block", ""),
    UNDEFINED: ("{} is used but never defined", ""),
    REDEFINED: ("{} is defined twice", "SSA form needs a new name for each definition"),
    NOT_DOMINATED: (
        "the definition of {} does not dominate this use",
        "define it on every path that leads here, or join its values with a phi",
    ),
    MISSING_INCOMING: ("the phi has no value for its predecessor {}", "add a value for that block"),
    EXTRA_INCOMING: ("the phi names {}, which is not a predecessor of its block", ""),
    REPEATED_INCOMING: ("the phi has two values for {}", ""),
    VARIABLE_CASE: ("a switch's case must be a constant, which {} is not", ""),
    REPEATED_CASE: ("the switch has two cases for {}", ""),
}


class _Verifier(Table):
    code: Code
    definition: Column  # by register: the instruction, plus one
    block: Column  # by register: the block that defines it
    type: Column  # by register
    references: Interner  # the pairs of a shape and a symbol that are checked
    retyped: Interner
    cases: Interner
    switch: int

    def __init__(self, module: Module, registers: int = 0) -> None:
        self.module, self.code = module, module.code
        self.definition, self.block, self.type = (zeros(registers) for _ in range(3))
        self.references, self.retyped, self.cases = Interner(), Interner(), Interner()
        self.switch = self.code.shapes.opcodes.id(op.G_SWITCH)

    def name(self, value: int) -> str:
        if value < 0:
            return str(self.code.constants[-value])
        return self.module.register_name(value) or f"%{value}"

    @cold
    def fail(self, complaint: int, inst: int, value: int) -> None:
        message, advice = COMPLAINTS[complaint]
        name = self.name(value) if value else ""
        raise self.module.error(inst, message.format(name), advice, near=name)

    @cold
    def check_other_type(self, inst: int, at: int) -> None:
        """A constant has no bank, so it fits a type that differs only in that."""
        value, types = self.code.values[at], self.module.context.types
        wanted = types[self.code.type_at(inst, at)]
        if value < 0:
            constant = self.code.constants[-value]
            if constant.type is wanted.plain or isinstance(constant.data, Address):
                return
        actual = types[self.type[value]] if value > 0 else constant.type
        message = f"type mismatch: {self.name(value)} is {actual}, but is used as {wanted}"
        raise self.module.error(inst, message, near=self.name(value))

    @cold
    def check_reference(self, inst: int, symbol: int) -> None:
        try:
            _check_reference(self.module, inst, self.code.constants[-symbol].symbol)
        except Refusal as refusal:
            raise self.module.source.refuse(self.code.origin[inst], refusal) from None

    def check_use(self, inst: int, at: int) -> None:
        value = self.code.values[at]
        if value > 0 and not self.definition[value]:
            self.fail(UNDEFINED, inst, value)
        actual = self.type[value] if value > 0 else self.code.constants.type[-value]
        wanted = self.code.type_at(inst, at)
        if actual != wanted and self.retyped.is_new(value, wanted):
            self.check_other_type(inst, at)

    def check_once(self, inst: int, symbol: int) -> None:
        if self.references.is_new(self.code.shape[inst], symbol):
            self.check_reference(inst, symbol)

    def check_cases(self, inst: int) -> None:
        for at in range(self.code.first[inst] + 2, self.code.first[inst + 1], 2):
            case = self.code.values[at]
            if case > 0:
                self.fail(VARIABLE_CASE, inst, case)
            if not self.cases.is_new(inst, case):
                self.fail(REPEATED_CASE, inst, case)


def accept(module: Module) -> None:
    """Check code that a user wrote or built, and bring it into the form that passes rely on."""
    check_shapes(module)
    _check_blocks(_Verifier(module))
    _check_ssa(module, arrange(module))
    pool_constants(module)
    _check_symbols(module, IS_RETURN)  # each FUNCTION was made from its signature


def verify(module: Module) -> None:
    """Check what a pass made. Raises CompileError at the first fault."""
    check_shapes(module)
    _check_blocks(_Verifier(module))
    graph = FlowGraph(module.code)
    if not is_in_order(graph):
        raise module.error(0, "a block is unreachable, or comes before its dominator")
    _check_ssa(module, graph)
    _check_symbols(module, IS_FUNCTION | IS_RETURN)


def _check_ssa(module: Module, graph: FlowGraph) -> None:
    verifier = _Verifier(module, module.code.registers)
    _record_definitions(verifier, graph)
    _check_phis(verifier, graph, zeros(graph.count()))
    _check_uses(verifier, graph, Dominators(graph))


def _check_symbols(module: Module, traits: int) -> None:
    """`traits` says which instructions to check against their own function's signature."""
    global_value = module.code.shapes.opcodes.id(op.G_GLOBAL_VALUE)
    _check_references(_Verifier(module), global_value, traits)


def check_shapes(module: Module) -> None:
    code = module.code
    checked: set[int] = module.context.cache("verified shapes", set)
    for inst in code.first_uses():
        if code.shape[inst] not in checked:
            shape = code.shapes[code.shape[inst]]
            try:
                if OPCODES.get(shape.opcode.name) is shape.opcode:
                    shape.opcode.verify(shape)
            except Refusal as refusal:
                raise module.source.refuse(code.origin[inst], refusal) from None
            checked.add(code.shape[inst])


def _check_reference(module: Module, inst: int, name: str) -> None:
    """Check an instruction against the signature or the global that it depends on."""
    shape = module.code.shapes[module.code.shape[inst]]
    if shape.opcode is op.G_GLOBAL_VALUE:
        if name in module.functions:
            raise Refusal(f"the address of the function @{name} is taken", "call it directly")
        if name not in module.globals:
            raise Refusal(f"undefined global @{name}")
        _compare(f"the address of @{name} is", shape.results, (module.globals[name].pointer,))
        return
    if name not in module.functions:
        raise Refusal(
            f"undefined function @{name}",
            "define or declare it; in a .mir file, define it with a 'body:'",
        )
    function = module.functions[name]
    parameters = tuple(parameter.type for parameter in function.parameters)
    if shape.opcode is op.FUNCTION:
        _compare(f"@{name} takes", shape.results, parameters)
    elif shape.opcode is op.RET:
        _compare(f"@{name} returns", shape.operands, function.results)
    elif shape.opcode is op.CALL:
        arguments = shape.operands[1 : len(parameters) + 1 if function.is_variadic else None]
        _compare(f"@{name} takes", arguments, parameters)
        _compare(f"@{name} returns", shape.results, function.results)


def _compare(what: str, actual: tuple[Type, ...], wanted: tuple[Type, ...]) -> None:
    found, declared = [type.plain for type in actual], [type.plain for type in wanted]
    if found != declared:
        raise Refusal(f"type mismatch: {what} {declared}, not {found}")


@hot_loop
def _check_blocks(verifier: _Verifier) -> None:
    code = verifier.code
    phis_allowed = False
    for inst in range(1, code.length()):
        if code.has(inst - 1, IS_FUNCTION):
            if not code.has(inst, IS_LABEL):
                verifier.fail(NO_BLOCK, inst, 0)
        elif code.has(inst, IS_FUNCTION | IS_LABEL) != code.has(inst - 1, TERMINATOR):
            if code.has(inst - 1, TERMINATOR):
                verifier.fail(AFTER_TERMINATOR, inst, 0)
            verifier.fail(NO_TERMINATOR, inst - 1, 0)
        if code.has(inst, IS_PHI) and not phis_allowed:
            verifier.fail(LATE_PHI, inst, 0)
        if not code.has(inst, MOVES_NEXT) and not code.has(inst - 1, MOVES_NEXT):
            phis_allowed = code.has(inst, IS_LABEL | IS_PHI)
    if code.length() and not code.has(code.length() - 1, TERMINATOR):
        verifier.fail(NO_TERMINATOR, code.length() - 1, 0)


@hot_loop
def _record_definitions(verifier: _Verifier, graph: FlowGraph) -> None:
    code, block = verifier.code, 0
    for inst in range(code.length()):
        block += code.has(inst, IS_LABEL)
        if code.has(inst, ALLOCATES) and not graph.is_entry(block):
            verifier.fail(LATE_ALLOCATION, inst, 0)
        for at in code.result_span(inst):
            register = code.values[at]
            if verifier.definition[register]:
                verifier.fail(REDEFINED, inst, register)
            verifier.definition[register] = inst + 1
            verifier.block[register] = block + code.has(inst, IS_FUNCTION)
            verifier.type[register] = code.type_at(inst, at)


@hot_loop
def _check_uses(verifier: _Verifier, graph: FlowGraph, tree: Dominators) -> None:
    code = verifier.code
    for block in range(1, graph.count()):
        for inst in graph.contents(block):
            for at in code.operand_span(inst):
                verifier.check_use(inst, at)
                value = code.values[at]
                if value < 0 or graph.block_of[value]:
                    continue
                if code.has(inst, IS_PHI):
                    source = graph.block_of[code.values[at + 1]]
                    reaches = not source or tree.dominates(verifier.block[value], source)
                elif verifier.block[value] == block:
                    reaches = verifier.definition[value] <= inst
                else:
                    reaches = tree.dominates(verifier.block[value], block)
                if not reaches:
                    verifier.fail(NOT_DOMINATED, inst, value)


@hot_loop
def _check_phis(verifier: _Verifier, graph: FlowGraph, state: Column) -> None:
    """`state` is a phi's number for its block's predecessors, negated once the phi names them."""
    code = verifier.code
    for block in range(1, graph.count()):
        for phi in graph.contents(block):
            if not code.has(phi, IS_PHI):
                break
            for at in graph.predecessors.span(block):
                state[graph.predecessors.items[at]] = phi
            for at in code.incoming_span(phi):
                label = code.values[at + 1]
                if state[graph.block_of[label]] == -phi:
                    verifier.fail(REPEATED_INCOMING, phi, label)
                if state[graph.block_of[label]] != phi:
                    verifier.fail(EXTRA_INCOMING, phi, label)
                state[graph.block_of[label]] = -phi
            for at in graph.predecessors.span(block):
                if state[graph.predecessors.items[at]] == phi:
                    verifier.fail(MISSING_INCOMING, phi, graph.label(graph.predecessors.items[at]))
            if graph.is_entry(block):
                verifier.fail(ENTRY_PHI, phi, 0)


@hot_loop
def _check_references(verifier: _Verifier, global_value: int, traits: int) -> None:
    code, function = verifier.code, 0
    for inst in range(code.length()):
        if code.has(inst, IS_FUNCTION):
            function = code.operand(inst, 0)
        if code.has(inst, traits):
            verifier.check_once(inst, function)
        elif code.has(inst, IS_CALL) or code.opcode(inst) == global_value:
            verifier.check_once(inst, code.operand(inst, 0))
        elif code.opcode(inst) == verifier.switch:
            verifier.check_cases(inst)
