"""Runs the vector ALU: reads operands with their modifiers, applies a meaning, forms results."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mir.errors import Refusal
from targets.amdgpu.abi import WAVE_SIZE
from targets.amdgpu.isa import Operand
from targets.amdgpu.isa.encodings import EXEC, FIRST_VGPR, VCC
from targets.amdgpu.run import floats
from targets.amdgpu.run.decoder import SHORT_VECTOR, Instruction, lacking, register_name, span
from targets.amdgpu.run.floats import Lanes
from targets.amdgpu.run.lanes import CROSS_LANE, DataParallel
from targets.amdgpu.run.loader import field
from targets.amdgpu.run.meanings import dot_product, meaning_of
from targets.amdgpu.run.scalar import Meaning
from targets.amdgpu.run.wave import ALL, Step, Wave, Word, to_lanes, to_mask

HIGH_HALF = 128  # in a one-word instruction, this bit of a 16-bit operand's register
MODIFIER_BITS = ("src0", "src1", "src2", "dst", "literal")  # their order in op_sel, neg and abs
TAKE_AN_INTEGER = ("ldexp", "trig_preop", "cmp_class", "cmpx_class")  # after their float
OUTPUT_FACTORS = (1, 2, 4, 0.5)
DOT_PRODUCTS = {"v_dot4_i32_iu8": 8, "v_dot4_u32_u8": 8, "v_dot8_i32_iu4": 4, "v_dot8_u32_u4": 4}


class Place(NamedTuple):
    """An operand, and how to understand it."""

    code: int
    kind: str  # f, i, u or b
    bits: int
    is_high: bool = False
    negated: bool = False
    absolute: bool = False


class Source(NamedTuple):
    registers: tuple[int, ...]
    read: Callable[[Wave], Lanes]


def words_of(wave: Wave, registers: Sequence[int]) -> Lanes:
    """One register's lanes as uint32, or a pair's as uint64."""
    if registers[0] < FIRST_VGPR:
        return np.full(WAVE_SIZE, wave.scalar(registers), f"u{4 * len(registers)}")
    low = wave.words[registers[0]]
    return wave.words[registers[1]].astype(np.uint64) << 32 | low if registers[1:] else low


def _keeps_denormals(wave: Wave, bits: int, direction: int) -> bool:
    """The mode has a bit for operands (0) and one for results (1): for floats, then for others."""
    return bool(wave.denormal_mode >> 2 * (bits != 32) + direction & 1)


def _understand(raw: Lanes, place: Place) -> Lanes:
    _, kind, bits, is_high, negated, absolute = place
    if bits == 16:
        raw = (raw >> 16 * is_high).astype(np.uint16)
    if absolute:
        raw = raw & (1 << bits - 1) - 1
    if negated:
        raw = raw ^ 1 << bits - 1
    if bits == 24:
        return (raw << 8).view(f"{kind}4").astype(np.int64) >> 8
    typed = raw if kind in "ub" else raw.view(f"{kind}{bits // 8}")
    return typed if kind == "f" or bits == 64 else typed.astype(np.int64)


def _source(inst: Instruction, place: Place, dpp: DataParallel | None = None) -> Source:
    count = -(-place.bits // 32)
    constant = inst.constant(place.code, place.bits, place.kind)
    registers = span(place.code, count) if constant is None else ()
    fixed = _understand(np.full(WAVE_SIZE, constant or 0, f"u{4 * count}"), place)

    def read(wave: Wave) -> Lanes:
        lanes = fixed
        if registers:
            raw = words_of(wave, registers)
            lanes = _understand(dpp.fetch(wave, raw) if dpp else raw, place)
        is_flushed = place.kind == "f" and not _keeps_denormals(wave, place.bits, 0)
        return floats.flush(lanes) if is_flushed else lanes

    return Source(registers, read)


def _mask_source(inst: Instruction, code: int) -> Source:
    if (constant := inst.constant(code, 32, "b")) is not None:
        return Source((), lambda wave: to_lanes(constant))
    return Source(span(code, 1), lambda wave: to_lanes(wave.words[code]))


def _place(inst: Instruction, operand: Operand) -> Place:
    is_result = operand.field == "dst"
    type = inst.types[0 if is_result else -1]
    at = MODIFIER_BITS.index(operand.field)
    code, kind, bits = inst.code(operand), type[0], operand.bits
    if operand.field == "literal" or (type[1:] == "24" and at < 2):
        bits = int(type[1:])
    if operand.field == "src1" and inst.stem in TAKE_AN_INTEGER:
        kind = "i"
    is_high = bits == 16 and bool(field(inst.fields.get("opsel", 0), at))
    if bits == 16 and inst.encoding in SHORT_VECTOR and code >= FIRST_VGPR:
        code, is_high = code & ~HIGH_HALF, bool(code & HIGH_HALF)
    negated, absolute = (bool(field(inst.fields.get(name, 0), at)) for name in ("neg", "abs"))
    return Place(code, kind, bits, is_high, negated, absolute)


def _finish(wave: Wave, inst: Instruction, place: Place, result: Lanes) -> Lanes:
    """A result's bits, after rounding, the output modifier and clamping."""
    is_clamped = inst.fields.get("clamp")
    if result.dtype.kind != "f":
        low = -(1 << place.bits - 1) if place.kind == "i" else 0
        is_narrow = place.bits < 64
        return result.clip(low, low + (1 << place.bits) - 1) if is_clamped and is_narrow else result
    result = result.astype(f"f{place.bits // 8}")
    if not _keeps_denormals(wave, place.bits, 1):
        factor = 1 if wave.kernel.is_ieee else OUTPUT_FACTORS[inst.fields.get("omod", 0)]
        result = floats.flush(result * factor)
    if is_clamped:
        result = np.where(result > 0, np.minimum(result, 1), 0)
    return floats.bits_of(result)


