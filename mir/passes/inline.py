"""Replaces calls by the bodies of their callees, and drops the functions that nothing calls.

The call graph is walked bottom up to choose the callees. Bodies are then expanded top down, so each
instruction of the result is written once, however deep the calls nest.
"""

from mir import limits
from mir.analysis.references import addresses
from mir.ir import opcodes as op
from mir.ir.code import Code
from mir.ir.module import Function, Module
from mir.ir.opcode import ALLOCATES, IS_CALL, IS_LABEL, IS_PHI, IS_RETURN, TERMINATOR
from mir.ir.shapes import Shape
from mir.ir.types import LABEL
from mir.jit import Column, Table, cold, column, hot_loop, tier, zeros
from mir.passes.entry import is_root, remove_unused_symbols
from mir.rewrite.arrange import arrange
from mir.rewrite.renames import renamed
from mir.tables import Lists, get, put
from mir.text.llvm.declarations import KERNEL_TWIN

SMALL_FUNCTION = 16  # instructions, its FUNCTION, BLOCK and RET included
BYTES_PER_INSTRUCTION = 40  # of text, roughly
REPLACEABLE_LINKAGES = ("weak", "linkonce")

NEVER, IF_IT_PAYS, ALWAYS = range(3)
UNSEEN, OPEN, DONE = range(3)


def inline_calls(module: Module) -> None:
    """Inline where it pays."""
    _inline(module, _CallGraph(module, must_inline=False))


def inline_everything(module: Module) -> None:
    """For targets that cannot call. Where the module has kernels, only they are left."""
    _inline(module, _CallGraph(module, must_inline=True))
    remove_unused_symbols(module)


def _wish(function: Function) -> int:
    attributes = function.attributes
    if "alwaysinline" in attributes or function.is_kernel or function.name.startswith(KERNEL_TWIN):
        return ALWAYS
    is_forbidden = "noinline" in attributes and "optnone" not in attributes  # -O0 marks them all
    return NEVER if is_forbidden or function.linkage in REPLACEABLE_LINKAGES else IF_IT_PAYS


class _CallGraph(Table):
    """Functions are numbered from 1, in code order."""

    code: Code
    must_inline: int
    start: Column  # by function; one more at the end
    function_of: Column  # by symbol
    is_root: Column
    wish: Column
    calls: Lists  # to defined functions
    callers: Column  # how many calls lead to it from functions in use
    last_call: Column
    size: Column  # once its own calls are inlined
    is_inlined: Column
    is_kept: Column
    room: int  # how many more instructions inlining may add

    def __init__(self, module: Module, must_inline: bool) -> None:
        self.module, self.code, self.must_inline = module, module.code, must_inline
        code, starts = module.code, module.code.function_starts()
        self.names = [code.function_name(inst) for inst in starts[:-1]]
        functions = [module.functions[name] for name in self.names]
        named = {name for each in module.globals.values() for name in addresses(each.initializer)}
        only_kernels = must_inline and any(each.is_kernel for each in functions)
        self.start, self.is_root, self.wish = zeros(1) + starts, zeros(1), zeros(1)
        for each in functions:
            is_used = each.is_kernel if only_kernels else is_root(each)
            self.is_root.append(is_used or each.name in named)
            self.wish.append(ALWAYS if must_inline else _wish(each))
        self.function_of, self.calls = zeros(len(code.constants)), Lists()
        self.room = limits.INLINED_INSTRUCTIONS
        self.callers, self.last_call, self.size, self.is_inlined, self.is_kept = (
            zeros(len(starts)) for _ in range(5)
        )
        order = column()
        _list_calls(self)
        _order_bottom_up(self, zeros(len(starts)), zeros(len(starts)), column(), order)
        _choose(self, order)

    def callee(self, call: int) -> int:
        """0 for a function that the module only declares."""
        return self.function_of[-self.code.operand(call, 0)]

    def body(self, function: int) -> range:
        return range(self.start[function], self.start[function + 1])

    @cold
    def refuse_undefined(self, call: int) -> None:
        name = f"@{self.code.function_name(call)}"
        message = f"{name} is not defined here, and this target cannot call other modules"
        raise self.module.error(call, message, "link its definition into the module", name)

    @cold
    def refuse_recursion(self, call: int) -> None:
        name = f"@{self.code.function_name(call)}"
        message = f"this call to {name} is recursive, and this target has no calls"
        raise self.module.error(call, message, "rewrite the recursion as a loop", name)

    @cold
    def refuse_growth(self, call: int) -> None:
        name = f"@{self.code.function_name(call)}"
        message = f"inlining {name} adds more than {limits.INLINED_INSTRUCTIONS} instructions"
        advice = "this target has no calls; make repeated calls from a loop"
        raise self.module.error(call, message, advice, name)


