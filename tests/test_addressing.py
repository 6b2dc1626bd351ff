"""Logical addressing keeps values: of the fixtures, of shaders, and of random accesses.

A fixture's `ADDRESSED: ARG... => INDEX = ELEMENTS; ...` line is a launch and its buffers.
"""

import random
import re

import numpy as np
import pytest
from harness import FIXTURES

import mir
from mir.passes.addressing import describe
from mir.run.interpreter import Interpreter
from mir.run.machine import Grid
from mir.run.objects import Storage
from mir.run.running import interpret, plan

PASSES = ("address-words", "address-records")
ADDRESSED = re.compile(r"; ADDRESSED: (.*) => (.*)")
LAUNCHES = [
    pytest.param(path, *found, id=f"{path.name}:{index}")
    for path in sorted((FIXTURES / "addressing").iterdir())
    for index, found in enumerate(ADDRESSED.findall(path.read_text()))
]
TYPES = ("i8", "i16", "i24", "i32", "i56", "i64", "i128", "<3 x i8>", "<3 x i16>", "<5 x i32>")


@pytest.fixture(autouse=True)
def _verify(monkeypatch):
    monkeypatch.setenv("GMIR_VERIFY", "1")


def addressed(module, name):
    """It has no pointers, and goes through its text."""
    result = mir.transform(module, "spirv64", passes=[name], local_arg_bytes=8)
    assert not re.search(r":_\((p\d|target|<\d+ x p)", str(result))
    return mir.parse(str(result))


def run(module, name, arguments):
    launch, result = plan(module, arguments), addressed(module, name)
    launch = launch._replace(function=result.functions[launch.function.name])
    return interpret(Interpreter(result), launch).buffers


def assert_same_values(text, *arguments):
    module = mir.parse(text)
    expected = interpret(Interpreter(module), plan(module, arguments)).buffers
    for name in PASSES:
        for index, buffer in run(module, name, arguments).items():
            assert buffer.tolist() == expected[index].tolist(), text


def kernel(parameters, lines, triple="spirv64"):
    body = "\n".join(lines)
    header = f'target triple = "{triple}"\ndefine spir_kernel void @f({parameters})'
    return f"{header} {{\n{body}\nret void\n}}\n"


@pytest.mark.parametrize("name", PASSES)
@pytest.mark.parametrize(("path", "given", "expected"), LAUNCHES)
def test_fixture_values(path, given, expected, name):
    buffers = run(mir.read(path), name, given.split())
    for line in expected.split(";"):
        index, _, listed = line.partition("=")
        assert buffers[int(index)].tolist() == list(map(int, listed.split(",")))