def _to_words(wave: Wave, place: Place, bits: Lanes) -> list[Word]:
    low = insert(wave.words[place.code], bits, place.bits, place.is_high)
    return [low, (bits >> 32).astype(np.uint32)] if place.bits == 64 else [low]


def _registers(sources: Sequence[Source]) -> tuple[int, ...]:
    return sum((source.registers for source in sources), ())


def _sources(inst: Instruction, dpp: DataParallel | None) -> list[Source]:
    sources = [
        _mask_source(inst, inst.code(operand))
        if operand.kind == "s" and inst.stem not in CROSS_LANE
        else _source(inst, _place(inst, operand), dpp if operand.field == "src0" else None)
        for operand in inst.entry.operands
        if "dst" not in operand.field
    ]
    if inst.stem.startswith("fmac"):
        sources.append(_source(inst, _place(inst, inst.entry.operands[0])))
    if inst.stem == "div_fmas" or inst.name == "v_dual_cndmask_b32":
        sources.append(_mask_source(inst, VCC))
    return sources


def _plain_step(inst: Instruction) -> Step:
    if inst.name == "v_pk_fmac_f16":
        raise lacking()
    meaning, dpp = meaning_of(inst), DataParallel(inst.dpp) if inst.dpp else None
    sources = _sources(inst, dpp)
    if inst.stem.startswith("cmp"):

        def compare(wave: Wave) -> list[Word]:
            flags = meaning(*[source.read(wave) for source in sources])
            return [to_mask(flags & dpp.written(wave) if dpp else flags) & wave.exec]

        target = inst.registers("dst") or (EXEC,)
        return Step(_registers(sources), target, compare, crosses_lanes=bool(dpp))
    place, carry = _place(inst, inst.entry.operands[0]), inst.registers("sdst")
    targets = span(place.code, -(-place.bits // 32))

    def compute(wave: Wave) -> list[Word]:
        results = meaning(*[source.read(wave) for source in sources])
        words = _to_words(wave, place, _finish(wave, inst, place, results[0] if carry else results))
        if dpp:
            words = [np.where(dpp.written(wave), words[0], wave.words[place.code])]
        return [*words, to_mask(results[1]) & wave.exec] if carry else words

    keeps = targets if dpp or place.bits == 16 else ()
    return Step(_registers(sources), targets + carry, compute, keeps=keeps, crosses_lanes=bool(dpp))


def _wide_multiply_step(inst: Instruction) -> Step:
    """It writes its low half before it has read its operands for the high one.

    LLVM lets the result overlap the addend's high half if that is undefined. Here it becomes so.
    """
    step, addend = _plain_step(inst), _sources(inst, None)[-1].registers
    low, high, _ = step.writes
    is_clobbered = addend[1:] == (low,)
    for register in {low, high}.intersection(step.reads[:-1] if is_clobbered else step.reads):
        raise Refusal(f"hazard: {register_name(register)} is both a source and the destination")
    if is_clobbered:
        step.perform = lambda wave: wave.forget(low, f"hazard: {step.where} overwrites its source")
    return step


def _cross_lane_step(inst: Instruction) -> Step:
    meaning, sources, (target,) = CROSS_LANE[inst.stem], _sources(inst, None), inst.registers("dst")
    keeps = [target] * (target >= FIRST_VGPR)

    def compute(wave: Wave) -> list[Word]:
        operands = [source.read(wave) for source in sources] + [wave.words[x] for x in keeps]
        result = meaning(wave, inst.fields.get("opsel", 0), *operands)
        return [result.astype(np.uint32) if keeps else int(result) & ALL]

    step = Step(_registers(sources), [target], compute, keeps=keeps, crosses_lanes=True)
    step.ignores_exec = inst.stem == "writelane"
    return step


def _packed_step(inst: Instruction) -> Step:
    """Two 16-bit operations, mixed precision or a dot product. Each reads op_sel its own way."""
    fields, kind, target = inst.fields, inst.types[-1][0], inst.registers("dst")[0]
    codes = [inst.code(operand) for operand in inst.entry.operands[1:]]
    low, high, negated, negated_high = (
        [bool(field(bits, at)) for at in range(len(codes))]
        for bits in (
            fields["opsel"],
            fields["opsel_hi"] | fields["opsel_hi2"] << 2,
            fields["neg"],
            fields["neg_hi"],
        )
    )
    meaning: Meaning
    if inst.name in DOT_PRODUCTS:
        meaning = dot_product(DOT_PRODUCTS[inst.name], fields["neg"])
        kind = inst.name.split("_")[2][0]
        parts = {Place(target, kind, 32): [Place(code, kind, 32) for code in codes]}
    elif inst.stem.startswith("fma_mix"):
        meaning, result = _mixed_fma, Place(target, kind, int(inst.types[0][1:]), "hi" in inst.stem)
        columns = zip(codes, high, low, negated, negated_high, strict=True)
        parts = {result: [Place(x, kind, 16 if half else 32, *rest) for x, half, *rest in columns]}
    else:
        meaning = meaning_of(inst)
        parts = {
            Place(target, kind, 16, is_high): [
                Place(code, kind, 16, *rest) for code, *rest in zip(codes, *columns, strict=True)
            ]
            for is_high, columns in ((False, (low, negated)), (True, (high, negated_high)))
        }
    readers = {result: [_source(inst, x) for x in places] for result, places in parts.items()}

    def compute(wave: Wave) -> list[Word]:
        word = wave.words[target]
        for result, sources in readers.items():
            bits = _finish(wave, inst, result, meaning(*[source.read(wave) for source in sources]))
            word = insert(word, bits, result.bits, result.is_high)
        return [word]

    keeps = [target] * (sum(result.bits for result in parts) == 16)
    return Step(_registers(next(iter(readers.values()))), [target], compute, keeps=keeps)


def _mixed_fma(*operands: Lanes) -> Lanes:
    return floats.fma(*(x.astype(np.float32) for x in operands)).astype(np.float32)


def insert(old: Word, bits: Lanes, width: int, is_high: bool) -> Word:
    """A 16-bit result leaves the other half of its register as it was."""
    shift, new = 16 * is_high, bits.astype(np.uint32)
    return old & 0xFFFF0000 >> shift | (new & 0xFFFF) << shift if width == 16 else new


def _dual_step(first: Step, second: Step) -> Step:
    """Both halves read before either writes."""

    def compute(wave: Wave) -> list[Word]:
        return [word for half in (first, second) if half.compute for word in half.compute(wave)]

    return Step([*first.reads, *second.reads], [*first.writes, *second.writes], compute)


def vector_step(inst: Instruction) -> Step:
    if inst.stem == "nop":
        step = Step()
    elif inst.name == "v_swap_b32" and inst.fields["src0"] >= FIRST_VGPR:
        pair = inst.registers("dst") + inst.registers("src0")
        step = Step(pair, pair, lambda wave: [wave.words[each] for each in pair[::-1]])
    elif inst.partner:
        step = _dual_step(_plain_step(inst), _plain_step(inst.partner))
    elif inst.name in ("v_mad_u64_u32", "v_mad_i64_i32"):
        step = _wide_multiply_step(inst)
    elif inst.stem in CROSS_LANE:
        step = _cross_lane_step(inst)
    else:
        step = _packed_step(inst) if inst.encoding == "VOP3P" else _plain_step(inst)
    step.valu_stem = inst.stem
    return step
