"""How the interpreter runs `llvm.amdgcn.*`, on a wave of 32 lanes in IEEE mode."""

import functools
import math
from collections.abc import Callable
from typing import Any

from mir.errors import Refusal
from mir.ir import ieee
from mir.ir import opcodes as op
from mir.ir.bits import Held, Lane, held, ones, partly, split, undefined
from mir.ir.meaning import evaluator
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.types import Space, s1
from mir.ir.values import POISON, bits_to_float, splat
from mir.run.machine import AMDGPU_WAVE_SIZE as LANES
from mir.run.machine import Machine, Meeting, WorkItem
from mir.run.memory import defined
from targets.amdgpu.intrinsics import operation_of, others
from targets.amdgpu.intrinsics.arithmetic import FMED3
from targets.amdgpu.intrinsics.signatures import Intrinsic

ROW, QUAD = 16, 4
Wave = dict[int, tuple[Held, ...]]  # the operands of each active lane
InLane = Callable[..., Held]  # of the shape, the wave, the lane and its operands
ACROSS_LANES: dict[Opcode, InLane] = {}
SPACES: dict[Opcode, Space] = {others.IS_SHARED: Space.LOCAL, others.IS_PRIVATE: Space.PRIVATE}


def action(machine: Machine, shape: Shape) -> Callable[..., Any] | Meeting | None:
    intrinsic = operation_of(shape)
    if isinstance(intrinsic, Intrinsic) and intrinsic.meaning:
        evaluate = evaluator(intrinsic.as_opcode(shape), machine.open_choices)
        is_open = intrinsic is FMED3 and machine.open_choices
        return functools.partial(_open_median, evaluate, shape.type.bits) if is_open else evaluate
    if intrinsic in SPACES:
        return lambda pointer: _points_into(machine, pointer, SPACES[intrinsic])
    if intrinsic not in ACROSS_LANES:
        return None

    def outcome(members: dict[WorkItem, tuple[Held, ...]]) -> list[Held]:
        wave = {item.lane: operands for item, operands in members.items()}
        return [ACROSS_LANES[intrinsic](shape, wave, lane, *wave[lane]) for lane in wave]

    return Meeting("active", outcome)


def _open_median(evaluate: Callable[..., Lane], bits: int, *operands: Lane) -> Lane:
    """LLVM leaves open a signalling NaN, a NaN beside an infinity, and the sign of equal zeros."""
    result, known = evaluate(*operands), [x for x in operands if isinstance(x, int)]
    numbers = [bits_to_float(x, bits) for x in known]
    has_both = any(map(math.isnan, numbers)) and any(map(math.isinf, numbers))
    if result is not POISON and (has_both or any(ieee.class_of(x, bits) == 0 for x in known)):
        return undefined(bits)
    sign = 1 << bits - 1
    return partly(0, sign) if result in (0, sign) and {0, sign} <= {*known} else result


def _points_into(machine: Machine, pointer: Lane, space: Space) -> Lane:
    if not isinstance(pointer, int):
        return pointer if pointer is POISON else undefined(1)
    target = machine.memory.nearest(pointer) if pointer else None
    return int(target is not None and target.space is space)


def _runs(*intrinsics: Opcode) -> Callable[[InLane], InLane]:
    def register(function: InLane) -> InLane:
        ACROSS_LANES.update(dict.fromkeys(intrinsics, function))
        return function

    return register


def _mask(votes: dict[int, Lane]) -> Lane:
    if POISON in votes.values():
        return POISON
    halves = [[split(vote, 1)[half] << lane for lane, vote in votes.items()] for half in (0, 1)]
    return partly(*map(sum, halves))


def _operand_of(shape: Shape, wave: Wave, lane: int, index: int) -> Held:
    """Reading a lane that is not active gives poison."""
    return wave[lane][index] if lane in wave else held(splat(shape.type, POISON))


@_runs(others.BALLOT)
def _ballot(shape: Shape, wave: Wave, *_: Held) -> Lane:
    return _mask({lane: vote for lane, (vote,) in wave.items()})


@_runs(others.ICMP, others.FCMP)
def _compare(shape: Shape, wave: Wave, lane: int, x: Held, y: Held, number: Lane) -> Lane:
    opcode, predicates = others.COMPARISONS[operation_of(shape)]
    if number not in predicates:
        return POISON
    compare = evaluator(Shape(opcode, (s1,), shape.operands[:2], (predicates[number],)))
    return _mask({each: compare(*operands[:2]) for each, operands in wave.items()})


