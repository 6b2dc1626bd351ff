"""For targets that cannot stop a work-item: a trap returns from its function.

Dropping the trap would be worse: the `unreachable` after it lets a driver delete the test before.
"""

from mir.ir import opcodes as op
from mir.ir.module import Module


def return_at_traps(module: Module) -> None:
    code = module.code
    if not any(code.shapes[code.shape[inst]].opcode is op.G_TRAP for inst in code.first_uses()):
        return
    from mir.ir.views import edit

    with edit(module) as bodies:
        for body in bodies:
            for inst in body:
                if inst.opcode is op.G_TRAP:
                    b = body.insert_before(inst)
                    b.ret(*(b.undef(type.plain) for type in body.function.results))
                    b.start(b.label())
                    body.erase(inst)
