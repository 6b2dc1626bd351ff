"""The scalar ALU, and the instructions that steer a wave: branches, waits and barriers."""

import operator
from collections.abc import Callable
from typing import Any

from mir.errors import Refusal
from targets.amdgpu.isa import Operand
from targets.amdgpu.isa.encodings import EXEC, NULL, SCC, VCC
from targets.amdgpu.run.decoder import Instruction, extend, lacking, span
from targets.amdgpu.run.loader import IMAGE_BASE, field
from targets.amdgpu.run.wave import ALL, Step, Wave

Meaning = Callable[..., Any]
COMPARISONS: dict[str, Meaning] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
} | {"lg": lambda x, y: (x < y) | (x > y)}
LOGIC: dict[str, Meaning] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "nand": lambda x, y: ~(x & y),
    "nor": lambda x, y: ~(x | y),
    "xnor": lambda x, y: ~(x ^ y),
    "and_not0": lambda x, y: ~x & y,
    "or_not0": lambda x, y: ~x | y,
    "and_not1": lambda x, y: x & ~y,
    "or_not1": lambda x, y: x | ~y,
    "not": operator.invert,
}


def leading_zeros(bits: int, x: int) -> int:
    return bits - x.bit_length() if x else -1


def _extract(bits: int, x: int, place: int, kind: str) -> int:
    width = min(field(place, 16, 7), bits)
    return extend(x >> place % bits, width, kind) if width else 0


def _any_width(meaning: Meaning) -> Meaning:
    return lambda _, *operands: meaning(*operands)


# Each meaning takes the operands' width `n` and then the operands, signed if the name says so.
LEAVES_SCC: dict[str, Meaning] = {
    "mov": lambda n, x: x,
    "movk": lambda n, k: k,
    "cmov": lambda n, old, x, scc: x if scc else old,
    "cmovk": lambda n, old, k, scc: k if scc else old,
    "cselect": lambda n, x, y, scc: x if scc else y,
    "sext": lambda n, x: x,
    "brev": lambda n, x: int(f"{x:0{n}b}"[::-1], 2),
    "ctz": lambda n, x: (x & -x).bit_length() - 1,
    "clz": leading_zeros,
    "cls": lambda n, x: leading_zeros(n, max(x, ~x)),
    "bitset0": lambda n, old, x: old & ~(1 << x % n),
    "bitset1": lambda n, old, x: old | 1 << x % n,
    "bitreplicate": lambda n, x: 3 * int(f"{x:b}", 4),
    "bfm": lambda n, width, low: (1 << width % n) - 1 << low % n,
    "mul": lambda n, x, y: x * y,
    "mulk": lambda n, old, k: old * k,
    "mul_hi": lambda n, x, y: x * y >> 32,
    "pack_ll": lambda n, x, y: x & 0xFFFF | y << 16,
    "pack_lh": lambda n, x, y: x & 0xFFFF | y >> 16 << 16,
    "pack_hl": lambda n, x, y: x >> 16 | y << 16,
    "pack_hh": lambda n, x, y: x >> 16 | y >> 16 << 16,
}
SCC_IF_NONZERO: dict[str, Meaning] = {
    **{name: _any_width(meaning) for name, meaning in LOGIC.items()},
    "lshl": lambda n, x, y: x << y % n,
    "lshr": lambda n, x, y: x >> y % n,
    "ashr": lambda n, x, y: x >> y % n,
    "abs": lambda n, x: abs(x),
    "absdiff": lambda n, x, y: abs(extend(x - y, n)),
    "bcnt0": lambda n, x: n - x.bit_count(),
    "bcnt1": lambda n, x: x.bit_count(),
    "bfe_u": lambda n, x, place: _extract(n, x, place, "u"),
    "bfe_i": lambda n, x, place: _extract(n, x, place, "i"),
}
SCC_IF_OVERFLOW: dict[str, Meaning] = {
    "add": lambda n, x, y: x + y,
    "addk": lambda n, old, k: old + k,
    "sub": lambda n, x, y: x - y,
    "addc": lambda n, x, y, scc: x + y + scc,
    "subb": lambda n, x, y, scc: x - y - scc,
    **{f"lshl{by}_add": lambda n, x, y, by=by: (x << by) + y for by in range(1, 5)},
}
# These give all their results.
WITH_SCC: dict[str, Meaning] = {
    "min": lambda n, x, y: (min(x, y), x < y),
    "max": lambda n, x, y: (max(x, y), x >= y),
    "bitcmp0": lambda n, x, y: (~x >> y % n & 1,),
    "bitcmp1": lambda n, x, y: (x >> y % n & 1,),
    **{
        f"{family}_{name}": lambda n, x, y, test=test: (test(x, y),)
        for name, test in COMPARISONS.items()
        for family in ("cmp", "cmpk")
    },
    **{
        f"{name}_saveexec": lambda n, x, old, logic=logic: (
            old,
            new := logic(x, old) & ALL,
            new > 0,
        )
        for name, logic in LOGIC.items()
    },
}
READS_DESTINATION = ("cmov", "bitset", "mulk", "addk", "cmpk")
READS_SCC = ("cmov", "cselect", "addc", "subb")


