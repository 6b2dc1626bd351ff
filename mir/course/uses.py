"""Judges lesson 2: a pass that erases dead code. Each sample marks the lines that must go."""

from functools import partial

from mir import plugins
from mir.course import Checks, Wrong
from mir.course.judging import function, listing
from mir.pipeline import transform

PASS = "erase-unused"
START = "bb.0:\n  %p:_(p1) = COPY $arg0\n  %x:_(s32) = COPY $arg1\n"
SAMPLES = {
    "an unused instruction": """
  %a:_(s32) = G_ADD %x, %x
  %b:_(s32) = G_MUL %x, %x  ; dead
  RET %a""",
    "a chain of them": """
  %a:_(s32) = G_ADD %x, %x  ; dead
  %b:_(s32) = G_MUL %a, %a  ; dead
  %c:_(s32) = G_SUB %b, %a  ; dead
  RET %x""",
    "effects stay": """
  %a:_(s32) = G_LOAD %p  ; dead
  %b:_(s32) = G_LOAD %p :: (volatile load (s32), addrspace 1)
  %c:_(s32) = G_MUL %x, %x
  G_STORE %c, %p""",
    "one of two results is used": """
  %a:_(s32), %b:_(s1) = G_UADDO %x, %x
  %c:_(s32), %d:_(s1) = G_USUBO %x, %x  ; dead
  RET %b""",
    "a use above its definition": """
bb.1:
  %a:_(s32) = G_PHI %x, %bb.0, %b, %bb.1
  %c:_(s32) = G_PHI %x, %bb.0, %d, %bb.1  ; dead
  %b:_(s32) = G_ADD %a, %x
  %d:_(s32) = G_MUL %a, %a  ; dead
  %e:_(s1) = G_ICMP intpred(ult), %x, %a
  G_BRCOND %e, %bb.1
bb.2:
  RET %a""",
}


def checks(path: str) -> Checks:
    plugins.load(path)
    if PASS not in plugins.PASSES:
        raise Wrong(f"{path} must add the pass '{PASS}'")
    return {name: partial(_compare, START + text.lstrip("\n")) for name, text in SAMPLES.items()}


def _compare(text: str) -> None:
    before = function(text)
    after = transform(before, passes=[PASS])
    dead = {n for n, line in enumerate(before.source.lines, 1) if line.endswith("; dead")}
    kept = set(after.code.origin)
    for line in sorted(set(before.code.origin)):
        if (line in dead) == (line in kept):
            verb = "keeps" if line in dead else "erases"
            shown = before.source.line(line).strip()
            raise Wrong(f"in\n{text}\nyour pass {verb} `{shown}`, and leaves\n{listing(after)}")
