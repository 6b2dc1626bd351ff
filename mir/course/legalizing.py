"""Judges lesson 4: the student's lowering of G_UADDSAT, in place of ours."""

from functools import partial

from mir.course import Checks, Wrong
from mir.course.judging import function, inputs, listing, loaded_rules, require_right
from mir.pipeline import transform
from mir.run.interpreter import Interpreter

OURS = ["add_then_clamp"]
WIDTHS = (24, 128)  # SPIR-V has neither, so its library cannot do the work


def checks(path: str) -> Checks:
    rules = loaded_rules(path, "lowering")
    return {"the rule is right": partial(require_right, rules), "it legalizes": _legalizes}


def _legalizes() -> None:
    """The operands are moved to the top of the type and back, so that the signature is legal."""
    for bits in WIDTHS:
        before = function(f"""
            bb.0:
              %a:_(s16) = COPY $arg0
              %b:_(s16) = COPY $arg1
              %up:_(s32) = G_CONSTANT i32 {bits - 16}
              %c:_(s{bits}) = G_ZEXT %a
              %d:_(s{bits}) = G_ZEXT %b
              %x:_(s{bits}) = G_SHL %c, %up
              %y:_(s{bits}) = G_SHL %d, %up
              %sum:_(s{bits}) = G_UADDSAT %x, %y
              %down:_(s{bits}) = G_LSHR %sum, %up
              %result:_(s16) = G_TRUNC %down
              RET %result""")
        after = transform(before, "spirv64", stop_after="legalize", optimize=0, disabled_rules=OURS)
        for given in inputs(2, 16):
            wanted, got = (Interpreter(each).call("f", given)[0] for each in (before, after))
            if wanted != got:
                raise Wrong(f"{listing(before)}\nf{given} is {wanted}, but {got} once legalized")