@hot_loop
def _list_calls(graph: _CallGraph) -> None:
    code = graph.code
    for function in range(1, len(graph.wish)):
        graph.function_of[-code.operand(graph.start[function], 0)] = function
        for inst in graph.body(function):
            if code.has(inst, IS_CALL):
                graph.calls.add(inst)
        graph.calls.close()


@hot_loop
def _order_bottom_up(
    graph: _CallGraph, state: Column, tried: Column, path: Column, order: Column
) -> None:
    """A depth-first search. Each cycle has a call to an open function, which then stays."""
    for root in range(1, len(graph.wish)):
        if graph.is_root[root] and state[root] == UNSEEN:
            state[root] = OPEN
            path.append(root)
        while len(path):
            function = path[len(path) - 1]
            if tried[function] == graph.calls.size(function):
                state[function] = DONE
                order.append(path.pop())
                continue
            call = graph.calls.item(function, tried[function])
            tried[function] += 1
            callee = graph.callee(call)
            graph.callers[callee] += 1
            graph.last_call[callee] = call
            if not callee:
                if graph.must_inline:
                    graph.refuse_undefined(call)
            elif state[callee] == UNSEEN:
                state[callee] = OPEN
                path.append(callee)
            elif state[callee] == OPEN:
                if graph.must_inline:
                    graph.refuse_recursion(call)
                graph.wish[callee] = NEVER


@hot_loop
def _choose(graph: _CallGraph, order: Column) -> None:
    for function in order:
        size = len(graph.body(function))
        for at in graph.calls.span(function):
            callee = graph.callee(graph.calls.items[at])
            size += graph.size[callee] * graph.is_inlined[callee]
        graph.size[function] = size
        growth = size * (graph.callers[function] - 1 + graph.is_root[function])
        pays = not growth or size <= SMALL_FUNCTION
        wish = graph.wish[function]
        if graph.callers[function] and (wish == ALWAYS or (wish == IF_IT_PAYS and pays)):
            if growth <= graph.room:
                graph.room -= growth
                graph.is_inlined[function] = 1
            elif graph.must_inline:
                graph.refuse_growth(graph.last_call[function])
        graph.is_kept[function] = graph.is_root[function] or not graph.is_inlined[function]


def _inline(module: Module, graph: _CallGraph) -> None:
    dropped = {name for name, kept in zip(graph.names, graph.is_kept[1:], strict=True) if not kept}
    if not dropped and not any(graph.is_inlined):
        return
    tier.expect((limits.INLINED_INSTRUCTIONS - graph.room) * BYTES_PER_INSTRUCTION)
    expander = _Expander(graph)
    _expand(expander)
    _finish_operands(expander)
    module.code = expander.out
    module.functions = {key: each for key, each in module.functions.items() if key not in dropped}
    if expander.needs_arranging:
        arrange(module)