def _meaning(inst: Instruction, bits: int) -> tuple[Meaning, bool]:
    """A function that gives all results, and whether the last of them is the condition code."""
    stem, kind = inst.stem, inst.types[0][0]
    if plain := LEAVES_SCC.get(stem):
        return lambda *operands: (plain(*operands),), False
    if tested := SCC_IF_NONZERO.get(stem) or SCC_IF_NONZERO.get(f"{stem}_{kind}"):
        return lambda *operands: (x := tested(*operands), extend(x, bits) != 0), True
    if exact := SCC_IF_OVERFLOW.get(stem):
        return lambda *operands: (x := exact(*operands), extend(x, bits, kind) != x), True
    if stem not in WITH_SCC or (stem.endswith("saveexec") and bits == 64):
        raise lacking()
    return WITH_SCC[stem], True


def _source(inst: Instruction, operand: Operand) -> tuple[tuple[int, ...], Callable[[Wave], int]]:
    kind = inst.types[-1][0]
    bits = int(inst.types[-1][1:]) if inst.stem == "sext" else operand.bits
    code = inst.code(operand)
    constant = code if operand.kind == "k" else inst.constant(code, operand.bits, kind)
    if constant is not None:
        value = extend(constant, bits, kind)
        return (), lambda wave: value
    registers = span(code, operand.registers)
    return registers, lambda wave: extend(wave.scalar(registers), bits, kind)


def scalar_step(inst: Instruction) -> Step:
    if inst.stem in CONTROL or inst.stem in IDLE or inst.stem in BRANCHES:
        return _control_step(inst)
    stem, operands = inst.stem, inst.entry.operands
    bits = max((operand.bits for operand in operands), default=32)
    meaning, sets_scc = _meaning(inst, bits)
    sources = [
        _source(inst, operand)
        for operand in operands
        if operand.field != "dst" or stem.startswith(READS_DESTINATION)
    ]
    targets = [inst.registers("dst")] * (operands[0].field == "dst" and "cmpk" not in stem)
    if stem.startswith(READS_SCC):
        sources.append(((SCC,), lambda wave: wave.words[SCC] & 1))
    if stem.endswith("saveexec"):
        sources.append(((EXEC,), lambda wave: wave.exec))
        targets.append((EXEC,))
    targets += [(SCC,)] * sets_scc

    def compute(wave: Wave) -> list[int]:
        results = zip(meaning(bits, *[read(wave) for _, read in sources]), targets, strict=True)
        return [x >> 32 * at & ALL for x, target in results for at in range(len(target))]

    return Step(sum((registers for registers, _ in sources), ()), sum(targets, ()), compute)


# ---- Control


def _wait(wave: Wave, inst: Instruction) -> None:
    wave.counters.wait("vmcnt", field(inst.fields["imm"], 10, 6))
    wave.counters.wait("lgkmcnt", field(inst.fields["imm"], 4, 6))


def _wait_on_one(wave: Wave, inst: Instruction) -> None:
    if inst.fields["dst"] != NULL:
        raise lacking("waits for a count that is in a register")
    wave.counters.wait(inst.stem.removeprefix("waitcnt_"), field(inst.fields["imm"], 0, 6))


def _wait_for_alu(wave: Wave, inst: Instruction) -> None:
    if field(inst.fields["imm"], 12, 4) == 0:
        wave.hazards.drain()


def _link(wave: Wave, inst: Instruction) -> None:
    """`s_getpc` saves the next instruction's address, `s_setpc` jumps, and `s_swappc` does both."""
    following = IMAGE_BASE + wave.pc
    if target := inst.registers("src0"):
        wave.require(target, "the target")
        wave.pc = wave.scalar(target) - IMAGE_BASE
    for at, register in enumerate(inst.registers("dst")):
        wave.write(register, following >> 32 * at & ALL)


def _stop(reason: str) -> Callable[[Wave, Instruction], None]:
    def stop(wave: Wave, inst: Instruction) -> None:
        raise Refusal(reason)

    return stop


CONTROL: dict[str, Callable[[Wave, Instruction], None]] = {
    "waitcnt": _wait,
    **dict.fromkeys(("waitcnt_vscnt", "waitcnt_vmcnt", "waitcnt_lgkmcnt"), _wait_on_one),
    "waitcnt_depctr": _wait_for_alu,
    **dict.fromkeys(("getpc", "setpc", "swappc"), _link),
    "barrier": lambda wave, _: setattr(wave, "state", "waiting"),
    "endpgm": lambda wave, _: setattr(wave, "state", "ended"),
    "denorm_mode": lambda wave, inst: setattr(wave, "denormal_mode", inst.fields["imm"] & 15),
    "trap": _stop("the kernel traps"),
    "code_end": _stop("the wave runs past the end of its code"),
}
# Hints, which change only the timing.
IDLE = ("nop", "sleep", "clause", "delay_alu", "set_inst_prefetch_distance", "setprio", "sendmsg")
# The register that a branch tests, and whether it is taken when that is not zero.
BRANCHES = {
    "branch": (NULL, False),
    "cbranch_scc0": (SCC, False),
    "cbranch_scc1": (SCC, True),
    "cbranch_vccz": (VCC, False),
    "cbranch_vccnz": (VCC, True),
    "cbranch_execz": (EXEC, False),
    "cbranch_execnz": (EXEC, True),
}


def _control_step(inst: Instruction) -> Step:
    if inst.stem in IDLE:
        return Step()
    if action := CONTROL.get(inst.stem):
        writes = () if inst.encoding == "SOPK" else inst.registers("dst")
        return Step(inst.registers("src0"), writes, perform=lambda wave: action(wave, inst))
    register, when = BRANCHES[inst.stem]

    def branch(wave: Wave) -> None:
        wave.require([register], "the condition")
        if bool(wave.words[register]) == when:
            wave.pc += 4 * extend(inst.fields["imm"], 16)

    return Step([register], perform=branch)
