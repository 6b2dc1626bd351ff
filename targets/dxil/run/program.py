"""A shader as the host's machine code, and the memory through which it talks to Python."""

import contextlib
import ctypes
import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from mir.errors import Refusal
from targets.dxil.run.convergence import Rank
from targets.dxil.run.retarget import MAILBOX_SLOTS, HostModule, Signature
from targets.dxil.run.shader import DAMAGED, module_text, reflect

SLOT_BYTES = 8
TYPES = {"half": "f2", "float": "f4", "double": "f8", "ptr": "u8"}
TYPES |= {"i1": "u1", "i8": "u1", "i16": "u2", "i32": "u4", "i64": "u8"}
OVERLOADS = TYPES | {"f16": "f2", "f32": "f4", "f64": "f8"}
START = "define void @gmir.start() {{\n  call void {}()\n  ret void\n}}"
Callback = ctypes.CFUNCTYPE(None, ctypes.c_int32)


class Mail:
    """The operands and the results of one `dx.op.*` function, as views of the mailbox."""

    def __init__(self, signature: Signature, mailbox: np.ndarray) -> None:
        def views(types: list[str]) -> list[np.ndarray]:
            return [
                np.frombuffer(mailbox, TYPES[type], 1, SLOT_BYTES * slot)
                for slot, type in enumerate(types)
            ]

        self.type = np.dtype(OVERLOADS.get(signature.overload, "u4"))
        self.operands = [(x, x.dtype.kind == "f") for x in views(signature.operands)]
        self.results = [
            (x, 0 if x.dtype.kind == "f" else 1 << 8 * x.itemsize) for x in views(signature.results)
        ]

    def read(self) -> list[Any]:
        return [view[0] if is_float else view.item() for view, is_float in self.operands]

    def answer(self, result: Any) -> None:
        values = result if isinstance(result, tuple) else (result,)
        for (view, modulus), value in zip(self.results, values, strict=False):
            view[0] = int(value) % modulus if modulus else value


class Program:
    def __init__(self, container: bytes) -> None:
        self.shader = reflect(container)
        host = HostModule(module_text(container))
        self.operations, self._ranks = host.operations, host.ranks
        self._engine = _compile(host.text + START.format(self.shader.symbol))
        self.start = ctypes.CFUNCTYPE(None)(self._engine.get_function_address("gmir.start"))
        address = self._engine.get_global_value_address
        mailbox = _bytes_at(address("gmir.mailbox"), SLOT_BYTES * MAILBOX_SLOTS)
        try:
            self.mail = [Mail(signature, mailbox) for signature in host.signatures]
        except (KeyError, ValueError):
            raise Refusal("the shader has an operation whose types gmir cannot pass") from None
        self._place = ctypes.c_int32.from_address(address("gmir.place"))
        self._callback = ctypes.c_void_p.from_address(address("gmir.callback"))
        self.groupshared, self._statics = (
            [_bytes_at(*(ctypes.c_uint64 * 2).from_address(address(name))) for name in names]
            for names in (host.groupshared, host.statics)
        )
        self.initial_statics = self.save_statics()

    def call_back(self, function: Callable[[int], None]) -> None:
        self._keep_alive = Callback(function)
        self._callback.value = ctypes.cast(self._keep_alive, ctypes.c_void_p).value

    def rank(self) -> Rank:
        """Of the place where the running thread is about to wait."""
        return self._ranks[self._place.value]

    def save_statics(self) -> list[np.ndarray]:
        return [each.copy() for each in self._statics]

    def restore_statics(self, saved: list[np.ndarray]) -> None:
        for variable, contents in zip(self._statics, saved, strict=True):
            variable[:] = contents


def _bytes_at(address: int, size: int) -> np.ndarray:
    return np.asarray((ctypes.c_uint8 * size).from_address(address))


@functools.cache
def _host() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    with contextlib.suppress(RuntimeError):
        llvm.load_library_permanently("libgcc_s.so.1")  # it converts halves, where a CPU cannot
    return llvm.Target.from_default_triple()


def _compile(text: str) -> Any:
    """With no optimizer, so that each instruction runs as it is written."""
    features = llvm.get_host_cpu_features().flatten()
    machine = _host().create_target_machine(features=features, opt=0, jit=True)
    try:
        module = llvm.parse_assembly(text)
        module.verify()
    except RuntimeError as error:
        raise Refusal(f"{DAMAGED}: {' '.join(str(error).split())[:200]}") from None
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine
