"""AMDGPU's intrinsic combines: against LLVM's instcombine, the rule checker and their fixtures."""

import itertools
import json
import re
import shutil
import subprocess
from pathlib import Path
from random import Random

import pytest
from harness import FIXTURES, gmir

import mir
from mir.check import check_rule, numbers
from mir.ir import opcodes as op
from mir.ir.effects import amdgcn_traits
from mir.ir.opcode import CONVERGENT, EFFECTS, READS
from mir.ir.values import Constant
from mir.text.numbers import convert_float
from targets.amdgpu.combines.intrinsics import RULES
from targets.amdgpu.intrinsics.images import WITH_CHANNEL_MASK, image_named
from targets.amdgpu.intrinsics.signatures import short_name

needs_opt = pytest.mark.skipif(not shutil.which("opt-22"), reason="needs opt-22")
NAMES = Path("/usr/include/llvm-22/llvm/IR/IntrinsicsAMDGPU.h")
needs_names = pytest.mark.skipif(not NAMES.exists(), reason="needs llvm-22-dev")
OURS = tuple(rule.name for rule in RULES)
TRIPLE = 'target triple = "amdgcn-amd-amdhsa"\n'
PARAMETERS = """float %x, float %y, half %h, half %g, double %d, i32 %i, i32 %j, i16 %s, i1 %b,
    <8 x i32> %image, <4 x i32> %sampler, <16 x i32> %wide, <4 x float> %v, ptr %p""".replace(
    "\n", ""
)
PRELUDE = """%H = fpext half %h to float
%G = fpext half %g to float
%S = zext i16 %s to i32
"""
WIDTHS = {"half": 16, "float": 32, "double": 64}


def function(name, body, attributes=""):
    """The last line of the body gives the result. `@@` stands for `@llvm.amdgcn.`."""
    *lines, last = body.replace("@@", "@llvm.amdgcn.").split("; ")
    type = re.match(r"call (?:contract |afn |nsz )*(.*?) @|.* to (.*)|(.*) %\w+$", last)
    type = type[1] or type[2] or type[3]
    if type == "void":
        lines += last, "ret void"
    else:
        lines += (
            [f"%r = {last}", f"ret {type} %r"]
            if last.startswith("call") or " to " in last
            else [f"ret {last}"]
        )
    return (
        f"define {type} @{name}({PARAMETERS}) {attributes} {{\n{PRELUDE}"
        + "\n".join(lines)
        + "\n}\n"
    )


def tree(value, parameters):
    if isinstance(value, Constant):
        return (
            f"{value.type} {[hex(lane) if isinstance(lane, int) else lane for lane in value.lanes]}"
        )
    return (
        f"%{parameters.index(value)}"
        if value in parameters
        else spell(value.definition, parameters)
    )


def spell(inst, parameters):
    name = (
        (short_name(inst.shape) or "?")
        if inst.opcode in op.INTRINSICS
        else f"{inst.opcode}{inst.shape.attributes}"
    )
    if name == "?" or any(
        getattr(x, "definition", None) and x.definition.opcode is op.G_SUBGROUP_BALLOT
        for x in inst.operands
    ):
        return "exec"
    operands = [tree(each, parameters) for each in inst.operands]
    if "exec" in operands:
        return "exec"
    return f"{inst.shape.results} {name}({', '.join(operands)})"


def summaries(text, whole, **options):
    """Each function's intrinsic calls, and its result if that is constant or `whole` is set."""
    module = mir.transform(mir.parse(text), "amdgpu", passes=["combine", "dce"], **options)
    for body in module.bodies():
        *code, end = body
        calls = [spell(each, body.parameters) for each in code if each.opcode in op.INTRINSICS]
        results = [tree(each, body.parameters) for each in end.operands if whole or each.constant]
        yield sorted(each for each in calls if each != "exec"), results


def run_opt(text, *options):
    done = subprocess.run(["opt-22", "-S", *options], input=text, text=True, capture_output=True)
    assert not done.returncode, done.stderr[:1000]
    return done.stdout


def assert_like_llvm(bodies, cpu="gfx1100", attributes="", whole=True):
    """LLVM's output goes through our generic rules too, so that both are in one canonical form."""
    bodies = list(dict.fromkeys(bodies))
    text = TRIPLE + "".join(function(f"f{n}", each, attributes) for n, each in enumerate(bodies))
    folded = run_opt(text, f"-mcpu={cpu}", "-passes=instcombine<no-verify-fixpoint>")
    theirs = summaries(folded, whole, cpu=cpu, disabled_rules=OURS)
    triples = zip(bodies, theirs, summaries(text, whole, cpu=cpu), strict=True)
    differing = [f"{body}\n  LLVM: {x}\n  gmir: {y}" for body, x, y in triples if x != y]
    assert not differing, f"{len(differing)} of {len(bodies)} differ:\n" + "\n".join(differing[:6])


def literal(type, bits):
    if type not in WIDTHS:
        return f"{type} {bits}"
    return (
        f"half 0xH{bits:04X}"
        if type == "half"
        else f"{type} 0x{convert_float(bits, WIDTHS[type], 64):016X}"
    )


def operand(random, type, others=()):
    """Edges such as zeros, denormals, infinities and NaNs are likely."""
    if others and random.random() < 0.3:
        return f"{type} {random.choice(others)}"
    if type in WIDTHS:
        return literal(type, numbers.draw_lane(random, WIDTHS[type], numbers.FLOAT, []))
    role = random.choice((numbers.INTEGER, numbers.AMOUNT))
    return literal(type, numbers.draw_lane(random, int(type[1:]), role, [], 70))


def calls(name, result, types, count=60, others=None):
    random = Random(name)
    for _ in range(count):
        operands = [operand(random, type, (others or {}).get(type, ())) for type in types]
        yield f"call {result} @@{name}({', '.join(operands)})"


NAN = re.compile(r"0x[7F]FF(?!0{13})")
DENORMAL_FLOAT = re.compile(r"0x[3B](6|7|80)")
UNDEFINED = ("undef", "poison")


@needs_opt
@pytest.mark.parametrize("attributes", ["", "strictfp"])
def test_functions_of_one_float(attributes):
    bodies = []
    for type, bits in WIDTHS.items():
        values = [literal(type, each) for each in numbers.float_edges(bits)]
        values += [operand(Random(n), type) for n in range(20)]
        names = ["rcp", "rsq", "sqrt", "frexp.mant", "fract"] + ["log", "exp2", "sin", "cos"] * (
            bits < 64
        )
        for name in ("rcp", "log", "exp2")[: 1 + 2 * (bits < 64)] if attributes else names:
            special = [
                f"{type} {each}" for each in UNDEFINED * (name not in ("fract", "sin", "cos"))
            ]
            bodies += [f"call {type} @@{name}({x}) {attributes}" for x in values + special]
        bodies += [f"call i32 @@frexp.exp({x}) {attributes}" for x in [*values, f"{type} undef"]]
    assert_like_llvm(bodies, attributes=attributes)


@needs_opt
def test_trig_preop():
    exponents = [0, 1, 1023, 1076, 1077, 1078, 1109, 1141, 1500, 1967, 1968, 2015, 2016, 2046, 2047]
    bodies = [
        f"call double @@trig.preop({literal('double', exponent << 52)}, i32 {segment})"
        for exponent, segment in itertools.product(exponents, [*range(24), 31, 32, -1])
    ]
    others = {"double": UNDEFINED, "i32": ("%i", "poison")}
    assert_like_llvm([*bodies, *calls("trig.preop", "double", ["double", "i32"], 200, others)])


@needs_opt
def test_constants_of_several_operands():
    others = {"float": (*UNDEFINED, "%H", "%x"), "i32": (*UNDEFINED, "%i")}
    assert_like_llvm(
        [
            *calls("cvt.pkrtz", "<2 x half>", ["float"] * 2, 300, others),
            *calls("cvt.pknorm.u16", "<2 x i16>", ["float"] * 2, 60, {"float": UNDEFINED}),
            *calls("cvt.pk.i16", "<2 x i16>", ["i32"] * 2, 60, {"i32": UNDEFINED}),
            *calls("cvt.off.f32.i4", "float", ["i32"], 40, {"i32": ("undef", "%i")}),
            *calls("class", "i1", ["float", "i32"], 150),
            *calls("class", "i1", ["double", "i32"]),
            *calls("perm", "i32", ["i32"] * 3),
            *calls("s.wqm", "i64", ["i64"], 20),
            *calls("s.quadmask", "i32", ["i32"], 20),
            *calls("s.bitreplicate", "i64", ["i32"], 20),
            *calls("prng.b32", "i32", ["i32"], 20, others),
            *[
                each
                for part in ("id", "ma", "sc", "tc")
                for each in calls(f"cube{part}", "float", ["float"] * 3)
                if not NAN.search(each)
            ],
            *calls("fmul.legacy", "float", ["float"] * 2, 150),
            *calls("fma.legacy", "float", ["float"] * 3, 150),
            *[
                f"call i1 @@class(float {x}, i32 {y})"
                for x in (*UNDEFINED, "%x")
                for y in others["i32"]
            ],
            *[f"call i1 @@is.shared(ptr {x})" for x in (*UNDEFINED, "null", "%p")],
        ]
    )


@needs_opt
@pytest.mark.parametrize(
    ("cpu", "attributes"), [("gfx1100", ""), ("gfx803", '"amdgpu-ieee"="false"')]
)
def test_medians(cpu, attributes):
    others = {"float": ("%x", "%y", "%H", "%G")}
    bodies = [
        *calls("fmed3", "float", ["float"] * 3, 500, others),
        *calls("fmed3", "half", ["half"] * 3),
    ]
    assert_like_llvm(bodies, cpu, attributes, whole=False)
    specials = [
        *UNDEFINED,
        *[literal("float", each).split()[1] for each in numbers.float_edges(32)],
    ]
    triples = [each for last in specials for each in itertools.permutations(("%x", "%y", last))]
    bodies = [f"call float @@fmed3(float {x}, float {y}, float {z})" for x, y, z in triples]
    assert_like_llvm(bodies, cpu, attributes)


@needs_opt
def test_bit_fields():
    others = {"i32": ("%i", "%j")}
    bodies = [
        each for name in ("ubfe", "sbfe") for each in calls(name, "i32", ["i32"] * 3, 200, others)
    ]
    bodies += [
        *calls("sbfe", "i64", ["i64", "i32", "i32"], 100, others),
        "call i32 @@ubfe(i32 undef, i32 %i, i32 %j)",
    ]
    assert_like_llvm(bodies, whole=False)


@needs_opt
@pytest.mark.parametrize("cpu", ["gfx1100", "gfx900"])
def test_waves(cpu):
    random, bodies = Random(cpu), []
    for name, type, codes, x in (
        ("icmp", "i32", range(31, 43), "%i"),
        ("fcmp", "float", range(17), "%x"),
    ):
        for code in [*codes] * 12:
            pair = ", ".join(operand(random, type, (x, x, "undef")) for _ in range(2))
            if not DENORMAL_FLOAT.search(pair):  # LLVM takes any comparison of those to be true
                bodies.append(f"call i64 @@{name}({pair}, i32 {code})")
    comparisons = [f"icmp {each} i32 %i, %j" for each in op.INTEGER_PREDICATES]
    comparisons += [f"fcmp {each} half %h, %g" for each in op.FLOAT_PREDICATES[1:-1]]
    for inner, (extend, true), code in itertools.product(
        comparisons, (("zext", 1), ("sext", -1)), (32, 33)
    ):
        start = f"%c = {inner}; %e = {extend} i1 %c to i32; call i32 @@icmp(i32 %e"
        bodies += [f"{start}, i32 {value}, i32 {code})" for value in (0, true)]
    for vote in ("true", "false", "%b", *UNDEFINED):
        bodies += [f"call {type} @@ballot(i1 {vote})" for type in ("i32", "i64")]
        bodies += f"call i1 @@wqm.vote(i1 {vote})", f"call void @@kill(i1 {vote})"
    for index in (0, 31, 32, 33, 63, 64, 100, -1):
        bodies += (
            f"call i32 @@readlane(i32 %i, i32 {index})",
            f"call i32 @@writelane(i32 %i, i32 {index}, i32 %j)",
        )
        bodies += (
            f"call i32 @@ds.bpermute(i32 {index}, i32 %i)",
            f"call i32 @@readfirstlane(i32 {index})",
        )
    for step in (
        "and i32 %j, 31",
        "and i32 %j, 63",
        "xor i32 %j, 64",
        "add i32 %j, 128",
        "or i32 %j, 63",
    ):
        bodies += (
            f"%k = {step}; call i32 @@readlane(i32 %i, i32 %k)",
            f"%k = {step}; call i32 @@readfirstlane(i32 %k)",
        )
    for x, y in itertools.product((0, 1), repeat=2):
        bodies.append(f"call i32 @@permlanex16(i32 %i, i32 %j, i32 1, i32 2, i1 {x}, i1 {y})")
        bodies.append(f"call i32 @@permlane16.var(i32 %i, i32 %j, i32 %j, i1 {x}, i1 {y})")
        bodies.append(f"call i32 @@update.dpp(i32 %i, i32 %j, i32 1, i32 {15 - x}, i32 15, i1 {y})")
    assert_like_llvm(
        [*bodies, "call i32 @@mbcnt.hi(i32 %i, i32 %j)", "call i32 @@wavefrontsize()"], cpu
    )


@needs_opt
def test_unread_operands():
    floats, pairs = "float %x, float %y, float %H, float 1.0", "<2 x half> zeroinitializer"
    bodies = [f"call void @@exp(i32 0, i32 {mask}, {floats}, i1 0, i1 1)" for mask in range(16)]
    bodies += [
        f"call void @@exp.compr(i32 0, i32 {mask}, {pairs}, {pairs}, i1 0, i1 1)"
        for mask in range(16)
    ]
    scales, sums = "i32 0, i32 %i, i32 0, i32 %j", "i16 0, <8 x float> zeroinitializer"
    for x, y in itertools.product(range(5), repeat=2):
        factors = f"<8 x i32> %image, <8 x i32> %image, <4 x float> %v, i32 {x}, i32 {y}"
        bodies.append(f"call <4 x float> @@mfma.scale.f32.16x16x128.f8f6f4({factors}, {scales})")
        factors = f"i32 {x}, <16 x i32> %wide, i32 {y}, <16 x i32> %wide, {sums}"
        bodies.append(f"call <8 x float> @@wmma.f32.16x16x128.f8f6f4({factors})")
    for x, y in itertools.product(("zeroinitializer", "undef", "%sampler"), repeat=2):
        groups = f"<4 x i32> %sampler, <8 x i32> %image, <4 x i32> {x}, <4 x i32> {y}"
        bodies.append(f"call void @@tensor.store.from.lds({groups}, i32 0)")
    assert_like_llvm(bodies)


def llvm_names():
    return re.findall(r"// llvm\.amdgcn\.([\w.]+)", NAMES.read_text())


def stored(random):
    lanes = [random.choice(("%x", "%y", "0.0", "0.0", "-0.0", "1.0")) for _ in range(4)]
    inserts = [
        f"%v{n + 1} = insertelement <4 x float> %v{n}, float {x}, i32 {n}; "
        for n, x in enumerate(lanes)
    ]
    return "".join(inserts).replace("%v0", "poison")


def with_users(random, call):
    """Of the four floats that it loads, some are used, or all are rounded."""
    if random.random() < 0.4 and "(i32 15," in call:  # with fewer channels, only we narrow it
        return f"%t = {call}; fptrunc <4 x float> %t to <4 x half>"
    lanes = sorted(random.sample(range(4), random.randint(1, 3)))
    mask = ", ".join(f"i32 {lane}" for lane in lanes)
    if len(lanes) == 1:
        rounding = random.choice(("float %u", "fptrunc float %u to half"))
        return f"%t = {call}; %u = extractelement <4 x float> %t, {mask}; {rounding}"
    picking = f"shufflevector <4 x float> %t, <4 x float> poison, <{len(lanes)} x i32> <{mask}>"
    return f"%t = {call}; %u = {picking}; <{len(lanes)} x float> %u"


def image_call(random, image):
    fixed = {
        "image": "<8 x i32> %image",
        "sampler": "<4 x i32> %sampler",
        "unorm": "i1 0",
        "fail": "i32 0",
        "cache": "i32 0",
    }
    is_atomic, is_narrow = image.kind.startswith("atomic"), random.random() < 0.6
    atomic = (
        "<2 x half>"
        if "pk" in image.kind
        else "float"
        if re.search("flt|fm", image.kind)
        else "i32"
    )
    fixed["data"] = f"{atomic} zeroinitializer" if is_atomic else "<4 x float> %v4"
    masks = (*range(16), *[15] * 8) if image.kind in WITH_CHANNEL_MASK else (1, 2, 4, 8)
    fixed["dmask"] = f"i32 {random.choice(masks)}"
    if image.ending and "cd" in image.modifiers:  # LLVM crashes on dropping the offset of these
        fixed["offset"] = "i32 %i"
    floats = ["%H", "%G", "0.0", "-0.0", "-2.0", "0x3E70000000000000", "0x7FF0000000000000"]
    floats += ["%x", "65536.0", "0x3E60000000000000"] * (not is_narrow)
    integers = ["%S", "0", "65535"] + ["%i", "65536"] * (not is_narrow)
    operands = []
    for role in image.roles:
        type, choices = (
            ("float", floats) if image.is_sampled and role != "offset" else ("i32", integers)
        )
        operands.append(fixed.get(role) or f"{type} {random.choice(choices)}")
    call = f"@@{image.name}({', '.join(operands)})"
    if image.kind == "store" or image.ending:
        return f"{stored(random)}call void {call}"
    return f"call {atomic} {call}" if is_atomic else with_users(random, f"call <4 x float> {call}")


@needs_opt
@needs_names
@pytest.mark.parametrize("cpu", ["gfx1100", "gfx700", "gfx810", "gfx900", "gfx1200"])
def test_images(cpu):
    random, names = (
        Random(cpu),
        [each for each in llvm_names() if re.match(r"image\.(?!bvh)", each)],
    )
    images = list(map(image_named, names))
    assert [image.name for image in images] == names
    stores = [image for image in images if image.kind == "store"]
    images = images if cpu == "gfx1100" else random.sample(images, 100)
    assert_like_llvm([image_call(random, image) for image in images + stores * 3], cpu, whole=False)


@needs_opt
@pytest.mark.parametrize("cpu", ["gfx1100", "gfx1200"])
def test_buffers(cpu):
    random, bodies = Random(cpu), []
    for kind, form, _ in itertools.product(
        ("raw", "struct"), ("buffer.%s", "buffer.%s.format", "tbuffer.%s"), range(15)
    ):
        offset = random.choice(("%i", "8"))
        index, format = "i32 %j, " * (kind == "struct"), "i32 77, " * (form[0] == "t")
        address = f"<4 x i32> %sampler, {index}i32 {offset}, i32 %j, {format}i32 0"
        bodies.append(with_users(random, f"call <4 x float> @@{kind}.{form % 'load'}({address})"))
        bodies.append(
            f"{stored(random)}call void @@{kind}.{form % 'store'}(<4 x float> %v4, {address})"
        )
        bodies.append(
            with_users(
                random, f"call <4 x float> @@s.buffer.load(<4 x i32> %sampler, i32 {offset}, i32 0)"
            )
        )
    assert_like_llvm(bodies, cpu, whole=False)


@needs_names
@pytest.mark.skipif(not shutil.which("llvm-tblgen-22"), reason="needs llvm-tblgen-22")
def test_no_effect_is_understated():
    command = [
        "llvm-tblgen-22",
        "--dump-json",
        f"-I{NAMES.parents[2]}",
        NAMES.with_name("Intrinsics.td"),
    ]
    records, removable = (
        json.loads(subprocess.run(command, capture_output=True, check=True).stdout),
        0,
    )
    for name in llvm_names():
        properties = {
            each["def"]
            for each in records[f"int_amdgcn_{name.replace('.', '_')}"]["IntrProperties"]
        }
        traits = amdgcn_traits(name)
        is_removable = {
            "IntrNoMem",
            "IntrReadMem",
        } & properties and "IntrHasSideEffects" not in properties
        assert traits & EFFECTS or is_removable, name
        assert traits & READS or "IntrNoMem" in properties, name
        assert traits & CONVERGENT or "IntrConvergent" not in properties, name
        if is_removable and not name.startswith("cooperative"):  # those may never return
            removable += 1
            assert not traits & EFFECTS, name
    assert removable > 500


@pytest.mark.parametrize("rule", RULES, ids=OURS)
def test_rule_is_right(rule):
    assert check_rule(rule).complaint == ""


def test_each_rule_has_a_fixture_where_it_fires_and_one_where_it_must_not():
    """The functions are named after the rule. Turning it off changes only the first."""
    found = {}
    for path in sorted((FIXTURES / "amdgpu-combines").glob("*.ll")):
        text = path.read_text()
        cpu = re.search(r"RUN: .*?(?:--cpu (\w+)|$)", text, re.MULTILINE)[1]
        found |= {
            name: (TRIPLE + body, cpu)
            for body, name in re.findall(r"(?ms)^(define [^@]*@(\w+).*?^}\n)", text)
        }

    def fires(rule, name):
        text, cpu = found[name]
        on, off = (
            str(mir.transform(mir.parse(text), passes=["combine"], cpu=cpu, disabled_rules=rules))
            for rules in (None, (rule,))
        )
        return on.partition("body:")[2] != off.partition("body:")[2]

    assert [rule for rule in OURS if not fires(rule, rule) or fires(rule, f"not_{rule}")] == []


def test_unknown_processor_is_reported():
    outcome = gmir("opt", FIXTURES / "amdgpu-combines/waves.ll", "-p", "combine", "--cpu", "gfx42")
    assert outcome.status == 2 and "gfx42" in outcome.errors
