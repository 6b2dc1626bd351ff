"""Judges lesson 3: the student's `multiply_by_shifting`, in place of ours."""

from functools import partial

from mir.course import Checks, Wrong
from mir.course.judging import function, listing, loaded_rules, opcode_names, require_right
from mir.pipeline import transform


def checks(path: str) -> Checks:
    rules = loaded_rules(path, "combine")
    return {"the rule is right": partial(require_right, rules), "it fires": _fires}


def _fires() -> None:
    for bits, factor in ((32, 8), (16, 1024), (64, 1 << 40)):
        before = function(f"""
            bb.0:
              %x:_(s{bits}) = COPY $arg0
              %c:_(s{bits}) = G_CONSTANT i{bits} {factor}
              %y:_(s{bits}) = G_MUL %x, %c
              RET %y""")
        after = transform(before, passes=["combine"], disabled_rules=["multiply_by_shifting"])
        if "G_MUL" in opcode_names(after):
            raise Wrong(f"a multiplication is left in\n{listing(after)}")
