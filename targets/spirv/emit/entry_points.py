"""Entry points and their execution modes, and the linkage of all other functions."""

from mir.analysis.references import reachable, references
from mir.errors import Refusal
from mir.ir.module import Function, Module, Parameter
from mir.ir.types import BOOL, VOID, Space, Type, i8
from targets.spirv.built_ins import PREFIX, SINCE_OPENCL_2
from targets.spirv.emit.declarations import Declarations
from targets.spirv.emit.decorations import decorate_symbol
from targets.spirv.emit.modes import execution_modes
from targets.spirv.encoding import Id


def add_entry_points(declarations: Declarations) -> None:
    module, b = declarations.module, declarations.b
    edges = references(module)
    called = {name for used in edges.values() for name in used}
    for name in declarations.parameter_types:
        function = module.functions[name]
        try:
            if function.is_kernel:
                _add_kernel(declarations, function, name in called, reachable(edges, [name]))
            else:
                decorate_symbol(b, declarations.symbol(name), function, True)
        except Refusal as refusal:
            raise module.source.refuse(function.line, refusal) from None
    if any(PREFIX + name in declarations.inputs for name in SINCE_OPENCL_2):
        b.OpSource("OpenCL_C", 200000)  # Intel's runtime offers these only then
    if not b.sections["entry points"]:
        b.require_capability("Linkage")


def _add_kernel(
    declarations: Declarations, kernel: Function, is_called: bool, used: list[str]
) -> None:
    b, module, id = declarations.b, declarations.module, declarations.symbol(kernel.name)
    if kernel.results:
        raise Refusal(f"the kernel @{kernel.name} returns a value", "store it through a pointer")
    types = declarations.parameter_types[kernel.name]
    outer = tuple(map(_as_kernel_parameter, [module] * len(types), types, kernel.parameters))
    if is_called or outer != types or any(map(_needs_own_copy, kernel.parameters)):
        id = _wrap(declarations, kernel, types, outer)
    # From SPIR-V 1.4 on, the interface lists all variables, and not only the built-in ones.
    lists_all = b.version >= (1, 4)
    interface = [
        name
        for name in used
        if name in declarations.inputs or (lists_all and name in module.globals)
    ]
    b.OpEntryPoint("Kernel", id, kernel.name, *map(declarations.symbol, interface))
    for mode in execution_modes(kernel):
        b.OpExecutionMode(id, *mode)


def _needs_own_copy(parameter: Parameter) -> bool:
    """On Intel's runtime, work-items share an entry point's `byval` struct. A call copies it."""
    return parameter.byval is not None and not {"readonly", "byref"} & {*parameter.attributes}


def _as_kernel_parameter(module: Module, type: Type, parameter: Parameter) -> Type:
    """A host can pass neither a boolean nor a generic pointer."""
    if type.is_pointer and type.space is Space.GENERIC:
        space = Space.PRIVATE if parameter.byval else Space.GLOBAL
        return module.layout.pointer_to(space).on(type.bank)
    return type.with_element(i8) if type.bank == BOOL else type


def _wrap(
    declarations: Declarations, kernel: Function, inner: tuple[Type, ...], outer: tuple[Type, ...]
) -> Id:
    """An entry point that calls the kernel, as nothing may call an entry point."""
    b = declarations.b
    result, function_type = declarations.function_type(kernel, outer)
    id = b.OpFunction(result, "None", function_type)
    arguments = [b.OpFunctionParameter(declarations.type(type)) for type in outer]
    declarations.decorate_parameters(arguments, kernel)
    b.OpLabel()
    for index, (wanted, given) in enumerate(zip(inner, outer, strict=True)):
        if wanted.bank == BOOL:
            arguments[index] = b.OpINotEqual(
                declarations.type(wanted),
                arguments[index],
                b.OpConstantNull(declarations.type(given)),
            )
        elif wanted is not given:
            arguments[index] = b.OpPtrCastToGeneric(declarations.type(wanted), arguments[index])
    b.OpFunctionCall(declarations.type(VOID), declarations.symbol(kernel.name), *arguments)
    b.OpReturn()
    b.OpFunctionEnd()
    return id
