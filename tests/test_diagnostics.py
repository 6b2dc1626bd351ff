"""Bad input gives a located error, exit status 1 and no output, in both tiers."""

import pytest
from harness import EXAMPLES, gmir
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import LLVM_SAMPLE

import mir

pytestmark = pytest.mark.usefixtures("tier")

SAXPY = (EXAMPLES / "saxpy.mir").read_text()
COLLATZ = (EXAMPLES / "collatz.mir").read_text()
REDUCE = (EXAMPLES / "reduce.mir").read_text()

# The text, what to replace in it, by what, the message, and the word under the caret.
FAULTS = [
    (SAXPY, "G_FMUL", "G_FMULL", "unknown opcode 'G_FMULL'", "G_FMULL"),
    (SAXPY, "G_FMUL %a, %xv", "G_FMUL %a, %xw", "undefined register %xw", "%xw"),
    (SAXPY, "G_FMUL %a, %xv", "G_FMUL %a", "G_FMUL takes 2 operands, not 1", "%ax"),
    (SAXPY, "G_FMUL %a, %xv", "G_FMUL %a %xv", "expected ',', found '%xv'", "%xv"),
    (SAXPY, "G_FMUL %a, %xv", "G_FMUL %a, 2", "expected a virtual register", "2\n"),
    (SAXPY, "G_FMUL %a, %xv", "G_FMUL %a, %index", "needs one type, not s32 and s64", "%ax"),
    (SAXPY, "G_FMUL %a, %xv", "G_FMUL %a, %sum", "%sum does not dominate", "%sum"),
    (SAXPY, "G_FMUL %a, %xv", "G_FMUL %a, %xv(s64)", "%xv is s64 here, but s32 before", "%xv"),
    (SAXPY, "G_BR %bb.2", "G_BR %bb.7", "undefined block %bb.7", "%bb.7"),
    (SAXPY, "%inside(s1), %bb.1", "%inside(s1), %n", "needs a block here", "G_BRCOND"),
    (SAXPY, "G_BR %bb.2", "RET", "only a G_BR may follow", "RET"),
    (SAXPY, "    RET", "    G_STORE %sum, %y", "%sum does not dominate", "%sum"),
    (SAXPY, "    RET", "    RET %a", "@saxpy returns [], not [s32]", "RET"),
    (SAXPY, "    RET", "    CALL @missing", "undefined function @missing", "CALL"),
    (SAXPY, "    RET", "    RETT", "unknown opcode 'RETT'", "RETT"),
    (SAXPY, "%sum:_(s32)", "%ax:_(s32)", "%ax is defined twice", "%ax"),
    (SAXPY, "%ax:_(s32)", "%ax:_(s0)", "a scalar has 1 to", "s0"),
    (SAXPY, "%ax:_(s32)", "%ax", "%ax has no type", "%ax"),
    (SAXPY, "i64 4", "i32 4", "the constant is s32, not s64", "i32"),
    (SAXPY, "i32 0", "i32 4294967296", "does not fit in 32 bits", "4294967296"),
    (SAXPY, "$arg3", "$arg4", "@saxpy has only 4 parameters", "$arg4"),
    (SAXPY, "intpred(slt)", "intpred(lt)", "expected one of eq, ne", "lt)"),
    (SAXPY, "name: saxpy", "nmae: saxpy", "this function has no 'name:'", "nmae"),
    (SAXPY, "@llvm.spv.thread.id", "@llvm.spv.thread", "no built-in @llvm.spv.thread", "%i"),
    (
        COLLATZ,
        "%12(s64), %bb.2\n",
        "%12(s64), %bb.3\n",
        "%bb.3, which is not a predecessor",
        "%bb.3",
    ),
    (COLLATZ, "%bb.0, %12(s64), %bb.2", "%bb.0", "no value for its predecessor %bb.2", "%9"),
    (REDUCE, "G_GLOBAL_VALUE @tile", "G_GLOBAL_VALUE @tilt", "undefined global @tilt", "%tile"),
    (LLVM_SAMPLE, "mul nsw", "mull nsw", "unknown instruction 'mull'", "mull"),
    (LLVM_SAMPLE, "mul nsw i32 %n", "mul nsw i32 %nn", "undefined register %nn", "%nn"),
    (LLVM_SAMPLE, "mul nsw i32 %n, 3", "fmul i32 %n, 3", "'fmul' does not work on i32", "%triple"),
    (LLVM_SAMPLE, "i32 %n, 3", "i32 %x, 3", "%x is i32 here, but float before", "%x"),
    (LLVM_SAMPLE, "i32 %n, 3", "i32 %n, 3.5", "'3.5' is not an integer", "3.5"),
    (LLVM_SAMPLE, "label %done\n", "label %gone\n", "undefined block %gone", "%gone"),
    (LLVM_SAMPLE, "store i32 %chosen", "store i32 %triple", "does not dominate", "%triple"),
    (LLVM_SAMPLE, "alloca %pair", "alloca %piar", "undefined type %piar", "%piar"),
    (LLVM_SAMPLE, "alloca %pair", "alloca fp128", "fp128 is not supported", "fp128"),
    (LLVM_SAMPLE, "i32 0, i32 1\n", "i32 0, i32 2\n", "does not pick a member", "2\n"),
    (LLVM_SAMPLE, "@helper(i32 %n)\n", "%f(i32 %n)\n", "only direct calls", "%f"),
    (LLVM_SAMPLE, '"spirv64"', '"powerpc64"', "big-endian", "target"),
]


