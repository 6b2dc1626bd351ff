"""The built-ins give what Intel's OpenCL runtime gives when it builds the same source itself.

Each case is an expression in a, b and c, which run over edge values. `GMIR_ALL_TYPES=1` tries every
type with every case, and not just a few.
"""

import os
import shutil
import subprocess
import warnings
from typing import NamedTuple

import numpy as np
import pytest
from harness import assert_valid

import mir

cl = pytest.importorskip("pyopencl")
pytestmark = pytest.mark.skipif(not shutil.which("clang-22"), reason="needs clang-22")

EVERY_TYPE = bool(os.environ.get("GMIR_ALL_TYPES"))
ITEMS, GROUP, SLOT = 32, 16, 64  # a slot is the bytes for one result
DTYPES = {
    "char": "i1",
    "short": "i2",
    "int": "i4",
    "long": "i8",
    "uchar": "u1",
    "ushort": "u2",
    "uint": "u4",
    "ulong": "u8",
    "half": "f2",
    "float": "f4",
    "double": "f8",
}
SIGNED = {1: "char", 2: "short", 4: "int", 8: "long"}
INTEGERS, FLOATS = list(DTYPES)[:8], ["float", "double"]
MODES = ["", "_rte", "_rtz", "_rtp", "_rtn"]
FLOAT_EDGES = """0 -0 1 -1 .5 -.5 1.5 2.5 -2.5 3 -3 inf -inf nan .1 -.7 1e-3 -1e-10 7.25 -20.3
    127.5 255.5 -128.5 65519 65520 2147483648 -2147483904 4294967296 9.223372036854775807e18 1e30
    -3e38 1e-30"""


class Case(NamedTuple):
    """In the expression, T is the arguments' type, and S and U are integers of its size."""

    expression: str
    result: str = "T"
    ulps: int = 0


def cases(template, names, result="T", ulps=0):
    return [Case(template.format(name), result, ulps) for name in names.split()]


def edge_values(name, count, random):
    dtype = np.dtype(DTYPES[name])
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            edges = np.array(FLOAT_EDGES.split(), "f8").astype(dtype)
    else:
        powers = [1 << bit for bit in (0, 1, 3, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63)]
        near = [sign * power + step for power in powers for sign in (1, -1) for step in (-1, 0, 1)]
        edges = np.array([each % (1 << 64) for each in near], "u8").astype(dtype)
        ends = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1] * 2, dtype)
        edges = np.concatenate([ends, random.permutation(edges)])
    return random.permutation(np.resize(edges, count))


class Program:
    """One kernel, in which each work-item writes each case's result to a slot."""

    def __init__(self, groups):
        self.slots, self.inputs, lines, random = [], b"", [], np.random.default_rng(1)
        for element, lanes, listed in groups:
            size = np.dtype(DTYPES[element]).itemsize
            suffix = str(lanes) if lanes > 1 else ""
            names = {"T": element, "S": SIGNED[size], "U": f"u{SIGNED[size]}", "N": "int"}
            names["B"] = names["S"] if lanes > 1 else "int"
            lines += ["{", *(f"typedef {name}{suffix} {short};" for short, name in names.items())]
            for variable in "abc":
                lines.append(
                    f"global {element} *p{variable} = (global void *)(in + {len(self.inputs)});"
                )
                lines.append(f"T {variable} = ((global T *)p{variable})[i];")
                self.inputs += edge_values(
                    element, ITEMS * (lanes + (lanes == 3)), random
                ).tobytes()
            lines.append(f"T t; N n; typedef {element} E;")
            for expression, result, ulps in listed:
                name, count = names.get(result, result.rstrip("1")), 1 if "1" in result else lanes
                name = element if name == "E" else name
                expression = expression.replace("#", suffix)
                for short in "TSUN":
                    expression = expression.replace(f"_{short}", f"_{names[short]}{suffix}")
                place = f"out + {len(self.slots) * ITEMS * SLOT} + i * {SLOT}"
                type = name + (str(count) if count > 1 else "")
                lines.append(
                    f"{{ global void *o = {place}; *(global {type} *)o = ({expression}); }}"
                )
                self.slots.append((f"{expression} on {element}{suffix}", name, count, ulps))
            lines.append("}")
        self.source = "\n".join([
            "#pragma OPENCL EXTENSION cl_khr_fp16 : enable",
            "kernel void k(global uchar *in, global uchar *out) {",
            f"size_t i = get_global_id(0), l = get_local_id(0); local long shared[{GROUP * 4}];",
            *lines,
            "}",
        ])  # fmt: skip

    def buffers(self):
        return np.frombuffer(self.inputs, "u1").copy(), np.zeros(
            len(self.slots) * ITEMS * SLOT, "u1"
        )

    def from_source(self):
        context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        queue, (given, out) = cl.CommandQueue(context), self.buffers()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program = cl.Program(context, self.source).build(["-cl-std=CL3.0", "-w"])
        buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=x) for x in (given, out)]
        program.k(queue, (ITEMS,), (GROUP,), *buffers)
        cl.enqueue_copy(queue, out, buffers[1])
        return out

    def from_gmir(self):
        command = "clang-22 -x cl -cl-std=CL3.0 --target=spirv64 -O1 -w -S -emit-llvm -o - -"
        done = subprocess.run(command.split(), input=self.source, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        module = mir.parse(done.stdout)
        assert_valid(mir.compile(module))
        for on in ("spirv64", "interpreter"):
            launched = mir.launch(
                module, *self.buffers(), global_size=ITEMS, local_size=GROUP, on=on
            )
            yield on, np.asarray(launched.buffers[1])

    def differences(self, expected, given):
        for index, (label, name, count, ulps) in enumerate(self.slots):
            x, y = (
                out.reshape(-1, ITEMS, SLOT)[index].view(DTYPES[name])[:, :count].ravel()
                for out in (expected, given)
            )
            same = x == y
            if x.dtype.kind == "f":
                with np.errstate(all="ignore"):
                    close = abs(x - y) <= ulps * np.spacing(abs(x))
                same = (same & (np.signbit(x) == np.signbit(y))) | (np.isnan(x) & np.isnan(y))
                same |= close & (ulps > 0)
            if not same.all():
                yield f"{label}: {y[~same][:4]}, not {x[~same][:4]}"


def on_types(listed, types, few):
    if EVERY_TYPE:
        return [(type, lanes, listed) for type in types for lanes in (1, 3, 4)]
    return [(type, lanes, listed) for type, lanes in few]


INTEGER_CASES = [
    *cases("{}(a)", "clz ctz popcount"),
    *cases("{}(a)", "abs", "U"),
    *cases("{}(a, b)", "abs_diff", "U"),
    *cases("{}(a, b)", "add_sat sub_sat hadd rhadd min max mul_hi rotate"),
    *cases("{}(a, b, c)", "mad_hi bitselect select"),
    Case("clamp(a, min(b, c), max(b, c))"),
    Case("max(a, (E)3)"),
    Case("bit_reverse(a)"),
    Case("bitfield_insert(a, b, i % 4, i / 8)"),
    Case("bitfield_insert(a, b, 0, sizeof(E) * 8)"),
    Case("bitfield_extract_signed(a, i % 4, i / 8)", "S"),
    Case("bitfield_extract_unsigned(a, i % 4, i / 8)", "U"),
    *cases("{}(as_S(a))", "any all", "int1"),
]
MATH_CASES = [
    *cases("{}(a)", "ceil floor rint round trunc fabs logb sign"),
    *cases("{}(a, b)", "copysign fdim fmod nextafter remainder"),
    Case("step(fmin(a, 9), fmin(b, 9))"),
    *cases("{}(a, b)", "fmin fmax maxmag minmag", ulps=1),  # either zero may be the lesser
    *cases("{}(a)", "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt cos cosh", ulps=6),
    *cases("{}(a)", "cospi exp exp2 exp10 expm1 log log2 log10 log1p rsqrt sqrt sin sinh", ulps=6),
    *cases("{}(a)", "sinpi tan tanh tanpi degrees radians", ulps=6),
    *cases("{}(a)", "erf erfc tgamma", ulps=16),
    Case("lgamma(a)", ulps=1024),  # OpenCL gives it no bound
    *cases("{}(a, b)", "atan2 atan2pi hypot pow powr", ulps=16),
    *cases("{}(a, (N)((int)i - 16))", "pown rootn ldexp", ulps=16),
    *cases("{}(a, &t)", "fract modf"),
    *cases("({}(a, &t), t)", "fract modf sincos", ulps=4),
    Case("fma(a, b, c)"),
    Case("ilogb(a)", "N"),
    Case("frexp(a, &n)"),
    Case("(frexp(a, &n), n)", "N"),
    Case("remquo(a, b, &n)"),
    Case("(remquo(a, b, &n), n % 8)", "N"),
    Case("(lgamma_r(clamp(a, (E)-99.5, (E)99) + (E)0.125, &n), n)", "N"),
    Case("nan(as_U(a))"),
    Case("mix((T)1, (T)3, clamp(a, (E)0, (E)1))", ulps=2),
    Case("smoothstep((E)-3, (E)8, fmin(a, (E)9))", ulps=8),
]
RELATIONAL_CASES = [
    *cases("{}(a)", "isnan isinf isfinite isnormal signbit", "B"),
    *cases("{}(a, b)", "isequal isnotequal isless islessequal isgreater isgreaterequal", "B"),
    *cases("{}(a, b)", "islessgreater isordered isunordered", "B"),
    Case("select(a, b, as_U(c))"),
    Case("as_U(bitselect(a, b, c))", "U"),
]
GEOMETRIC_CASES = [
    Case("length(a)", "E1", 4),
    Case("distance(a, b)", "E1", 4),
    Case("normalize(clamp(a, (E)-3e38, (E)3e38))", ulps=6),
    Case("dot(fabs(fmod(a, 9)), fabs(fmod(b, 9)))", "E1", 4),
]
CROSS = [Case("cross(convert_T(convert_char#_sat(a)), convert_T(convert_char#_sat(b)))", ulps=1)]
SHUFFLES = [Case("shuffle(a, as_U(b))"), Case("shuffle2(a, b, as_U(c))")]
SHUFFLES += [Case("shuffle2(a, b, (U)(9, 7, 2, 4))"), Case("vload4(i / 2, pa + 1)")]
SHUFFLES += [Case("(T)(vload3(i, pa), 0)"), Case("(vstore3(a.xyz, 1, (global E *)o), b.x)", "E1")]
HALF_CASES = [
    Case("vload_half#(i, (global half *)pa + 1)", "float"),
    Case("vloada_half#(i / 2, (global half *)pa)", "float"),
    *(
        Case(f"(vstore_half#{mode}(a, 0, (global half *)o), *(global half# *)o)", "half")
        for mode in MODES
    ),
]
TO_INTEGERS = [  # Intel's does not always turn NaN into 0, so a fixture checks that
    Case(f"convert_{type}#_sat{mode}(a == a ? a : b == b ? b : (T)0)", type)
    for index, type in enumerate(INTEGERS)
    for mode in (MODES if EVERY_TYPE else [MODES[index % 5]])
]
WRAPPING = [Case(f"convert_{type}#(a)", type) for type in ("char", "ushort", "long")]
TO_FLOATS = [
    Case(f"convert_{type}#{mode}(a)", type) for type in [*FLOATS, "half"] for mode in MODES
]
OLD_ATOMICS = "(*(global T *)o = a, t = {}((global T *)o{}), t ^ rotate(*(global T *)o, (T)7))"
NEW_ATOMICS = (
    "(*(global T *)o = a, t = {}((global atomic_T *)o{}), t ^ rotate(*(global T *)o, (T)7))"
)
SET_FLAG = "atomic_flag_test_and_set((atomic_flag *)o)"
ATOMIC_CASES = [
    *cases(OLD_ATOMICS.format("atom_{}", ", b"), "add sub xchg min max and or xor"),
    *cases(OLD_ATOMICS.format("atom_{}", ""), "inc dec"),
    Case(OLD_ATOMICS.format("atom_cmpxchg", ", i & 1 ? a : b, c")),
    *cases(NEW_ATOMICS.format("atomic_fetch_{}", ", b"), "add sub min max and or xor"),
    Case(NEW_ATOMICS.format("atomic_exchange_explicit", ", b, memory_order_acq_rel")),
    Case(NEW_ATOMICS.format("atomic_load", "")),
    Case("(atomic_store((global atomic_T *)o, a), *(global T *)o)"),
    Case(NEW_ATOMICS.format("atomic_compare_exchange_strong", ", (t = i & 1 ? a : b, &t), c")),
    Case("(t = b, atomic_compare_exchange_strong((global atomic_T *)o, &t, c), t)"),
    Case(
        f"(n = {SET_FLAG}, n + 2 * {SET_FLAG})",
        "int",
    ),
    Case("*to_global((T *)pa + i)"),
]
GROUP_CASES = [
    *(
        Case(f"work_group_{scan}_{name}(a)")
        for scan in ("reduce", "scan_inclusive", "scan_exclusive")
        for name in ("add", "min", "max")
    ),
    Case("work_group_broadcast(a, 3)"),
    *cases("work_group_{}(a > 1) != 0", "all any", "int"),
    Case("({ event_t e = async_work_group_strided_copy((local T *)shared, pa, 16, 2, 0);"
         "wait_group_events(1, &e); t = ((local T *)shared)[15 - l]; barrier(1); t; })"),
]  # fmt: skip
# The device picks the sub-group's size, so these look only at aligned runs of four work-items.
SUBGROUP_CASES = [
    *cases("sub_group_clustered_reduce_{}(a, 4)", "add mul min max and or xor"),
    Case("sub_group_shuffle(a, get_sub_group_local_id() | 3)"),
    Case("sub_group_shuffle_xor(a, 2)"),
    Case("(t = sub_group_shuffle_up(a, 1), l % 4 ? t : 0)"),
    Case("(t = sub_group_shuffle_down(a, 1), l % 4 < 3 ? t : 0)"),
    Case("sub_group_clustered_rotate(a, 1, 4)"),
    *cases(
        "(t = sub_group_{}(a), l < 4 ? t : 0)", "scan_inclusive_add non_uniform_scan_exclusive_max"
    ),
    Case("(t = sub_group_broadcast(a, 2) ^ sub_group_broadcast_first(b), l < 4 ? t : 0)"),
    *cases(
        "(n = sub_group_{}(sub_group_ballot(l == 1 || (l < 4 && a > 1))), l < 4 ? n : 0)",
        "inverse_ballot ballot_bit_count ballot_inclusive_scan ballot_exclusive_scan "
        "ballot_find_lsb ballot_find_msb",
        "int",
    ),
    *cases("l < 4 ? get_sub_group_{}_mask().x & 15 : 0", "eq ge gt le lt", "int"),
    Case("sub_group_elect() == !get_sub_group_local_id()", "int"),
]
FAMILIES = {
    "integers": on_types(INTEGER_CASES, INTEGERS, [("char", 4), ("uint", 1), ("long", 1)]),
    "math": on_types(MATH_CASES, FLOATS, [("float", 1)]),
    "vectors": [
        *on_types(RELATIONAL_CASES, [*FLOATS, "half"], [("float", 1), ("double", 2)]),
        *on_types(GEOMETRIC_CASES, FLOATS, [("float", 3)]),
        *[(type, 4, SHUFFLES) for type in ("char", "float")],
        ("float", 4, CROSS),
        ("float", 3, HALF_CASES),
        ("double", 2, HALF_CASES),
        ("int", 1, [Case("mad24(a >> 8, b >> 8, c)"), Case("upsample(a, (uint)b)", "long")]),
    ],
    "conversions": [
        *on_types(TO_INTEGERS + TO_FLOATS, FLOATS, [("double", 2)]),
        *on_types(TO_INTEGERS + TO_FLOATS + WRAPPING, INTEGERS, [("int", 1), ("ulong", 1)]),
    ],
    "atomics": [(type, 1, ATOMIC_CASES) for type in ("int", "ulong")],
    "groups": [(type, 1, GROUP_CASES + SUBGROUP_CASES) for type in ("int", "ulong")],
}


@pytest.mark.parametrize("family", FAMILIES)
def test_values_match_the_runtimes_own(family):
    groups, wrong = FAMILIES[family], []
    for start in range(0, len(groups), 10):
        program = Program(groups[start : start + 10])
        expected = program.from_source()
        for on, given in program.from_gmir():
            wrong += [f"{on}: {each}" for each in program.differences(expected, given)]
    assert not wrong, "\n".join(wrong)


def test_mad_sat_is_exact():
    """Intel's own wraps in places, so Python's integers are the reference."""
    listed = [Case(each) for each in ("a", "b", "c", "mad_sat(a, b, c)")]
    for on, out in Program([(type, 4, listed) for type in INTEGERS]).from_gmir():
        for type, slots in zip(INTEGERS, out.reshape(len(INTEGERS), 4, ITEMS, SLOT), strict=True):
            a, b, c, given = slots.view(DTYPES[type])[:, :, :4].astype(object)
            limits = np.iinfo(DTYPES[type])
            assert (np.clip(a * b + c, limits.min, limits.max) == given).all(), f"{on}: {type}"