def random_accesses(chance):
    """Moves values between a buffer and the stack, at offsets that are constant or computed."""
    lines = [
        "%own = alloca [64 x i8], align 16",
        "call void @llvm.memcpy.p0.p1.i32(ptr %own, ptr addrspace(1) %a, i32 %size, i1 false)",
    ]

    def place(name, align):
        pointer, base = chance.choice([("ptr", "%own"), ("ptr addrspace(1)", "%a")])
        index = chance.randrange(40 // align)
        lines.append(f"{name}.i = add i32 %zero, {index}")
        step = chance.choice([index, f"{name}.i"])
        lines.append(
            f"{name} = getelementptr inbounds [{align} x i8], {pointer} {base}, i32 {step}"
        )
        return f"{pointer} {name}"

    for n in range(12):
        type, first, second = chance.choice(TYPES), *chance.choices((1, 2, 4, 8), k=2)
        source, target = place(f"%p{n}", first), place(f"%q{n}", second)
        if n % 4 == 3:
            size = chance.randrange(24)
            lines.append(f"call void @llvm.memmove({target}, {source}, i32 {size}, i1 false)")
            continue
        lines.append(f"%x{n} = load {type}, {source}, align {first}")
        if type in ("i8", "i16", "i32", "i64") and int(type[1:]) <= 8 * second:
            update = chance.choice(("xchg", "sub", "nand", "min", "umax", "udec_wrap"))
            lines.append(f"%y{n} = atomicrmw {update} {target}, {type} %x{n} monotonic")
            lines.append(f"%z{n} = cmpxchg {target}, {type} %x{n}, {type} %y{n} acquire monotonic")
        else:
            lines.append(f"store {type} %x{n}, {target}, align {second}")
    lines.append(
        "call void @llvm.memcpy.p1.p0.i32(ptr addrspace(1) %b, ptr %own, i32 64, i1 false)"
    )
    parameters = "ptr addrspace(1) %a, ptr addrspace(1) %b, i32 %zero, i32 %size"
    return kernel(parameters, lines, chance.choice(["spirv64", "spirv32"]))


@pytest.mark.parametrize("seed", range(12))
def test_any_type_at_any_offset(seed):
    chance = random.Random(seed)
    data = np.frombuffer(chance.randbytes(64), np.uint8)
    assert_same_values(random_accesses(chance), data, "u8[64]", 0, 64)


def random_arithmetic(chance):
    """64-bit arithmetic, of which only low halves and comparisons are stored."""
    lines = ["%v0 = sext i32 %x to i64", "%v1 = zext i32 %y to i64", "%v2 = shl i64 %z, 32"]
    for n in range(3, 24):
        name = chance.choice(
            ("add", "sub", "mul", "and", "xor", "udiv", *["shl", "lshr", "ashr"] * 2)
        )
        x, y = (f"%v{chance.randrange(n)}" for _ in range(2))
        if "sh" in name:
            y = chance.choice((0, 1, 5, 30, 31, 32, 32, 33, 63))
        elif name == "udiv" or chance.random() < 0.3:
            y = chance.choice((-1, 3, 255, 1 << 31, (1 << 32) - 1, 5 << 32, -1 << 32))
        lines.append(f"%v{n} = {name} i64 {x}, {y}")
        if chance.random() < 0.25:
            predicate = chance.choice(("eq", "ult", "slt"))
            lines += [f"%c{n} = icmp {predicate} i64 {x}, {y}", f"%t{n} = zext i1 %c{n} to i32"]
        else:
            lines.append(f"%t{n} = trunc i64 %v{n} to i32")
        lines.append(f"%p{n} = getelementptr i32, ptr addrspace(1) %out, i64 {n}")
        lines.append(f"store i32 %t{n}, ptr addrspace(1) %p{n}")
    return kernel("ptr addrspace(1) %out, i32 %x, i32 %y, i64 %z", lines)


@pytest.mark.parametrize(
    ("start", "step", "test"),
    [
        (0, 1, "ne i64 %next, 5"),
        (3, -1, "ne i64 %next, -2"),
        (3, -1, "ne i64 %i, 0"),
        (0, 1 << 29, "ult i64 %next, 2147483647"),
        (0, 1 << 29, "slt i64 %next, 2147483647"),
        (0, 1 << 29, "ult i64 %next, 4294967295"),
        (2147483647, 1, "slt i64 %next, 7"),
        (2147483646, 1, "ne i64 %next, 2147483650"),
    ],
)
def test_loop_counters_keep_their_values(start, step, test):
    lines = [
        *("entry:", "br label %loop", "loop:"),
        f"%i = phi i64 [ {start}, %entry ], [ %next, %loop ]",
        f"%next = add i64 %i, {step}",
        *(f"%again = icmp {test}", "br i1 %again, label %loop, label %exit", "exit:"),
        *("%x = ashr i64 %i, 4", "%y = ashr i64 %next, 4", "%z = add i64 %x, %y"),
        *("%low = trunc i64 %z to i32", "store i32 %low, ptr addrspace(1) %out"),
    ]
    assert_same_values(kernel("ptr addrspace(1) %out", lines), "u32[1]")


@pytest.mark.parametrize("seed", range(20))
def test_narrowing_keeps_values(seed):
    chance = random.Random(seed)
    numbers = [chance.getrandbits(bits) for bits in (32, 32, 64)]
    assert_same_values(random_arithmetic(chance), "u32[24]", *numbers)


def test_parameters_are_packed_and_described():
    parameters = "i8 %a, ptr addrspace(1) %out, i16 %b, i64 %c, ptr addrspace(3) %tile"
    parameters += ", ptr byval({ i16, i32 }) %s"
    lines = [
        "store i16 %b, ptr %s",  # so the struct needs a copy
        "%whole = load i64, ptr %s, align 4",
        "%wide = zext i8 %a to i64",
        "%sum = add i64 %whole, %c",
        "%all = add i64 %sum, %wide",
        "store i64 %all, ptr addrspace(1) %out",
    ]
    text = kernel(parameters, lines)
    assert_same_values(text, 1, "u64[1]", 2, 3 << 40, "local[8]", np.arange(2, dtype=np.uint32))
    described = describe(addressed(mir.parse(text), "address-words"))["f"]
    assert described["arguments"] == [
        {"kind": "scalar", "offset": 0, "size": 1, "type": "i8"},
        {"kind": "buffer", "binding": 0},
        {"kind": "scalar", "offset": 2, "size": 2, "type": "i16"},
        {"kind": "scalar", "offset": 8, "size": 8, "type": "i64"},
        {"kind": "local", "size": 8},
        {"kind": "struct", "offset": 16, "size": 8, "type": "{ i16, i32 }"},
    ]
    assert described["parameter_bytes"] == 24
    assert [each["binding"] for each in described["resources"]] == [0]


def run_shader(file, name, **resources):
    """Runs one group. The arrays are bound by the resources' names, and are changed."""
    module = addressed(mir.read(FIXTURES / "hlsl" / file), name)
    interpreter = Interpreter(module)
    storage = Storage(interpreter.machine, module)
    for symbol, object in storage.objects.items():
        if object.name:
            bound = resources.get(object.name, np.zeros(1, np.uint32))
            storage.bound[symbol, 0] = memoryview(bound).cast("B")
    size = module.functions["main"].local_size
    interpreter.run_group("main", [], Grid(size, size), (0, 0, 0))


@pytest.mark.parametrize("name", PASSES)
@pytest.mark.parametrize("spelling", ["dx", "spv"])
def test_shader_with_a_counter(spelling, name):
    values, counts = np.arange(64, dtype=np.float32) ** 2, np.zeros(8, np.uint32)
    settings = np.array([np.float32(2).view(np.uint32), 4], np.uint32)
    run_shader(f"counter.{spelling}.ll", name, Values=values, Counts=counts, Settings=settings)
    assert values[:5].tolist() == [126, 124, 122, 120, 16]
    assert counts.tolist() == [0, 1, 1, 2, 0, 0, 0, 0]


@pytest.mark.parametrize("name", PASSES)
@pytest.mark.parametrize("spelling", ["dx", "spv"])
def test_shader_with_records(spelling, name):
    lights, scene = np.zeros((2, 7), np.float32), np.zeros(16, np.float32)
    lights[:, :4] = (1, 0, 0, 0), (0, 2, 0, 0)
    lights.view(np.uint32)[1, 6] = 2  # the second texel skips the second light
    scene[:4], scene[4], scene[8] = 0.5, 10, 100
    scene.view(np.uint32)[13] = 2
    normals, shade = np.full((512, 4), 0.25, np.float32), np.zeros((512, 4), np.float32)
    run_shader(
        f"structs.{spelling}.ll", name, Lights=lights, Scene=scene, Normals=normals, Shade=shade
    )
    assert shade[:2].tolist() == [[3, 100.5, 0.5, 0.5], [3, 0.5, 0.5, 0.5]]