@pytest.mark.parametrize(
    ("text", "old", "new", "message", "marked"), FAULTS, ids=[f[3] for f in FAULTS]
)
def test_fault_is_located(text, old, new, message, marked, tmp_path):
    path = tmp_path / ("bad.ll" if text is LLVM_SAMPLE else "bad.mir")
    faulty = text.replace(old, new, 1)
    path.write_text(faulty)
    outcome = gmir("compile", path, "-o", tmp_path / "out.spv")
    line = text.count("\n", 0, text.index(old)) + 1
    heading, excerpt, caret = outcome.errors.splitlines()[:3]
    column = caret.index("^") + 1
    assert heading.startswith(f"{path}:{line}:{column}: error: ") and message in heading
    assert excerpt == faulty.splitlines()[line - 1]
    assert (excerpt + "\n")[column - 1 :].startswith(marked)
    assert outcome.status == 1 and list(tmp_path.iterdir()) == [path]


def test_nearest_name_is_suggested():
    with pytest.raises(mir.CompileError, match="did you mean 'G_FADD'"):
        mir.parse(SAXPY.replace("G_FADD", "G_FAD_D"))
    with pytest.raises(mir.CompileError, match="did you mean '%offset'"):
        mir.parse(SAXPY.replace("%y, %offset", "%y, %ofset"))


def compile_or_refuse(text, path):
    """Any other exception fails the test."""
    try:
        return mir.compile(mir.parse(text, path))
    except mir.CompileError as error:
        assert 1 <= error.diagnostics[0].line <= text.count("\n") + 1
        return None


def test_truncated_llvm_ir_is_refused():
    first, last = LLVM_SAMPLE.index("define spir_kernel") + 1, LLVM_SAMPLE.rindex("}")
    for end in range(first, last, 7):
        assert compile_or_refuse(LLVM_SAMPLE[:end], "cut.ll") is None, LLVM_SAMPLE[:end]


def test_fixture_cut_in_a_line_is_refused():
    for marker in ("G_FMU", "%sum:_(s3", "(load (s32), addr", "nam", "body:", "define spir"):
        assert compile_or_refuse(SAXPY[: SAXPY.index(marker) + len(marker)], "cut.mir") is None, (
            marker
        )


def test_truncated_printed_mir_is_refused():
    text = str(mir.parse(COLLATZ))
    for end in range(0, len(text) - 1, 5):
        assert compile_or_refuse(text[:end], "cut.mir") is None, text[:end]


PIECES = [
    *'%@!#"(){}[]<>,:=;-$ \n',
    "0",
    "-1",
    "99999999999999999999999",
    "s1",
    "p9",
    "i1",
    "void",
    "é",
    "",
]


@settings(max_examples=150)
@given(st.sampled_from([SAXPY, COLLATZ, REDUCE, LLVM_SAMPLE]), st.data())
def test_mutated_input_compiles_or_is_refused(text, data):
    path = "mutated.ll" if text is LLVM_SAMPLE else "mutated.mir"
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 4))
    binary = compile_or_refuse(text[:start] + data.draw(st.sampled_from(PIECES)) + text[end:], path)
    assert binary is None or binary.startswith(b"\x03\x02\x23\x07")
