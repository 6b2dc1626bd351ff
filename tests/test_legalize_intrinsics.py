"""A call to one of LLVM's intrinsics with any arguments compiles, or is an error at its line."""

import random

import pytest

import mir
from mir.text.builtins import llvm, llvm_vectors

NAMES = sorted({*llvm.OPCODE_OF, *llvm.translations, *llvm_vectors.translations})
TYPES = (
    *("i1", "i32", "i64", "float", "ptr", "<4 x i1>", "<2 x i1>", "<4 x i32>", "<2 x float>"),
    *("<4 x ptr>", "{ float, i32 }", 'target("spirv.Event")'),
)


def random_call(name, rng):
    few = rng.sample(TYPES, 3)
    types = [rng.choice([*few, "i32", "i1"]) for _ in range(rng.randrange(5))]
    result = rng.choice(["void", *few, *types])
    parameters = [f"{type} %a{index}" for index, type in enumerate(types)]
    arguments = [
        rng.choice([each, f"{each.rpartition(' ')[0]} zeroinitializer"]) for each in parameters
    ]
    named, returned = ("", "") if result == "void" else ("%r = ", " %r")
    return (
        f"define {result} @f({', '.join(parameters)}) {{\n"
        f"  {named}call {result} @llvm.{name}({', '.join(arguments)})\n"
        f"  ret {result}{returned}\n}}\n"
    )


@pytest.mark.parametrize("name", NAMES)
def test_any_arguments(name):
    rng = random.Random(name)
    for text in (random_call(name, rng) for _ in range(15)):
        try:
            mir.compile(mir.parse(text), optimize=0)
        except mir.CompileError as error:
            assert error.diagnostics[0].line in (1, 2), text
