"""Runs one launch in every way that must agree: after each stage, and on each device."""

import mir
from mir.options import STAGES
from mir.run.interpreter import Interpreter
from mir.run.running import interpret

GENERIC_STAGES = STAGES[1:-1]
LEVELS = (0, 1)


def stages_of(module, target, **options):
    """Each stage's name and the module after it, for as long as the interpreter can run that."""
    stages = STAGES[1:3] if target == "amdgpu" else GENERIC_STAGES  # it then reads machine state
    for stage in stages[STAGES.index(module.stage) :]:
        module = mir.transform(module, target, stop_after=stage, **options)
        yield stage, module


def interpret_after(module, launch, **settings):
    """Interprets a launch that was planned for an earlier stage of the module."""
    function = module.functions[launch.function.name]
    interpreter = Interpreter(module, checks_alignment=True, **settings)
    return interpret(interpreter, launch._replace(function=function))
