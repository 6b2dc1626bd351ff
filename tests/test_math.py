"""The math library's lowerings: their errors, special cases, and demands on a device."""

import functools
import math
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from math_accuracy import (
    APPROXIMATE,
    EXACT,
    arguments_for,
    errors,
    references,
    rows,
    shape_of,
    wrong_rows,
)
from math_machines import MACHINES, Device, Machine, builder_for, floats

from mir.ir import opcodes as op
from mir.ir.values import Register
from mir.passes.legalize.registry import letters_of
from targets.spirv.vulkan.legality import legality as vulkan_legality

DEVICES = {target: Device(target) for target in ("amdgpu", "dxil", "vulkan")}
COUNT = 300


@functools.cache
def cases(name, bits):
    shape = shape_of(name, bits)
    arguments = arguments_for(shape, COUNT)
    return arguments, references(name, shape, arguments)


def assert_within(bound, name, bits, machine, lanes=1):
    arguments, reference = cases(name, bits)
    (result,) = machine.run(shape_of(name, bits, lanes), arguments)
    found = errors(name, arguments, result, reference)
    worst = found.argmax()
    assert found[worst] <= bound, f"{machine}: {rows(arguments)[worst]} -> {floats(result)[worst]}"


def results_of(name, bits, *operands):
    shape = shape_of(name, bits)
    return floats(Machine().run(shape, [np.array(each, f"f{bits // 8}") for each in operands])[0])


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("name", APPROXIMATE)
def test_error_is_within_the_bound_of_opencl(name, bits):
    for machine in (MACHINES | DEVICES).values():
        assert_within(APPROXIMATE[name][0], name, bits, machine)


@pytest.mark.parametrize("name", APPROXIMATE)
def test_a_half_is_all_but_correctly_rounded(name):
    assert_within(0.51, name, 16, Machine())


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("name", EXACT)
def test_exact_operation_has_its_meaning(name, bits):
    shape = shape_of(name, bits)
    arguments = arguments_for(shape, 3 * COUNT)
    for machine in (MACHINES | DEVICES).values():
        assert not wrong_rows(shape, arguments, machine.run(shape, arguments)), machine


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "bits"), [("pow", 32), ("erf", 32), ("cos", 32), ("log", 64)])
def test_vectors(name, bits, device):
    assert_within(APPROXIMATE[name][0], name, bits, DEVICES[device], lanes=2)


@pytest.mark.parametrize("name", APPROXIMATE)
def test_flushing_subnormal_floats_spoils_no_other_result(name):
    arguments, reference = cases(name, 32)
    (result,) = Machine(flushes=True).run(shape_of(name, 32), arguments)
    is_tiny = [(abs(each) < 2.0**-125) & (each != 0) for each in (*arguments, reference[0])]
    found = errors(name, arguments, result, reference)
    assert found[~np.any(is_tiny, axis=0)].max() <= APPROXIMATE[name][0]


@pytest.mark.parametrize(
    ("bits", "angle"),
    [(32, 16367173 * 2.0**72), (32, 252.89820861816406), (64, 6381956970095103 * 2.0**797)],
)
def test_angle_next_to_a_quarter_turn(bits, angle):
    shape, arguments = shape_of("cos", bits), [np.array([angle], f"f{bits // 8}")]
    reference = references("cos", shape, arguments)
    assert abs(reference[0]) < (2.0**-27 if bits == 32 else 2.0**-60)
    assert errors("cos", arguments, Machine().run(shape, arguments)[0], reference) < 1


@pytest.mark.parametrize("bits", [32, 64])
def test_whole_results_are_exact(bits):
    small = np.arange(1.0, 11)
    bases, powers = (each.ravel() for each in np.meshgrid(small, small[:7]))
    assert results_of("pow", bits, bases, powers).tolist() == (bases**powers).tolist()
    assert results_of("exp2", bits, -small).tolist() == (0.5**small).tolist()
    assert results_of("log2", bits, 2**small).tolist() == small.tolist()
    assert results_of("log10", bits, 10**small).tolist() == small.tolist()
    assert results_of("cbrt", bits, small**3).tolist() == small.tolist()
    assert results_of("hypot", bits, 3 * small, 4 * small).tolist() == (5 * small).tolist()
    assert results_of("tgamma", bits, small).tolist() == list(map(math.factorial, range(10)))


@pytest.mark.parametrize(("name", "power"), [("pow", 3.0), ("powi", 3)])
def test_small_constant_power_is_a_product(name, power):
    shape = shape_of(name, 32)
    b = builder_for(shape, Machine().legality())
    b.insert(shape, [Register(shape.type), b.constant(shape.type, power)])
    made = [each.opcode for each in b.instructions if each.opcode is not op.G_FREEZE]
    assert made == [op.G_FMUL, op.G_FMUL]


@pytest.mark.parametrize("name", ["sin", "pow", "fma", "rem", "round", "ldexp", "nextafter"])
@pytest.mark.parametrize(("bits", "lanes"), [(32, 1), (64, 1), (64, 2)])
def test_no_optional_feature_is_needed_but_the_type_itself(name, bits, lanes):
    shape = shape_of(name, bits, lanes)
    b = builder_for(shape, vulkan_legality(has_halves=False))
    b.insert(shape, [Register(type) for type in shape.operands])
    for made in (each.shape for each in b.instructions):
        for letter, type in zip(letters_of(made), made.types, strict=True):
            assert type.element.bits <= (32 if letter in "IJ" else bits), made


def test_coefficients_are_what_the_script_derives():
    script = runpy.run_path(str(Path(__file__).parent.parent / "scripts/fit_polynomials.py"))
    assert script["source"]() == script["OUTPUT"].read_text()


def test_integer_rules_do_not_import_the_library():
    script = (
        "import sys, mir; from mir.ir.types import scalar; b = mir.Builder(); wide = scalar(128);"
        "b.ret(b.mul(*b.function('f', [wide] * 2, [wide]))); mir.compile(b.finish());"
        "print(*(f'mir.passes.legalize.{name}' in sys.modules for name in ('rules', 'math')))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "True False\n", done.stderr