class _Expander(Table):
    """No inlined function is recursive, so one copy of each at most is being written at a time."""

    graph: _CallGraph
    code: Code
    out: Code
    copy: Column  # by register: its value in the copy being written
    is_written: Column  # by function: whether its own register numbers are taken
    after: Column  # by function: the label where its returns meet; 0 if it just runs off its end
    renames: Column  # by new register
    last_piece: Column  # by new label: the block that holds its terminator
    callers: Column  # a stack of a function, a call in it, and the call's block
    function: int
    source_block: int
    block: int  # the label of the block being written
    entry_block: int
    needs_arranging: int
    label_shape: int
    jump_shape: int
    at_entry_shape: int
    phi_shapes: Column  # by type

    def __init__(self, graph: _CallGraph) -> None:
        self.graph, self.code, self.out = graph, graph.code, graph.code.successor()
        self.copy, self.is_written = zeros(self.code.registers), graph.is_kept[:]
        self.after = zeros(len(graph.wish))
        self.renames, self.last_piece, self.callers, self.phi_shapes = (column() for _ in range(4))
        self.function = self.source_block = self.block = self.entry_block = 0
        self.needs_arranging = 0
        self.label_shape = self.code.shapes.id(Shape(op.BLOCK, (LABEL,), ()))
        self.jump_shape = self.code.shapes.id(Shape(op.G_BR, (), (LABEL,)))
        self.at_entry_shape = self.code.shapes.id(Shape(op.AT_ENTRY, (), ()))

    @cold
    def make_phi_shape(self, type_id: int) -> None:
        type = self.code.context.types[type_id]
        put(self.phi_shapes, type_id, self.code.shapes.id(Shape(op.G_PHI, (type,), (type, LABEL))))

    def value(self, original: int) -> int:
        return self.copy[original] if original > 0 else original

    def name_registers(self, function: int, fresh: int) -> int:
        """Returns how many returns the function has."""
        code, returns = self.code, 0
        for inst in self.graph.body(function):
            returns += code.has(inst, IS_RETURN)
            for at in code.result_span(inst):
                register = code.values[at]
                self.copy[register] = self.out.new_registers(1) if fresh else register
        return returns

    def emit(self, inst: int) -> None:
        code, out = self.code, self.out
        if code.has(inst, ALLOCATES) and self.block != self.entry_block:
            out.finish(self.at_entry_shape, code.origin[inst])
            self.needs_arranging = 1
        if code.has(inst, IS_LABEL):
            self.block = self.source_block = self.value(code.result(inst))
        elif code.has(inst, TERMINATOR):
            put(self.last_piece, self.source_block, self.block)
        if code.has(inst, IS_RETURN) and len(self.callers):
            if self.after[self.function]:
                out.add(self.after[self.function])
                out.finish(self.jump_shape, code.origin[inst])
            return
        for at in code.span(inst):
            out.add(self.value(code.values[at]))
        out.finish(code.shape[inst], code.origin[inst])

    def enter(self, call: int) -> int:
        """The callee's first block continues the caller's. Returns the next instruction."""
        code, callee = self.code, self.graph.callee(call)
        self.callers.append(self.function)
        self.callers.append(call)
        self.callers.append(self.source_block)
        returns = self.name_registers(callee, self.is_written[callee])
        start, last = self.graph.start[callee], self.graph.start[callee + 1] - 1
        for index in range(len(code.result_span(start))):
            parameter = code.values[code.first[start] + index]
            self.copy[parameter] = self.value(code.operand(call, index + 1))
        runs_off_end = returns == 1 and code.has(last, IS_RETURN)
        self.after[callee] = 0 if runs_off_end else self.out.new_registers(1)
        self.needs_arranging |= returns == 0  # what follows the call is unreachable
        self.is_written[callee], self.function = 1, callee
        self.source_block = self.value(code.result(start + 1))
        return start + 2

    def join_returns(self, call: int, index: int) -> None:
        code, out, label = self.code, self.out, 0
        out.add(self.value(code.values[code.first[call] + index]))
        for inst in self.graph.body(self.graph.callee(call)):
            if code.has(inst, IS_LABEL):
                label = self.value(code.result(inst))
            elif code.has(inst, IS_RETURN):
                out.add(self.value(code.operand(inst, index)))
                out.add(label)
        type = code.type_at(call, code.first[call] + index)
        if not get(self.phi_shapes, type):
            self.make_phi_shape(type)
        out.finish(self.phi_shapes[type], code.origin[call])

    def leave(self) -> int:
        """Give the call its results. Returns the instruction after it."""
        code, after = self.code, self.after[self.function]
        last = self.graph.start[self.function + 1] - 1
        self.source_block = self.callers.pop()
        call = self.callers.pop()
        self.function = self.callers.pop()
        if after:
            self.out.add(after)
            self.out.finish(self.label_shape, code.origin[call])
            self.block = after
        for index in range(len(code.result_span(call))):
            if after:
                self.join_returns(call, index)
            else:
                result = self.value(code.values[code.first[call] + index])
                put(self.renames, result, self.value(code.operand(last, index)))
        return call + 1


@hot_loop
def _expand(expander: _Expander) -> None:
    graph, code = expander.graph, expander.code
    for root in range(1, len(graph.wish)):
        if not graph.is_kept[root]:
            continue
        expander.name_registers(root, 0)
        inst = graph.start[root]
        expander.function, expander.entry_block = root, code.result(inst + 1)
        while len(expander.callers) or inst < graph.start[root + 1]:
            if inst == graph.start[expander.function + 1]:
                inst = expander.leave()
            elif code.has(inst, IS_CALL) and graph.is_inlined[graph.callee(inst)]:
                inst = expander.enter(inst)
            else:
                expander.emit(inst)
                inst += 1


@hot_loop
def _finish_operands(expander: _Expander) -> None:
    """Calls' results become the returned values, and phis name the last piece of a split block."""
    out = expander.out
    for at in range(len(out.values)):
        out.values[at] = renamed(expander.renames, out.values[at])
    for inst in range(out.length()):
        if out.has(inst, IS_PHI):
            for at in out.incoming_span(inst):
                out.values[at + 1] = expander.last_piece[out.values[at + 1]]
