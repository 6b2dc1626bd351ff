"""Runs programs in every way, and says where one differs from the interpreter on the original.

Nothing here knows a target: each brings its stages, its validator and its `device`.
"""

import math
import random

import numpy as np
from values import GENERIC_STAGES, LEVELS, interpret_after, stages_of

import mir
from fuzz import arithmetic, control, memory  # noqa: F401 (they register their statements)
from fuzz.program import END, GRID, ITEMS, ROW, WEIGHTS, Program
from mir.ir.bits import lanes_of, refines, unpack
from mir.ir.values import bits_to_float
from mir.run.launches import Launch, Outcome
from mir.target import find_target

MAX_STEPS = 10_000_000  # a division of a thousand bits is a long loop
SLACK = {16: 2e-2, 32: 2e-3, 64: 1e-6}  # wide enough for OpenCL's half_ and native_ functions
STEPS = (*GENERIC_STAGES, "validate", "device")
# Some programs only move data, so that their objects and copies meet each other.
TRAFFIC = ("load", "store", "copy", "fill", "branch", "loop", "tangle", "call", END)
# A module past one of these is halved, and a program past one is left out.
STATED_LIMITS = ("64-bit atomics only on buffers", "container holds one kernel")
GARBAGE_TRIALS = 8
OUTPUT = 1  # the buffer


class Disagreement(AssertionError):
    pass


def random_recipe(seed):
    chance = random.Random(seed)
    kinds, count = list(WEIGHTS), chance.randint(2, 9)
    if chance.random() < 0.25:
        kinds, count = TRAFFIC, chance.randint(5, 14)
    kinds = chance.choices(kinds, [WEIGHTS[kind] for kind in kinds], k=count)
    return [(kind, chance.getrandbits(32)) for kind in kinds]


def build(recipes):
    """One module with a kernel for each recipe, since a device's compiler is slow to start."""
    builder = mir.Builder()
    programs = [Program(builder, f"k{at}", recipe) for at, recipe in enumerate(recipes)]
    return mir.parse(str(builder.finish()), "random.mir"), programs


def check(recipes, target="spirv64", last=STEPS[-1], **options):
    """Takes the STEPS up to `last`. Gives how many of the programs have defined behaviour."""
    module, programs = build(recipes)
    cases = []
    for program in programs:
        launch = Launch(module.functions[program.name], program.arguments(), GRID)
        try:
            cases.append((program, launch, interpret_after(module, launch, open_choices=True)))
        except mir.Stopped:
            continue
    try:
        for level in LEVELS:
            _check_level(module, cases, target, level, last, options)
    except mir.CompileError as error:
        if not any(limit in str(error) for limit in STATED_LIMITS):
            raise
        halves = (recipes[: len(recipes) // 2], recipes[len(recipes) // 2 :])
        return sum(check(half, target, last, **options) for half in halves) if recipes[1:] else 0
    return len(cases)


def _check_level(module, cases, target, level, last, options):
    code = module.code
    options = options | {"optimize": level, "local_size": GRID.local_size}
    for stage, staged in stages_of(module, target, **options):
        for program, launch, expected in cases if staged.code is not code else ():
            _check_stage(staged, program, launch, expected, f"-O{level}, after {stage}")
        if stage == last:
            return
        code = staged.code
    binary = mir.compile(staged)
    if complaint := find_target(target).validate(binary):
        raise Disagreement(f"-O{level}, invalid: {complaint}")
    for program, launch, expected in cases if last == "device" else ():
        outcome = Outcome(find_target(target).device().run(binary, launch))
        compare(program, expected, outcome, f"-O{level}, on the device")


def _check_stage(module, program, launch, expected, where):
    def run(garbage):
        try:
            outcome = interpret_after(module, launch, max_steps=MAX_STEPS, garbage=garbage)
        except mir.Stopped as stop:
            raise Disagreement(f"{where}: {stop}") from None
        except mir.CompileError as error:
            if "the interpreter cannot run dx." in str(error):
                return  # a target's own operation, which only its device can check
            raise
        compare(program, expected, outcome, where)

    try:
        run(None)
    except Disagreement:
        # Tracking forgets that two bits are one: `x - x` looks undefined if x is. Trials decide.
        for seed in range(GARBAGE_TRIALS):
            run(random.Random(seed))


def _halves(outcome):
    data = outcome.buffers[OUTPUT].tobytes()
    return (outcome.unknown or {}).get(OUTPUT) or (data, bytes(len(data)))


def compare(program, expected, outcome, where):
    before, after = _halves(expected), _halves(outcome)
    if before == after:
        return
    untouched = np.ones((ITEMS, ROW), bool)
    for slot in program.slots:
        untouched[:, slot.offset : slot.offset + slot.type.bytes] = False
        for item in range(ITEMS):
            start = item * ROW + slot.offset
            old, new = (_read(halves, start, slot) for halves in (before, after))
            if not (refines(old, new) or (slot.is_approximate and _is_close(old, new, slot.type))):
                place = f"the {slot.type} at offset {slot.offset} of work-item {item}"
                raise Disagreement(f"{where}: {place} is {_show(new)}, not {_show(old)}")
    if outcome.buffers[OUTPUT][untouched.ravel()].any():
        raise Disagreement(f"{where}: a byte between the results was written")


def _read(halves, start, slot):
    data, unknown = (int.from_bytes(x[start : start + slot.type.bytes], "little") for x in halves)
    return unpack(slot.type, data, unknown)


def _is_close(old, new, type):
    bits = type.element.bits
    return all(
        refines(x, y)
        or (
            isinstance(x, int)
            and isinstance(y, int)
            and math.isclose(
                bits_to_float(x, bits),
                bits_to_float(y, bits),
                rel_tol=SLACK[bits],
                abs_tol=SLACK[bits],
            )
        )
        for x, y in zip(lanes_of(old), lanes_of(new), strict=True)
    )


def _show(value):
    return ", ".join(hex(x) if isinstance(x, int) else str(x) for x in lanes_of(value))


def shrink(recipe, fails):
    """Drops statements for as long as the recipe still fails."""
    for index in reversed(range(len(recipe))):
        if fails(shorter := recipe[:index] + recipe[index + 1 :]):
            recipe = shorter
    return recipe
