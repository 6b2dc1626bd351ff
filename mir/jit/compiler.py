"""Teaches Numba about columns and tables, and compiles a hot loop to an object file.

Every index and every stored value is checked. A failed check, or an exception in a cold method,
unwinds through Numba's status codes.
"""

# mypy: allow-subclassing-any, allow-untyped-decorators
# mypy: disable-error-code="attr-defined,name-defined"

import functools
import operator
from array import array
from collections.abc import Callable
from inspect import get_annotations
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.typing import signature, templates
from numba.extending import lower_builtin, models, register_model

from mir.jit import HELPERS, TABLES, abi, truncate

OPTIONS = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
BYTE, ITEM, WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
ADDRESS = BYTE.as_pointer()


class SequenceType(types.SimpleIterableType):
    """A column or a byte string."""

    def __init__(self, name: str) -> None:
        super().__init__(name, IteratorType(self, name))


class IteratorType(types.SimpleIteratorType):
    def __init__(self, sequence: SequenceType, name: str) -> None:
        self.sequence = sequence
        super().__init__(f"iter({name})", types.int64)


class TableType(types.Type):
    def __init__(self, table: type) -> None:
        self.table = table
        super().__init__(f"{table.__module__}.{table.__name__}")


COLUMN, BYTES = SequenceType("column"), SequenceType("bytes")
PLAIN_TYPES = {
    int: types.int64,
    bool: types.boolean,
    range: types.range_state64_type,
    array: COLUMN,
    bytes: BYTES,
    None: types.none,
}
register_model(SequenceType)(models.OpaqueModel)
register_model(TableType)(models.OpaqueModel)


@register_model(IteratorType)
class IteratorModel(models.StructModel):
    def __init__(self, manager: Any, kind: IteratorType) -> None:
        members = [("sequence", kind.sequence), ("index", types.EphemeralPointer(types.int64))]
        super().__init__(manager, kind, members)


def numba_type(kind: Any) -> Any:
    return PLAIN_TYPES[kind] if kind in PLAIN_TYPES else TableType(kind)


