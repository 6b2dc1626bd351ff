"""The layouts of gfx1100's instruction words, and the numbers that operand fields hold."""

from typing import NamedTuple


class Encoding(NamedTuple):
    words: int  # 32-bit words, without a literal or a DPP word
    mask: int  # the bits of the first word that tell the encoding,
    match: int  # and what they are
    fields: dict[str, tuple[int, int]]  # the lowest bit and the width

    def pack(self, **values: int) -> int:
        bits = self.match
        for name, value in values.items():
            low, width = self.fields[name]
            bits |= (value & (1 << width) - 1) << low
        return bits

    def unpack(self, bits: int) -> dict[str, int]:
        return {name: bits >> low & (1 << width) - 1 for name, (low, width) in self.fields.items()}


def _layout(words: int, mask: int, match: int, fields: str) -> Encoding:
    parts = (field.split(":") for field in fields.split())
    return Encoding(words, mask, match, {name: (int(low), int(n)) for name, low, n in parts})


_SOURCES = "src0:32:9 src1:41:9 src2:50:9 clamp:15:1 neg:61:3"
_FLAT = "op:18:7 offset:0:13 dlc:13:1 glc:14:1 slc:15:1 addr:32:8 data:40:8 saddr:48:7 sve:55:1"
_BUFFER = "offset:0:12 slc:12:1 dlc:13:1 glc:14:1 tfe:53:1 offen:54:1 idxen:55:1"

# In the order in which a decoder must try them. VOP3SD is told from VOP3 by its opcodes.
ENCODINGS = {
    "SOP1": _layout(1, 0xFF800000, 0xBE800000, "op:8:8 dst:16:7 src0:0:8"),
    "SOPC": _layout(1, 0xFF800000, 0xBF000000, "op:16:7 src0:0:8 src1:8:8"),
    "SOPP": _layout(1, 0xFF800000, 0xBF800000, "op:16:7 imm:0:16"),
    "SOPK": _layout(1, 0xF0000000, 0xB0000000, "op:23:5 dst:16:7 imm:0:16"),
    "SOP2": _layout(1, 0xC0000000, 0x80000000, "op:23:7 dst:16:7 src0:0:8 src1:8:8"),
    "SMEM": _layout(
        2, 0xFC000000, 0xF4000000,
        "op:18:8 dst:6:7 sbase:0:6 soffset:57:7 offset:32:21 dlc:13:1 glc:14:1",
    ),
    "VOP1": _layout(1, 0xFE000000, 0x7E000000, "op:9:8 dst:17:8 src0:0:9"),
    "VOPC": _layout(1, 0xFE000000, 0x7C000000, "op:17:8 src0:0:9 src1:9:8"),
    "VOP2": _layout(1, 0x80000000, 0x00000000, "op:25:6 dst:17:8 src0:0:9 src1:9:8"),
    "VOP3": _layout(
        2, 0xFC000000, 0xD4000000, f"op:16:10 dst:0:8 abs:8:3 opsel:11:4 omod:59:2 {_SOURCES}"
    ),
    "VOP3SD": _layout(2, 0xFC000000, 0xD4000000, f"op:16:10 dst:0:8 sdst:8:7 omod:59:2 {_SOURCES}"),
    "VOP3P": _layout(
        2, 0xFF000000, 0xCC000000,
        f"op:16:7 dst:0:8 neg_hi:8:3 opsel:11:3 opsel_hi2:14:1 opsel_hi:59:2 {_SOURCES}",
    ),
    "VOPD": _layout(
        2, 0xFC000000, 0xC8000000,
        "op:22:4 dst:56:8 src0:0:9 src1:9:8 op_y:17:5 dst_y:49:7 src0_y:32:9 src1_y:41:8",
    ),
    "DS": _layout(
        2, 0xFC000000, 0xD8000000,
        "op:18:8 offset:0:16 gds:17:1 addr:32:8 data:40:8 data1:48:8 dst:56:8",
    ),
    "FLAT": _layout(2, 0xFC030000, 0xDC000000, f"{_FLAT} dst:56:8"),
    "SCRATCH": _layout(2, 0xFC030000, 0xDC010000, f"{_FLAT} dst:56:8"),
    "GLOBAL": _layout(2, 0xFC030000, 0xDC020000, f"{_FLAT} dst:56:8"),
    "MUBUF": _layout(
        2, 0xFC000000, 0xE0000000, f"op:18:8 addr:32:8 data:40:8 srsrc:48:5 soffset:56:8 {_BUFFER}"
    ),
}  # fmt: skip

# The word that follows a vector instruction whose src0 is DPP16. It holds the real src0.
DPP = _layout(
    1, 0, 0,
    "src0:0:8 control:8:9 fi:18:1 bound_ctrl:19:1 neg0:20:1 abs0:21:1 neg1:22:1 abs1:23:1 "
    "bank_mask:24:4 row_mask:28:4",
)  # fmt: skip

# What to add to a one-word instruction's opcode to get that of its VOP3 form.
VOP3_BASE = {"VOPC": 0, "VOP2": 256, "VOP1": 384}
# These fields hold a scalar register's number shifted right.
FIELD_SHIFTS = {"sbase": 1, "srsrc": 2}

# Operand codes. Scalar registers are themselves; a 9-bit field adds FIRST_VGPR to a vector one.
SGPR_COUNT, VGPR_COUNT = 106, 256
VCC, NULL, M0, EXEC = 106, 124, 125, 126
DPP8, DPP8_FI, DPP16, SCC, LITERAL, FIRST_VGPR = 233, 234, 250, 253, 255, 256
REGISTER_NAMES = {
    VCC: "vcc_lo",
    VCC + 1: "vcc_hi",
    NULL: "null",
    M0: "m0",
    EXEC: "exec_lo",
    EXEC + 1: "exec_hi",
    235: "src_shared_base",
    236: "src_shared_limit",
    237: "src_private_base",
    238: "src_private_limit",
    SCC: "src_scc",
}
INLINE_INTEGERS = {128 + n: n for n in range(65)} | {192 + n: -n for n in range(1, 17)}
INLINE_FLOATS = dict(enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0), 240))
INLINE_FLOATS[248] = 0.15915494309189532  # 1 / (2 pi)

# Whole instructions, but for their operands, that are written after encoding or looked for.
S_NOP, S_WAITCNT, S_ENDPGM, S_CODE_END = 0xBF800000, 0xBF890000, 0xBFB00000, 0xBF9F0000
S_WAIT_FOR_VALU = 0xBF880F9F  # s_waitcnt_depctr depctr_va_vdst(0)
S_GETPC, S_SETPC, S_ADD, S_ADDC = 0xBE804700, 0xBE804800, 0x80000000, 0x82000000
# Where s_waitcnt has its six-bit counts. The low three bits are for exports, which kernels lack.
VMCNT_SHIFT, LGKMCNT_SHIFT, NO_EXPORTS = 10, 4, 7
