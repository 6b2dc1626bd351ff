"""Global variables, and the constants that only their initializers hold: addresses and tables."""

from array import array
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mir.analysis.references import addresses
from mir.errors import Refusal
from mir.ir.module import Global
from mir.ir.types import Space, Type, i8
from mir.ir.values import Address, Data, Undefined
from targets.spirv.emit.decorations import LARGEST_ALIGNMENT, decorate_symbol
from targets.spirv.encoding import Id, header, lookup, number_words
from targets.spirv.storage import size_type, storage_class, stored_data, variable_type

if TYPE_CHECKING:
    from targets.spirv.emit.declarations import Declarations


def declare_variable(declarations: "Declarations", root: Global) -> None:
    """SPIR-V has no forward references here, so what an initializer points to comes first."""
    module = declarations.module
    path = {root.name: addresses(root.initializer)}
    while path:
        variable = module.globals[next(reversed(path))]
        try:
            name = next(path[variable.name], None)
            if name is None:
                declarations.symbols[path.popitem()[0]] = _declare(declarations, variable)
            elif name not in module.globals:
                raise Refusal(f"@{name} is not a global, so it has no address")
            elif name in path:
                message = f"the initializer of @{variable.name} leads back to it"
                raise Refusal(message, "SPIR-V cannot say that; store the address in a kernel")
            elif name not in declarations.symbols:
                path[name] = addresses(module.globals[name].initializer)
        except Refusal as refusal:
            raise module.source.refuse(variable.line, refusal) from None


def _declare(declarations: "Declarations", variable: Global) -> Id:
    b, layout, storage = declarations.b, declarations.module.layout, _storage_of(variable)
    stored = variable_type(variable, layout, declarations.pointer_bits)
    data = stored_data(variable, stored, layout)
    if variable.linkage == "available_externally" and not variable.is_constant:
        data = None  # a copy would not see the other module's writes
    is_defined = data is not None
    if isinstance(data, Undefined):
        data = 0 if storage == "UniformConstant" else None
    if data and storage == "Workgroup":
        message = f"@{variable.name} is in local memory, which OpenCL does not initialize"
        raise Refusal(message, "make it undef, and store the values in the kernel")
    initializer = [] if data is None else [declarations.constant(stored, data)]
    id = b.OpVariable(declarations.pointer_type(storage, stored), storage, *initializer)
    align = min(variable.align or layout.align_of(variable.type), LARGEST_ALIGNMENT)
    constant = [("Constant",)] * (variable.is_constant and storage != "Workgroup")
    decorate_symbol(b, id, variable, is_defined, ("Alignment", align), *constant)
    return id


def _storage_of(variable: Global) -> str:
    if variable.pointer.space is Space.PRIVATE:
        message = f"the global @{variable.name} is in private memory, which OpenCL does not allow"
        raise Refusal(message, "put it in global or constant memory")
    if variable.pointer.space is Space.GENERIC:
        return "CrossWorkgroup"
    return storage_class(variable.pointer)


def declare_address(declarations: "Declarations", type: Type, address: Address) -> Id:
    """An address in an initializer, as a pointer to bytes or as an integer."""
    module, bits = declarations.module, declarations.pointer_bits
    if address.symbol not in module.globals:
        raise Refusal(f"@{address.symbol} is not a global, so it has no address")
    variable, value = module.globals[address.symbol], declarations.symbol(address.symbol)
    storage = _storage_of(variable)
    bytes_type = declarations.pointer_type(storage, i8)
    compute, result = declarations.computed_constant, declarations.type(type)
    if variable_type(variable, module.layout, bits) is not i8:
        value = compute(bytes_type, "OpBitcast", value)
    if address.offset:
        offset = declarations.constant(size_type(bits), address.offset)
        value = compute(bytes_type, "OpPtrAccessChain", value, offset)
    if not type.is_pointer:
        return compute(result, "OpConvertPtrToU", value)
    if storage_class(type) == storage:
        return value
    if "UniformConstant" in (storage, storage_class(type)):
        number = compute(declarations.type(size_type(bits)), "OpConvertPtrToU", value)
        return compute(result, "OpConvertUToPtr", number)
    value = compute(declarations.pointer_type("Generic", i8), "OpPtrCastToGeneric", value)
    return value if type.space is Space.GENERIC else compute(result, "OpGenericCastToPtr", value)


def declare_table(
    declarations: "Declarations", type: Type, numbers: Sequence[int], ids: dict[Data, Id]
) -> Id:
    """An array of numbers. Tables of a million are common, so this writes the words itself.

    `ids` holds the constants of the element type that exist already.
    """
    b, bits = declarations.b, type.element.bits
    array_type, element = declarations.type(type), declarations.value_type(type.element)
    new = [number for number in dict.fromkeys(numbers) if number not in ids]
    first, size = b.ids.bound, 3 + len(number_words(0, bits))
    b.ids.bound += len(new)
    fresh = range(first, b.ids.bound)
    ids.update(zip(new, map(Id, fresh), strict=True))
    words = array("I", [header(lookup("Op", "OpConstant"), size - 1), element, 0, 0, 0][:size])
    words *= len(new)
    words[2::size] = array("I", fresh)
    for half in range(size - 3):
        words[3 + half :: size] = array("I", [number >> 32 * half & 0xFFFFFFFF for number in new])
    result = b.new_id()
    words.extend(
        (header(lookup("Op", "OpConstantComposite"), 2 + len(numbers)), array_type, result)
    )
    words.extend(map(ids.__getitem__, numbers))
    b.sections["globals"] += words
    return result
