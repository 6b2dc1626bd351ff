"""The work-group size, which is a constant in a shader: a fixed one, or one that the host sets.

A rule does not know which kernel it is in, so it names `@__spirv_BuiltInWorkgroupSize`. In a kernel
with a fixed size, that becomes a name such as `@__spirv_BuiltInWorkgroupSize.64.1.1`.
"""

from mir.ir.code import Code
from mir.ir.module import Module
from mir.ir.values import symbol
from mir.jit import Column, column, hot_loop
from targets.spirv.built_ins import PREFIX

GROUP_SIZE, WORK_DIM = PREFIX + "WorkgroupSize", PREFIX + "WorkDim"
SIZE_IDS, WORK_DIM_ID = (0, 1, 2), 3  # of specialization constants


def name_fixed_sizes(module: Module) -> None:
    code = module.code
    starts, any_size = code.function_starts(), code.constants.operand(symbol(GROUP_SIZE))
    sizes = column()
    for start in starts[:-1]:
        size = module.functions[code.function_name(start)].local_size or ()
        sizes.append(code.constants.operand(symbol(".".join(map(str, [GROUP_SIZE, *size])))))
    if any(size != any_size for size in sizes) and any_size in code.values:
        module.code = code.successor()
        _rename_in_each_function(code, starts, any_size, sizes, module.code)


@hot_loop
def _rename_in_each_function(code: Code, starts: Column, old: int, new: Column, out: Code) -> None:
    for function in range(len(new)):
        for inst in range(starts[function], starts[function + 1]):
            for at in code.span(inst):
                out.add(new[function] if code.values[at] == old else code.values[at])
            out.finish(code.shape[inst], code.origin[inst])
