"""The one table of DXIL operations. Each is a call to `dx.op.<class>.<overload>`, opcode first.

Types are named as in the overloads. `T` stands for the overload, and a capital starts a struct.
"""

from typing import NamedTuple

from mir.errors import Refusal
from targets.dxil.models import LOWEST, Model, require

# What a call may do, as LLVM's attributes say it.
PURE, READS, WRITES, MEETS = "readnone", "readonly", "", "noduplicate"

STRUCTS = {
    "Handle": "i8*",
    "ResRet": "T T T T i32",  # the last is the status
    "CBufRet": "T T T T",
    "Dimensions": "i32 i32 i32 i32",
    "fouri32": "i32 i32 i32 i32",
    "splitdouble": "i32 i32",
    "ResBind": "i32 i32 i32 i8",
    "ResourceProperties": "i32 i32",
}
NATIVE_HALVES: Model = (6, 2)
WIDE_ATOMICS: Model = (6, 6)


class Operation(NamedTuple):
    opcode: int
    kind: str  # its class: operations of one class share a declaration
    signature: str  # the result, then the parameters after the opcode
    overloads: str = ""
    attribute: str = PURE
    model: Model = LOWEST

    def types(self, overload: str) -> list[str]:
        return with_overload(self.signature, overload)

    def function(self, overload: str) -> str:
        return ".".join(filter(None, ("dx.op", self.kind, overload)))

    @property
    def is_wave(self) -> bool:
        return self.kind.startswith("wave")


def with_overload(types: str, overload: str) -> list[str]:
    return [each[:-1] + overload if each.endswith("T") else each for each in types.split()]


def members_of(struct: str) -> list[str]:
    name, _, overload = struct.partition(".")
    return with_overload(STRUCTS[name], overload)


_SHORT, _FLOATS, _INTEGERS = "f16 f32", "f16 f32 f64", "i16 i32 i64"
_TEXELS, _NUMBERS = "f16 f32 i16 i32", f"{_FLOATS} {_INTEGERS}"


def _run(first: int, names: str, *details: str) -> dict[str, Operation]:
    """Operations that differ only in their consecutive opcodes."""
    kind, signature, overloads, attribute = (*details, PURE)[:4]
    numbered = enumerate(names.split(), first)
    return {name: Operation(n, kind, signature, overloads, attribute) for n, name in numbered}


OPERATIONS = {
    **_run(6, "FAbs Saturate", "unary", "T T", _FLOATS),
    **_run(8, "IsNaN IsInf IsFinite IsNormal", "isSpecialFloat", "i1 T", _SHORT),
    **_run(12, "Cos Sin Tan Acos Asin Atan Hcos Hsin Htan", "unary", "T T", _SHORT),
    **_run(21, "Exp Frc Log Sqrt Rsqrt", "unary", "T T", _SHORT),
    **_run(26, "Round_ne Round_ni Round_pi Round_z", "unary", "T T", _SHORT),
    "Bfrev": Operation(30, "unary", "T T", _INTEGERS),
    **_run(31, "Countbits FirstbitLo FirstbitHi FirstbitSHi", "unaryBits", "i32 T", _INTEGERS),
    **_run(35, "FMax FMin", "binary", "T T T", _FLOATS),
    **_run(37, "IMax IMin UMax UMin", "binary", "T T T", _INTEGERS),
    "FMad": Operation(46, "tertiary", "T T T T", _FLOATS),
    "Fma": Operation(47, "tertiary", "T T T T", "f64"),
    "IMad": Operation(48, "tertiary", "T T T T", _INTEGERS),
    "Dot2": Operation(54, "dot2", "T " * 5, _SHORT),
    "Dot3": Operation(55, "dot3", "T " * 7, _SHORT),
    "Dot4": Operation(56, "dot4", "T " * 9, _SHORT),
    "CreateHandle": Operation(57, "createHandle", "Handle i8 i32 i32 i1", "", READS),
    "CBufferLoadLegacy": Operation(
        59, "cbufferLoadLegacy", "CBufRet.T Handle i32", "f32 i32", READS
    ),
    "BufferLoad": Operation(68, "bufferLoad", "ResRet.T Handle i32 i32", _TEXELS, READS),
    "BufferStore": Operation(69, "bufferStore", "void Handle i32 i32 T T T T i8", _TEXELS, WRITES),
    "BufferUpdateCounter": Operation(70, "bufferUpdateCounter", "i32 Handle i8", "", WRITES),
    "CheckAccessFullyMapped": Operation(71, "checkAccessFullyMapped", "i1 T", "i32", READS),
    "GetDimensions": Operation(72, "getDimensions", "Dimensions Handle i32", "", READS),
    "AtomicBinOp": Operation(78, "atomicBinOp", "T Handle i32 i32 i32 i32 T", "i32 i64", WRITES),
    "AtomicCompareExchange": Operation(
        79, "atomicCompareExchange", "T Handle i32 i32 i32 T T", "i32 i64", WRITES
    ),
    "Barrier": Operation(80, "barrier", "void i32", "", MEETS),
    "ThreadId": Operation(93, "threadId", "T i32", "i32"),
    "GroupId": Operation(94, "groupId", "T i32", "i32"),
    "ThreadIdInGroup": Operation(95, "threadIdInGroup", "T i32", "i32"),
    "FlattenedThreadIdInGroup": Operation(96, "flattenedThreadIdInGroup", "T", "i32"),
    "MakeDouble": Operation(101, "makeDouble", "T i32 i32", "f64"),
    "SplitDouble": Operation(102, "splitDouble", "splitdouble T", "f64"),
    "WaveIsFirstLane": Operation(110, "waveIsFirstLane", "i1", "", WRITES),
    "WaveGetLaneIndex": Operation(111, "waveGetLaneIndex", "i32", "", READS),
    "WaveGetLaneCount": Operation(112, "waveGetLaneCount", "i32"),
    "WaveAnyTrue": Operation(113, "waveAnyTrue", "i1 i1", "", WRITES),
    "WaveAllTrue": Operation(114, "waveAllTrue", "i1 i1", "", WRITES),
    "WaveActiveBallot": Operation(116, "waveActiveBallot", "fouri32 i1", "", WRITES),
    "WaveReadLaneAt": Operation(117, "waveReadLaneAt", "T T i32", f"{_NUMBERS} i1", WRITES),
    "WaveReadLaneFirst": Operation(118, "waveReadLaneFirst", "T T", f"{_NUMBERS} i1", WRITES),
    "WaveActiveOp": Operation(119, "waveActiveOp", "T T i8 i8", _NUMBERS, WRITES),
    "WaveActiveBit": Operation(120, "waveActiveBit", "T T i8", _INTEGERS, WRITES),
    "WavePrefixOp": Operation(121, "wavePrefixOp", "T T i8 i8", _NUMBERS, WRITES),
    "LegacyF16ToF32": Operation(131, "legacyF16ToF32", "f32 i32"),
    "RawBufferLoad": Operation(
        139, "rawBufferLoad", "ResRet.T Handle i32 i32 i8 i32", _TEXELS, READS, (6, 2)
    ),
    "RawBufferStore": Operation(
        140, "rawBufferStore", "void Handle i32 i32 T T T T i8 i32", _TEXELS, WRITES, (6, 2)
    ),
    "Dot2AddHalf": Operation(162, "dot2AddHalf", "T T f16 f16 f16 f16", "f32", PURE, (6, 4)),
    "Dot4AddI8Packed": Operation(163, "dot4AddPacked", "T T i32 i32", "i32", PURE, (6, 4)),
    "Dot4AddU8Packed": Operation(164, "dot4AddPacked", "T T i32 i32", "i32", PURE, (6, 4)),
    "AnnotateHandle": Operation(
        216, "annotateHandle", "Handle Handle ResourceProperties", "", PURE, (6, 6)
    ),
    "CreateHandleFromBinding": Operation(
        217, "createHandleFromBinding", "Handle ResBind i32 i1", "", PURE, (6, 6)
    ),
}


def checked(name: str, overload: str, model: Model) -> Operation:
    """The operation, if this shader model has it for this overload."""
    operation = OPERATIONS[name]
    if overload not in (operation.overloads.split() or [""]):
        advice = f"it has: {operation.overloads or 'none'}"
        raise Refusal(f"DXIL's {name} has no overload for {overload or 'void'}", advice)
    require(operation.model, model, f"DXIL's {name}")
    if operation.kind.startswith("atomic") and overload == "i64":
        require(WIDE_ATOMICS, model, "a 64-bit atomic")
    return operation
