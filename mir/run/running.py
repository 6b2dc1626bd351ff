"""Runs a launch from start to end, in the interpreter or on a target's device."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from mir.errors import Refusal, Source
from mir.ir import opcodes as op
from mir.ir.bits import Held
from mir.ir.layout import layout_of
from mir.ir.module import Module
from mir.options import STAGES
from mir.pipeline import compile
from mir.run.arguments import Local, Typed, bind, parameters_for
from mir.run.interpreter import MAX_STEPS, Interpreter, places
from mir.run.launches import BUFFER_ALIGNMENT, Launch, Outcome, choose_function, choose_grid
from mir.run.memory import Object
from mir.run.wrapper import needs_wrapping, wrap
from mir.target import find_target
from mir.text.reading import is_fixture

INTERPRETER = "interpreter"
Size = Sequence[int] | int | None


def launch(
    program: Module | bytes,
    *arguments: Any,
    entry: str | None = None,
    global_size: Size = None,
    local_size: Size = None,
    on: str = INTERPRETER,
    max_steps: int = MAX_STEPS,
    **options: Any,
) -> Outcome:
    """Run a kernel or a function of a module, or a kernel of a binary for the target `on`.

    An argument is a number, a list of lanes, a NumPy array or `--arg`'s text. It is not changed.
    The options are `mir.compile`'s.
    """
    if isinstance(program, bytes):
        return launch_binary(
            Source("<binary>", program), on, arguments, entry, global_size, local_size, max_steps
        )
    function = choose_function(program.functions, entry or program.options.entry, program.source)
    if on != INTERPRETER and _binds_resources(program) and not function.parameters:
        fixed = {"entry": function.name, "local_size": _listed(local_size)}
        binary = Source(program.source.path, compile(program, on, **options | fixed))
        return launch_binary(binary, on, arguments, function.name, global_size, local_size)
    planned = plan(program, arguments, entry, global_size, local_size)
    if on == INTERPRETER:
        return interpret(Interpreter(program, max_steps=max_steps), planned)
    return run_on_device(program, planned._replace(max_steps=max_steps), on, **options)


def _binds_resources(module: Module) -> bool:
    """Then the arguments are for those, and not for parameters."""
    return any(shape.opcode is op.G_RESOURCE for shape in module.code.used_shapes())


def plan(
    module: Module,
    arguments: Sequence[Any],
    entry: str | None = None,
    global_size: Size = None,
    local_size: Size = None,
) -> Launch:
    function = choose_function(module.functions, entry or module.options.entry, module.source)
    grid = choose_grid(function, _listed(global_size), _listed(local_size), module.source)
    is_declared = not is_fixture(module.source)
    return Launch(function, bind(function, arguments, module.layout, is_declared), grid)


def _listed(size: Size) -> Sequence[int] | None:
    return (size,) if isinstance(size, int) else size


def interpret(interpreter: Interpreter, planned: Launch) -> Outcome:
    memory, function = interpreter.machine.memory, planned.function
    if "gmir.arguments" in function.metadata:
        return _interpret_addressed(interpreter, planned)
    values: list[Held] = []
    objects: dict[int, Object] = {}
    try:
        for index, (parameter, given) in enumerate(
            zip(function.parameters, planned.arguments, strict=True)
        ):
            if isinstance(given, Typed):
                values.append(given.value)
                continue
            data = (
                b""
                if isinstance(given, Local)
                else bytes(given if isinstance(given, bytes) else given.tobytes())
            )
            size = given.size if isinstance(given, Local) else len(data)
            made = objects[index] = memory.allocate(
                f"arg{index}", size, BUFFER_ALIGNMENT, parameter.type
            )
            made.data[: len(data)] = data
            values.append(made.base)
        results: list[Held] = []
        for group in places(planned.grid.groups):
            for index, made in objects.items():
                if isinstance(planned.arguments[index], Local):
                    made.forget(0, made.size)
            returned = interpreter.run_group(function.name, values, planned.grid, group)
            results = results or returned
    except Refusal as refusal:
        raise interpreter.module.source.refuse(function.line, refusal) from None
    buffers, unknown = {}, {}
    for index, made in objects.items():
        if isinstance(given := planned.arguments[index], np.ndarray):
            known, spoiled = (np.frombuffer(half, np.uint8) for half in (made.data, made.unknown))
            buffers[index] = (known & ~spoiled).view(given.dtype).reshape(given.shape)
            if spoiled.any():
                unknown[index] = known.tobytes(), spoiled.tobytes()
    memory.free(list(objects.values()))
    typed = list(map(Typed, function.results, results))
    printed, interpreter.machine.printed[:] = "".join(interpreter.machine.printed), []
    return Outcome(buffers, typed, unknown, printed)


def _interpret_addressed(interpreter: Interpreter, planned: Launch) -> Outcome:
    from mir.run.objects import Storage, bind_arguments

    buffers = bind_arguments(Storage(interpreter.machine, interpreter.module), planned)
    for group in places(planned.grid.groups):
        interpreter.run_group(planned.function.name, [], planned.grid, group)
    return Outcome(buffers)


def run_on_device(module: Module, planned: Launch, target: str, **options: Any) -> Outcome:
    function = planned.function
    if needs_wrapping(function):
        if module.stage not in STAGES[: STAGES.index("legalize")]:
            message = f"@{function.name} is not a kernel, and '{module.stage}' has run"
            raise module.source.error(function.line, message, "run the original instead")
        wrapped, outer, unwrap = wrap(module, planned)
        outer = outer._replace(max_steps=planned.max_steps)
        return unwrap(_compile_and_run(wrapped, outer, target, options))
    return _compile_and_run(module, planned, target, options)


def _compile_and_run(
    module: Module, planned: Launch, target: str, options: dict[str, Any]
) -> Outcome:
    fixed: dict[str, Any] = {"entry": planned.function.name, "local_size": planned.grid.local_size}
    local = [each.size for each in planned.arguments if isinstance(each, Local)]
    fixed["local_arg_bytes"] = options.get("local_arg_bytes") or max(local, default=None)
    binary = compile(module, target, **options | fixed)
    try:
        return Outcome(find_target(target).device().run(binary, planned))
    except Refusal as refusal:
        raise module.source.refuse(planned.function.line, refusal) from None


def launch_binary(
    binary: Source,
    target: str,
    arguments: Sequence[Any],
    entry: str | None = None,
    global_size: Size = None,
    local_size: Size = None,
    max_steps: int | None = None,
) -> Outcome:
    device, source = find_target(target).device(), Source(binary.path)
    try:
        function = choose_function(device.kernels(binary.data), entry, source)
        if function.is_variadic:  # the binary does not record its parameters
            function = attrs.evolve(
                function, parameters=parameters_for(arguments, layout_of(target))
            )
        grid = choose_grid(function, _listed(global_size), _listed(local_size), source)
        bound = bind(function, arguments, layout_of(target), is_declared=False)
        return Outcome(device.run(binary.data, Launch(function, bound, grid, max_steps)))
    except Refusal as refusal:
        raise source.refuse(1, refusal) from None