@_runs(others.MBCNT_LO, others.MBCNT_HI)
def _count_lanes_below(shape: Shape, wave: Wave, lane: int, mask: Lane, start: Lane) -> Lane:
    def apply(opcode: Opcode, *operands: Lane) -> Lane:
        return evaluator(Shape(opcode, shape.results, shape.operands[: len(operands)]))(*operands)

    below = ones(lane) if operation_of(shape) is others.MBCNT_LO else 0
    return apply(op.G_ADD, apply(op.G_CTPOP, apply(op.G_AND, mask, below)), start)


@_runs(others.WAVEFRONTSIZE)
def _size(*_: Any) -> int:
    return LANES


@_runs(others.WQM_VOTE)
def _vote_in_quad(shape: Shape, wave: Wave, lane: int, vote: Lane) -> Lane:
    either = evaluator(Shape(op.G_OR, (s1,), (s1, s1)))
    return functools.reduce(
        either, [wave[each][0] for each in wave if each // QUAD == lane // QUAD]
    )


@_runs(*others.IDEMPOTENT_REDUCTIONS)
def _reduce(shape: Shape, wave: Wave, *_: Held) -> Lane:
    step = others.IDEMPOTENT_REDUCTIONS[operation_of(shape)]
    combine = evaluator(Shape(step, shape.results, shape.results * 2))
    return functools.reduce(combine, [operands[0] for operands in wave.values()])


@_runs(others.READFIRSTLANE)
def _read_first(shape: Shape, wave: Wave, *_: Held) -> Held:
    return wave[min(wave)][0]


def _shared_index(wave: Wave) -> int:
    """It is in a scalar register, which gets the first lane's value."""
    return defined(wave[min(wave)][1], "a lane's index") % LANES


@_runs(others.READLANE)
def _read(shape: Shape, wave: Wave, *_: Held) -> Held:
    return _operand_of(shape, wave, _shared_index(wave), 0)


@_runs(others.WRITELANE)
def _write(shape: Shape, wave: Wave, lane: int, x: Held, index: Lane, old: Held) -> Held:
    return wave[min(wave)][0] if lane == _shared_index(wave) else old


@_runs(others.PERMLANE64)
def _keep(shape: Shape, wave: Wave, lane: int, x: Held) -> Held:
    return x  # this wave has no other half


@_runs(others.BPERMUTE)
def _read_by_address(shape: Shape, wave: Wave, lane: int, address: Lane, x: Held) -> Held:
    return _operand_of(shape, wave, defined(address, "a lane's address") // 4 % LANES, 1)


@_runs(*others.PERMLANES, *others.VARIABLE_PERMLANES)
def _permute_row(shape: Shape, wave: Wave, lane: int, old: Held, x: Held, *rest: Lane) -> Held:
    *selectors, fetches_inactive, gives_zero = (defined(each, "a selector") for each in rest)
    picked = (
        (selectors[1] << 32 | selectors[0]) >> 4 * (lane % ROW) if selectors[1:] else selectors[0]
    )
    source = (lane ^ ROW * ("permlanex" in shape.attributes[0])) // ROW * ROW + picked % ROW
    if source in wave or fetches_inactive:
        return _operand_of(shape, wave, source, 1)
    return held(splat(shape.type, 0)) if gives_zero else old


def _place_in_row(control: int, place: int) -> int:
    """Where a DPP control reads from; outside the row if there is no such lane."""
    if control < 0x100:
        return place // QUAD * QUAD + (control >> 2 * (place % QUAD) & 3)
    count = control % ROW
    places = {
        0x100: place + count,
        0x110: place - count,
        0x120: (place - count) % ROW,
        0x140: place ^ 15,
        0x141: place ^ 7,
        0x150: count,
        0x160: place ^ count,
    }
    kind = control if control - count == 0x140 else control - count
    if kind not in places:
        raise Refusal(f"the interpreter cannot run the DPP control {control:#x}")
    return places[kind]


@_runs(others.UPDATE_DPP)
def _move_in_row(shape: Shape, wave: Wave, lane: int, old: Held, x: Held, *rest: Lane) -> Held:
    control, rows, banks, gives_zero = (defined(each, "a DPP control") for each in rest)
    row, place = divmod(lane, ROW)
    if not rows >> row & banks >> place // QUAD & 1:
        return old
    source = _place_in_row(control, place)
    if 0 <= source < ROW and row * ROW + source in wave:
        return wave[row * ROW + source][1]
    return held(splat(shape.type, 0)) if gives_zero else old