class Emitter:
    """Writes the LLVM IR of single operations on columns and tables."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def member(self, base: Any, offset: int, kind: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(base, [WORD(offset)]), kind.as_pointer())

    def tag(self, access: Any, region: str) -> Any:
        """Tell LLVM that accesses to different regions never overlap."""
        node = self.builder.module.add_metadata
        kind = node([region, node(["gmir"]), WORD(0)])
        access.set_metadata("tbaa", node([kind, kind, WORD(0)]))
        return access

    def require(self, condition: Any) -> None:
        with self.builder.if_then(self.builder.not_(condition), likely=False):
            self.context.call_conv.return_exc(self.builder)

    def size(self, sequence: Any) -> Any:
        return self.tag(self.builder.load(self.member(sequence, abi.SIZE_OFFSET, WORD)), "size")

    def resize(self, column: Any, size: Any) -> None:
        self.tag(self.builder.store(size, self.member(column, abi.SIZE_OFFSET, WORD)), "size")

    def item(self, column: Any, index: Any) -> Any:
        items = self.builder.load(self.member(column, abi.ITEMS_OFFSET, ITEM.as_pointer()))
        return self.builder.gep(self.tag(items, "items"), [index])

    def get(self, kind: SequenceType, sequence: Any, index: Any) -> Any:
        self.require(self.builder.icmp_unsigned("<", index, self.size(sequence)))
        if kind is BYTES:
            place = self.builder.gep(self.member(sequence, abi.CHARACTERS_OFFSET, BYTE), [index])
            return self.builder.zext(self.tag(self.builder.load(place), "byte"), WORD)
        item = self.builder.load(self.item(sequence, index))
        return self.builder.sext(self.tag(item, "item"), WORD)

    def put(self, column: Any, index: Any, value: Any) -> None:
        item = self.builder.trunc(value, ITEM)
        self.require(self.builder.icmp_signed("==", self.builder.sext(item, WORD), value))
        self.tag(self.builder.store(item, self.item(column, index)), "item")

    def set(self, column: Any, index: Any, value: Any) -> None:
        self.require(self.builder.icmp_unsigned("<", index, self.size(column)))
        self.put(column, index, value)

    def append(self, column: Any, value: Any) -> None:
        size = self.size(column)
        capacity = self.builder.load(self.member(column, abi.CAPACITY_OFFSET, WORD))
        has_room = self.builder.icmp_signed("<", size, self.tag(capacity, "capacity"))
        with self.builder.if_else(has_room, likely=True) as (room, full):
            with room:
                self.put(column, size, value)
                self.resize(column, self.builder.add(size, WORD(1)))
            with full:
                self.require(self.builder.call(self.slow_append(), [column, value]))

    def slow_append(self) -> Any:
        """A function of its own, so that appending is small enough to inline."""
        kind = ir.FunctionType(ir.IntType(1), [ADDRESS, WORD])
        function = cgutils.get_or_insert_function(self.builder.module, kind, "slow_append")
        if function.is_declaration:
            function.linkage = "linkonce_odr"
            for attribute in ("noinline", "cold"):
                function.attributes.add(attribute)
            inner = Emitter(self.context, ir.IRBuilder(function.append_basic_block()))
            result = inner.method(function.args[0], "append", [function.args[1]])
            inner.python("Py_DecRef", ir.VoidType(), result)  # it allows NULL
            inner.builder.ret(cgutils.is_not_null(inner.builder, result))
        return function

    def pop(self, column: Any) -> Any:
        last = self.builder.sub(self.size(column), WORD(1))
        value = self.get(COLUMN, column, last)
        self.resize(column, last)
        return value

    def truncate(self, column: Any, size: Any) -> None:
        self.require(self.builder.icmp_unsigned("<=", size, self.size(column)))
        self.resize(column, size)

    def python(self, name: str, returns: Any, *arguments: Any) -> Any:
        variadic = name == "PyObject_CallMethod"
        fixed = [ADDRESS] * (3 if variadic else len(arguments))
        kind = ir.FunctionType(returns, fixed, var_arg=variadic)
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        function.attributes.add("cold")
        return self.builder.call(function, arguments)

    def string(self, text: str) -> Any:
        return self.context.insert_const_string(self.builder.module, text)

    def method(self, receiver: Any, name: str, arguments: list[Any]) -> Any:
        formats = "".join("L" if argument.type == WORD else "s" for argument in arguments)
        operands = receiver, self.string(name), self.string(formats), *arguments
        return self.python("PyObject_CallMethod", ADDRESS, *operands)

    def cold(self, frame: Any, name: str, arguments: list[Any]) -> Any:
        call = self.builder.load(self.member(frame, 0, ADDRESS))
        number = self.builder.load(self.member(frame, abi.WORD, WORD))
        result = self.method(call, "run_cold", [number, self.string(name), *arguments])
        self.require(cgutils.is_not_null(self.builder, result))
        value = self.python("PyLong_AsLongLong", WORD, result)
        self.python("Py_DecRef", ir.VoidType(), result)
        return value

    def field(self, kind: TableType, frame: Any, name: str) -> Any:
        fields = abi.fields(kind.table)
        offset = abi.WORD * (abi.FRAME_HEADER + list(fields).index(name))
        return self.member(frame, offset, WORD if fields[name] is int else ADDRESS)


def _sequence_operation(key: Any, returns: Any, integers: int, emit: Callable[..., Any]) -> Any:
    """Type and lower an operation on a sequence and some integers."""

    class Template(templates.AbstractTemplate):
        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            if isinstance(key, str):
                return signature(returns, *[types.int64] * integers, recvr=COLUMN)
            if isinstance(arguments[0], SequenceType):
                return signature(returns, arguments[0], *[types.int64] * integers)
            return None

    @lower_builtin(key, SequenceType, *[types.Integer] * integers)
    def lower(context: Any, builder: Any, call: Any, arguments: list[Any]) -> Any:
        kind = [call.args[0]] if emit is Emitter.get else []
        result = emit(Emitter(context, builder), *kind, *arguments)
        return context.get_dummy_value() if result is None else result

    Template.key = key
    return Template if isinstance(key, str) else templates.infer_global(key)(Template)


_sequence_operation(len, types.int64, 0, Emitter.size)
_sequence_operation(operator.getitem, types.int64, 1, Emitter.get)
_sequence_operation(operator.setitem, types.none, 2, Emitter.set)
_sequence_operation(truncate, types.none, 1, Emitter.truncate)
COLUMN_METHODS = {
    "append": _sequence_operation("column.append", types.none, 1, Emitter.append),
    "pop": _sequence_operation("column.pop", types.int64, 0, Emitter.pop),
}


@templates.infer_getattr
class ColumnAttributes(templates.AttributeTemplate):
    key = SequenceType

    def generic_resolve(self, kind: SequenceType, name: str) -> Any:
        return types.BoundFunction(COLUMN_METHODS[name], kind) if name in COLUMN_METHODS else None


@lower_builtin("getiter", SequenceType)
def _start_iterating(context: Any, builder: Any, call: Any, arguments: list[Any]) -> Any:
    iterator = context.make_helper(builder, call.return_type)
    iterator.sequence = arguments[0]
    iterator.index = cgutils.alloca_once_value(builder, WORD(0))
    return iterator._getvalue()


@lower_builtin("iternext", IteratorType)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _iterate(context: Any, builder: Any, call: Any, arguments: list[Any], result: Any) -> None:
    emitter, kind = Emitter(context, builder), call.args[0]
    iterator = context.make_helper(builder, kind, arguments[0])
    index = builder.load(iterator.index)
    has_more = builder.icmp_unsigned("<", index, emitter.size(iterator.sequence))
    result.set_valid(has_more)
    with builder.if_then(has_more):
        result.yield_(emitter.get(kind.sequence, iterator.sequence, index))
        builder.store(builder.add(index, WORD(1)), iterator.index)


@functools.cache
def _compile(function: Callable[..., Any], *receiver: TableType) -> Any:
    """Compile a function, or a method of `receiver`, for the types that it is annotated with."""
    *parameters, returns = map(numba_type, get_annotations(function, eval_str=True).values())
    dispatcher = numba.njit(returns(*receiver, *parameters), **OPTIONS)(function)
    return dispatcher.overloads[(*receiver, *parameters)]


def _compile_method(kind: TableType, name: str) -> Any:
    """An inherited method is compiled once: a subclass's frame starts with its base's."""
    owner = next(base for base in kind.table.__mro__ if name in vars(base))
    return _compile(getattr(owner, name), TableType(owner))


def _call(context: Any, builder: Any, compiled: Any, arguments: list[Any]) -> Any:
    context.add_linking_libs([compiled.library])
    return context.call_internal(builder, compiled.fndesc, compiled.signature, arguments)


@templates.infer_getattr
class TableAttributes(templates.AttributeTemplate):
    key = TableType

    def generic_resolve(self, kind: TableType, name: str) -> Any:
        if name in abi.fields(kind.table):
            return numba_type(abi.fields(kind.table)[name])
        method = getattr(kind.table, name, None)
        if not callable(method):
            return None

        class Method(templates.AbstractTemplate):
            key = (TableType, name)

            def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
                if hasattr(method, "is_cold"):
                    return signature(types.int64, *[types.int64] * len(arguments), recvr=kind)
                declared = _compile_method(kind, name).signature
                return signature(declared.return_type, *declared.args[1:], recvr=kind)

        return types.BoundFunction(Method, kind)


@imputils.lower_getattr_generic(TableType)
def _get_field(context: Any, builder: Any, kind: TableType, frame: Any, name: str) -> Any:
    emitter = Emitter(context, builder)
    value = builder.load(emitter.field(kind, frame, name))
    if value.type == WORD:
        return emitter.tag(value, f"field {name}")
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


@imputils.lower_setattr_generic(TableType)
def _set_field(context: Any, builder: Any, call: Any, arguments: list[Any], name: str) -> None:
    emitter = Emitter(context, builder)
    value = context.cast(builder, arguments[1], call.args[1], types.int64)
    store = builder.store(value, emitter.field(call.args[0], arguments[0], name))
    emitter.tag(store, f"field {name}")


@functools.cache
def _register_method(name: str) -> None:
    @lower_builtin((TableType, name), TableType, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, call: Any, arguments: list[Any]) -> Any:
        method = getattr(call.args[0].table, name)
        if hasattr(method, "is_cold"):
            return Emitter(context, builder).cold(arguments[0], name, arguments[1:])
        return _call(context, builder, _compile_method(call.args[0], name), arguments)


@functools.cache
def _register_helper(helper: Callable[..., Any]) -> None:
    @templates.infer_global(helper)
    class Helper(templates.AbstractTemplate):
        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            return _compile(helper).signature

    @lower_builtin(helper, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, call: Any, arguments: list[Any]) -> Any:
        return _call(context, builder, _compile(helper), arguments)


@imputils.lower_cast(TableType, TableType)
def _as_base(context: Any, builder: Any, source: Any, target: Any, frame: Any) -> Any:
    return frame


def compile_to_object(loop: Callable[..., Any]) -> bytes:
    """An object file whose one symbol, `entry`, is `loop` in Numba's calling convention."""
    for helper in HELPERS:
        _register_helper(helper)
    for table in TABLES:
        for name in vars(table):
            _register_method(name)
    compiled = _compile(loop)
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name == compiled.fndesc.mangled_name:
            symbol.name = "entry"
        elif not symbol.is_declaration:
            symbol.linkage = "private"
    for function in module.functions:
        function.add_function_attribute("nounwind")  # without unwind tables it loads sooner
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(opt=3, reloc="pic", codemodel="small")
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_unrolling = tuning.loop_vectorization = False  # most loops make two or three trips
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)  # type: ignore[no-any-return]
