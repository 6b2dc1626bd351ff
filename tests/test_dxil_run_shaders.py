"""clang's output for the shaders under shaders/ must give the buffers that DXC's build gives."""

import re
from pathlib import Path

import dxc
import numpy as np
import pytest
from fuzz.compare import check, random_recipe

import mir
from targets.dxil.validate import validate

SHADERS = Path(__file__).with_name("shaders")
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, 1.5], "f4")


def eighths(chance, *shape):
    """Their sums and products are exact, so both compilers may reorder them."""
    return (chance.integers(0, 9, shape) / 8).astype("f4")


def counter(chance):
    settings = np.array([np.float32(2.5).view("u4"), 100], "u4")
    return 128, [settings, eighths(chance, 128), np.zeros(128, "u4"), np.array([3], "u4")]


def classes(chance):
    wide, inputs = chance.integers(0, 2**64, 160, "u8"), chance.choice(SPECIAL, (4, 160))
    return 160, [wide, *inputs, np.zeros((160, 4), "u4")]


def structs(chance):
    scene, lights = eighths(chance, 16), eighths(chance, 5, 7)
    scene.view("u4")[13] = len(lights)
    lights.view("u4")[:, 6] = chance.integers(0, 2**32, len(lights))
    return (16, 8), [scene, eighths(chance, 512, 4) - 0.25, lights, np.zeros(4 * 512, "f4")]


def intrinsics(chance):
    pairs, texels = chance.integers(0, 2**32, (64, 2), "u4"), chance.choice(SPECIAL, 4 * 64)
    return 64, [eighths(chance, 8), pairs, texels, np.zeros(128, "u4")]


def shorts(chance):
    return 16, [eighths(chance, 16 * lanes).astype("f2") for lanes in (5, 1, 5, 3)]


LAUNCHES = {each.__name__: each for each in (counter, classes, structs, intrinsics, shorts)}


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("path", sorted(SHADERS.glob("*.ll")), ids=lambda path: path.stem)
def test_buffers_are_those_of_dxc(path, level):
    name, minor = re.fullmatch(r"(\w+)\.sm6(\d)", path.stem).groups()
    hlsl = (SHADERS / f"{name}.hlsl").read_text().replace('#include "prelude.h"', "")
    size, arguments = LAUNCHES[name](np.random.default_rng(0))

    def buffers(container):
        outcome = mir.launch(container, *arguments, on="dxil", global_size=size)
        return [buffer.tobytes() for buffer in outcome.buffers.values()]

    flags = ["-enable-16bit-types"] * ("half" in hlsl)
    expected = buffers(dxc.compile_hlsl(hlsl, f"6.{minor}", *flags))
    assert expected != [each.tobytes() for each in arguments]
    for model in (f"6.{minor}", "6.2" if minor == "0" else "6.8"):
        ours = mir.compile(mir.read(path), "dxil", optimize=level, shader_model=model)
        assert validate(ours) is None
        assert buffers(ours) == expected, model


def test_random_programs_agree_with_the_interpreter():
    assert sum(check([random_recipe(seed)], "dxil") for seed in range(12)) >= 10
