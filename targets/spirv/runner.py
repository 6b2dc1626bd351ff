"""Runs SPIR-V kernels on the first OpenCL device that takes them, through pyopencl."""

import functools
import itertools
import re
import warnings
from typing import Any

import numpy as np

from mir.errors import Refusal, UsageError
from mir.ir import types
from mir.ir.bits import pack
from mir.ir.layout import layout_of, natural_alignment
from mir.ir.module import Function, Parameter
from mir.ir.types import FLOAT, INT, Space, Type
from mir.run.arguments import Argument, Local, Typed
from mir.run.launches import Launch
from targets.spirv.reading import instructions, named, refusing_damage, string_at
from targets.spirv.storage import STORAGE_CLASSES

CHATTER = r"^(clBuildProgram|Build on|remark|\(?[oO]ptions)|^$|started$|done$"  # in a build log
NO_PYOPENCL = "running SPIR-V needs pyopencl; install it with: pip install pyopencl"
NO_DEVICE = """no OpenCL device takes SPIR-V with {bits}-bit pointers.
Intel's CPU runtime takes spirv64:
  pip install intel-opencl-rt intel-cmplr-lib-rt
  export OCL_ICD_VENDORS=$VIRTUAL_ENV/lib/libintelocl.so"""


class _Signatures:
    """Reads as much of a binary as says how to call its kernels."""

    def __init__(self, binary: bytes, pointer_bits: int) -> None:
        self.layout = layout_of(f"spirv{pointer_bits}")
        self.kernels: dict[int, Function] = {}
        self.types: dict[int, Type] = {}
        self.numbers: dict[int, int] = {}
        self.pointees: dict[int, int] = {}
        self.marks: set[tuple[int, str]] = set()
        self.function = 0  # the one being read
        for name, words, _ in instructions(binary):
            if name.startswith("OpType"):
                self.types[words[0]] = self._type(name, words[0], *words[1:])
            else:
                self._read(name, words, pointer_bits)

    def _read(self, name: str, words: tuple[int, ...], pointer_bits: int) -> None:
        if (
            name == "OpMemoryModel"
            and named("AddressingModel", words[0]) != f"Physical{pointer_bits}"
        ):
            raise Refusal(f"this is not an OpenCL module with {pointer_bits}-bit pointers")
        if name == "OpEntryPoint":
            self.kernels[words[1]] = Function(string_at(words[2:])[0], is_kernel=True)
        elif name == "OpExecutionMode" and named("ExecutionMode", words[1]) == "LocalSize":
            self.kernels[words[0]].metadata["reqd_work_group_size"] = words[2:]
        elif name == "OpDecorate":
            mark = named("Decoration", words[1])
            if mark == "FuncParamAttr":
                mark = named("FunctionParameterAttribute", words[2])
            self.marks.add((words[0], mark))
        elif name == "OpConstant":
            self.numbers[words[1]] = words[2]
        elif name == "OpFunction":
            self.function = words[1]
        elif name == "OpFunctionParameter" and self.function in self.kernels:
            byval = (
                self.types[self.pointees[words[0]]] if (words[1], "ByVal") in self.marks else None
            )
            self.kernels[self.function].parameters += (
                Parameter(self.types[words[0]], byval=byval),
            )

    def _type(self, name: str, id: int, *words: int) -> Type:
        match name:
            case "OpTypeInt" | "OpTypeFloat":
                return types.scalar(words[0]).on(INT if name == "OpTypeInt" else FLOAT)
            case "OpTypeBool":
                return types.i1
            case "OpTypeVector":
                return types.vector(words[1], self.types[words[0]])
            case "OpTypeArray":
                return types.array(self.numbers.get(words[1], 0), self.types[words[0]])
            case "OpTypeStruct":
                fields = (self.types.get(each, self.layout.pointer(1)) for each in words)
                return types.struct(*fields, packed=(id, "CPacked") in self.marks)
            case "OpTypePointer":
                self.pointees[id] = words[1]
                spaces = {storage: space for space, storage in STORAGE_CLASSES.items()}
                return self.layout.pointer_to(
                    spaces.get(named("StorageClass", words[0]), Space.GLOBAL)
                )
        return types.handle(name)


@functools.cache
def _context(pointer_bits: int) -> Any:
    try:
        import pyopencl as cl
    except ImportError:
        raise UsageError(NO_PYOPENCL) from None
    try:
        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error:
        devices = []
    for device in devices:
        if "cl_khr_il_program" in device.extensions and device.address_bits == pointer_bits:
            return cl.Context([device])
    raise UsageError(NO_DEVICE.format(bits=pointer_bits))


@functools.lru_cache(maxsize=2)
def _build(binary: bytes, pointer_bits: int) -> Any:
    """Building is slow, and a caller may launch many kernels of one binary."""
    import pyopencl as cl

    # Intel's runtime links atomics on generic pointers only under this option.
    declared = itertools.takewhile(lambda each: each[0] == "OpCapability", instructions(binary))
    is_generic = any(named("Capability", words[0]) == "GenericPointer" for _, words, _ in declared)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pyopencl warns whenever the driver says anything
        return cl.Program(_context(pointer_bits), binary).build(["-cl-std=CL2.0"] * is_generic)


@functools.lru_cache(maxsize=2)
def _has_state(binary: bytes) -> bool:
    """A built program keeps what a kernel wrote to its variables, so it serves only once."""
    declared = itertools.takewhile(lambda each: each[0] != "OpFunction", instructions(binary))
    return any(
        name == "OpVariable" and named("StorageClass", words[2]) == "CrossWorkgroup"
        for name, words, _ in declared
    )


class OpenCL:
    def __init__(self, pointer_bits: int) -> None:
        self.pointer_bits = pointer_bits

    def kernels(self, binary: bytes) -> dict[str, Function]:
        with refusing_damage(binary):
            found = _Signatures(binary, self.pointer_bits).kernels
        return {kernel.name: kernel for kernel in found.values()}

    def run(self, binary: bytes, launch: Launch) -> dict[int, np.ndarray]:
        context = _context(self.pointer_bits)
        import pyopencl as cl

        try:
            queue = cl.CommandQueue(context)
            build = _build.__wrapped__ if _has_state(binary) else _build
            kernel = cl.Kernel(build(binary, self.pointer_bits), launch.function.name)
            passed = [_device_argument(cl, context, each) for each in launch.arguments]
            for index, argument in enumerate(passed):
                kernel.set_arg(index, argument)
            cl.enqueue_nd_range_kernel(queue, kernel, *launch.grid).wait()
            buffers = {
                at: x.copy() for at, x in enumerate(launch.arguments) if isinstance(x, np.ndarray)
            }
            for index, buffer in buffers.items():
                if buffer.size:
                    cl.enqueue_copy(queue, buffer, passed[index])
        except cl.Error as error:
            lines = [line for line in str(error).splitlines() if not re.search(CHATTER, line)]
            reason = "; ".join(dict.fromkeys(lines)) or str(error)
            raise Refusal(f"OpenCL cannot run @{launch.function.name}: {reason}") from None
        return buffers


def _device_argument(cl: Any, context: Any, argument: Argument) -> Any:
    if isinstance(argument, Local):
        return cl.LocalMemory(argument.size)
    if isinstance(argument, np.ndarray):
        data = argument.tobytes() or b"\0"  # OpenCL has no empty buffers
        return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
    if isinstance(argument, Typed):
        if argument.type.is_pointer:
            return None
        data_bits, unknown = pack(argument.value, argument.type.element.bits)
        return (data_bits & ~unknown).to_bytes(natural_alignment(argument.type), "little")
    return argument
