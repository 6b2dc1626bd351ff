"""Names are demangled, and any call to a built-in is either valid or a located error."""

import importlib
import os
import random
import re

import pytest
from harness import assert_valid

import mir
from mir.text.builtins import is_builtin, opencl
from mir.text.builtins.opencl.mangling import parameter_kinds, split_name
from targets.spirv import grammar

ROUNDS = int(os.environ.get("GMIR_CALL_ROUNDS", "2"))
IMAGE = 'target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0)'
MANGLINGS = {
    "i1": "b",
    "i8": "c",
    "i32": "i",
    "i64": "m",
    "half": "Dh",
    "float": "f",
    "double": "d",
    "<4 x i32>": "Dv4_j",
    "<2 x i32>": "Dv2_i",
    "<4 x float>": "Dv4_f",
    "<3 x i16>": "Dv3_s",
    "ptr": "Pf",
    "ptr addrspace(1)": "PU3AS1i",
    "ptr addrspace(2)": "PU3AS2Kc",
    "ptr addrspace(3)": "PU3AS3i",
    "ptr addrspace(4)": "PU3AS4i",
    IMAGE: "14ocl_image2d_ro",
    'target("spirv.Sampler")': "11ocl_sampler",
}


def calling(name, result, types, arguments=None):
    parameters = ", ".join(f"{type} %a{index}" for index, type in enumerate(types))
    target, value = ("", "") if result == "void" else ("%r =", "%r")
    return f"""target triple = "spirv64"
define {result} @f({parameters}) {{
  {target} call {result} @{name}({arguments or parameters})
  ret {result} {value}
}}
declare {result} @{name}({", ".join(types)})
"""


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("_Z3maxDv4_jS_", "unsigned unsigned"),
        ("_Z6selectDv2_fS_Dv2_i", "floating floating signed"),
        ("_Z12write_imagei14ocl_image3d_woDv4_iS0_", "ocl_image3d_wo signed signed"),
        ("_Z16atomic_fetch_minPU3AS4VU7_Atomicml", "unsigned signed"),
        ("_Z1fPU3AS1Dv2_cPU3AS3KS_Dv2_hS4_", "signed signed unsigned unsigned"),
        ("_Z3minS3_", ""),
    ],
)
def test_demangling(name, kinds):
    assert parameter_kinds(split_name(name)[1]) == kinds.split()


@pytest.mark.parametrize("name", ["sqrt", "_Z4sq", "_Z11convert_rgbf", "_Z9atomic_myPi"])
def test_the_users_functions_are_not_built_ins(name):
    assert not is_builtin(name)


@pytest.mark.parametrize(
    ("name", "result", "types", "message"),
    [
        ("_Z4sqrtff", "float", ["float", "float"], "sqrt does not take 2 arguments"),
        ("_Z4sqrti", "i32", ["i32"], "sqrt needs a float as argument 1, not i32"),
        ("_Z4fmaxfd", "float", ["float", "double"], "fmax needs arguments of one type"),
        ("_Z10atomic_addii", "i32", ["i32", "i32"], "atomic_add needs a pointer as argument 1"),
        ("_Z6vload4mPf", "<2 x float>", ["i64", "ptr"], "vload4 cannot access <2 x s32>"),
        ("_Z3max3FooS_", "i32", ["i32", "i32"], "does not say whether its integers are signed"),
        ("__spirv_ReadClockKHR", "i64", ["i32"], "built-in __spirv_ReadClockKHR is not supported"),
    ],
)
def test_a_wrong_call_is_explained(name, result, types, message):
    with pytest.raises(mir.CompileError, match=f":3:3: error: .*{re.escape(message)}"):
        mir.parse(calling(name, result, types))


def test_each_function_of_spirvs_library_is_known():
    for entry in grammar.entries("OpenCL.std").values():
        with pytest.raises(mir.CompileError, match="does not take 0 arguments"):
            mir.parse(calling(f"__spirv_ocl_{entry.name}_Rint", "void", []))


def entries():
    for family in sorted({*opencl.FAMILY_BY_PREFIX, *opencl.OTHER_FAMILIES}):
        table = importlib.import_module(f"{opencl.__name__}.{family}").family
        groups = {}
        for name, entry in table.items():
            groups.setdefault(entry, []).append(name)
        yield from groups.items()


def test_any_call_is_valid_or_a_located_error():
    draw, compiled = random.Random(1), 0
    suited = {"p": "ptr", "i": r"i\d", "f": "half|float|double", "j": r".*i\d", "n": "i32"}
    for (signature, _), names in list(entries()) * ROUNDS:
        letters = signature.replace("|", "").replace("*", "x").lower().replace("t", "x")
        types = []
        for letter in letters[: draw.randint(len(signature.split("|")[0]), len(letters))]:
            pattern = suited.get(letter, "") if draw.random() < 0.9 else ""
            fitting = [type for type in MANGLINGS if re.match(pattern, type)]
            again = [type for type in types if type in fitting]
            types.append(draw.choice(fitting + again * 2 * len(fitting)))
        name, result = (
            draw.choice(names),
            draw.choice([*types * 9, *["void", "i32"] * 5, *MANGLINGS]),
        )
        mangled = f"_Z{len(name)}{name}" + "".join(MANGLINGS[type] for type in types)
        values = [
            draw.randint(0, 4) if type == "i32" and draw.random() < 0.5 else f"%a{index}"
            for index, type in enumerate(types)
        ]
        arguments = ", ".join(map("{} {}".format, types, values))
        text = calling(mangled, result, types, arguments)
        try:
            assert_valid(mir.compile(mir.parse(text)))
            compiled += 1
        except mir.CompileError as error:
            assert re.search(r":[23]:\d+: error", str(error))
        except Exception as error:
            raise AssertionError(text) from error
    assert compiled > 10 * ROUNDS
