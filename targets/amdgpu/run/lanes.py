"""Instructions that move values between lanes."""

from collections.abc import Callable

import numpy as np

from targets.amdgpu.abi import WAVE_SIZE
from targets.amdgpu.run.decoder import lacking
from targets.amdgpu.run.floats import Lanes
from targets.amdgpu.run.loader import field
from targets.amdgpu.run.wave import LANES, Wave

ROW = 16
COLUMNS, ROW_STARTS = LANES % ROW, LANES // ROW * ROW
# By the high bits of a DPP control: the column that each lane reads, given the low four bits.
ROW_PATTERNS: dict[int, Callable[[int], Lanes]] = {
    0x10: lambda n: COLUMNS + n,
    0x11: lambda n: COLUMNS - n,
    0x12: lambda n: (COLUMNS - n) % ROW,
    0x14: lambda n: COLUMNS ^ (7 if n else 15),
    0x15: lambda n: COLUMNS * 0 + n,
    0x16: lambda n: COLUMNS ^ n,
}


def _within_quads(selectors: int) -> Lanes:
    return LANES & ~3 | selectors >> 2 * (LANES & 3) & 3


class DataParallel:
    """DPP: an instruction takes its first operand from another lane of the same row."""

    def __init__(self, dpp: dict[str, int]) -> None:
        pattern, n = divmod(dpp["control"], 16)
        if pattern >= 0x10 and pattern not in ROW_PATTERNS:
            raise lacking(f"the DPP control {dpp['control']:#x}")
        columns = (
            ROW_PATTERNS[pattern](n) if pattern >= 0x10 else _within_quads(dpp["control"]) % ROW
        )
        self.dpp, self.sources = dpp, ROW_STARTS + columns % ROW
        self.is_in_row = columns == columns % ROW
        self.is_enabled = dpp["row_mask"] >> LANES // ROW & dpp["bank_mask"] >> COLUMNS // 4 & 1 > 0

    def _is_valid(self, wave: Wave) -> Lanes:
        return self.is_in_row & (wave.active[self.sources] | bool(self.dpp["fi"]))

    def fetch(self, wave: Wave, x: Lanes) -> Lanes:
        return np.where(self._is_valid(wave), x[self.sources], 0)

    def written(self, wave: Wave) -> Lanes:
        return self.is_enabled & (self._is_valid(wave) | bool(self.dpp["bound_ctrl"]))


def gather(wave: Wave, x: Lanes, sources: Lanes) -> Lanes:
    """An inactive lane gives 0."""
    return np.where(wave.active, x, 0)[sources % WAVE_SIZE]


def scatter(wave: Wave, x: Lanes, targets: Lanes) -> Lanes:
    result = np.zeros_like(x)
    result[targets[wave.active] % WAVE_SIZE] = x[wave.active]
    return result


def swizzle_sources(pattern: int) -> Lanes:
    if pattern >> 8 == 0x80:
        return _within_quads(pattern)
    if pattern >> 15:
        raise lacking(f"the swizzle {pattern:#x}")
    return (LANES & field(pattern, 0, 5) | field(pattern, 5, 5)) ^ field(pattern, 10, 5)


def permute_rows(wave: Wave, flip: int, flags: int, *operands: Lanes) -> Lanes:
    """The flags say to read inactive lanes, or else to take 0 for them and not the old value."""
    x, low, high, old = operands
    sources = (ROW_STARTS ^ flip) + ((high << 32 | low) >> 4 * COLUMNS & 15)
    return np.where(wave.active[sources] | bool(flags & 1), x[sources], 0 if flags & 2 else old)


# Each takes the wave, op_sel and the operands. A vector result's old value is last.
CROSS_LANE: dict[str, Callable[..., Lanes]] = {
    "readfirstlane": lambda wave, _, x: x[wave.active.argmax()],
    "readlane": lambda wave, _, x, lane: x[lane[0] % WAVE_SIZE],
    "writelane": lambda wave, _, x, lane, old: np.where(lane % WAVE_SIZE == LANES, x, old),
    "permlane16": lambda wave, *operands: permute_rows(wave, 0, *operands),
    "permlanex16": lambda wave, *operands: permute_rows(wave, ROW, *operands),
    "permlane64": lambda wave, _, x, old: old,  # a wave of 32 lanes has no other half
}
