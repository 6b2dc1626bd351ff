"""What a running module can see: its memory, its globals, and the work-item whose turn it is.

Opcodes that have no pure meaning register a handler here. It gets a shape, and gives a function of
the operands' values.
"""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

from mir.errors import Refusal
from mir.ir.bits import Held, Partial, from_lanes, held, ones
from mir.ir.module import Global, Module
from mir.ir.opcode import Opcode
from mir.ir.shapes import Shape
from mir.ir.types import Space, Type, scalar
from mir.ir.values import Address, Constant, Undefined
from mir.run.memory import AddressSpace, Object

SUB_GROUP_SIZE = 8
AMDGPU_WAVE_SIZE = 32  # code for that triple counts on it


class Grid(NamedTuple):
    """The sizes of a launch, in as many dimensions as it has."""

    global_size: tuple[int, ...] = (1,)
    local_size: tuple[int, ...] = (1,)

    @property
    def groups(self) -> tuple[int, ...]:
        return tuple(map(int.__floordiv__, self.global_size, self.local_size))


def flatten(place: Sequence[int], sizes: Sequence[int]) -> int:
    return sum(id * math.prod(sizes[:axis]) for axis, id in enumerate(place))


class WorkItem:
    def __init__(
        self,
        grid: Grid,
        group_id: tuple[int, ...],
        local_id: tuple[int, ...],
        sub_group_size: int = SUB_GROUP_SIZE,
    ) -> None:
        self.sub_group_size = sub_group_size
        self.grid, self.group_id, self.local_id = grid, group_id, local_id
        places = zip(group_id, grid.local_size, local_id, strict=True)
        self.global_id = tuple(group * size + id for group, size, id in places)
        self.local_index = flatten(local_id, grid.local_size)
        self.group_size = math.prod(grid.local_size)
        self.sub_group, self.lane = divmod(self.local_index, sub_group_size)
        self.stack: list[Object] = []  # of the running function

    def __str__(self) -> str:
        return f"work-item {','.join(map(str, self.global_id))}"


class Meeting(NamedTuple):
    """What a handler gives for an operation among a "workgroup", a "subgroup" or its "active" part.

    When all members have come, `outcome` maps their operands to their results, in order.
    """

    scope: str
    outcome: Callable[[dict[WorkItem, tuple[Held, ...]]], Sequence[Held]]


class Machine:
    def __init__(
        self, module: Module, open_choices: bool, checks_alignment: bool, garbage: Random | None
    ) -> None:
        self.layout, self.open_choices = module.layout, open_choices
        self.garbage = garbage
        is_amdgpu = self.layout.triple.startswith("amdgcn")
        self.sub_group_size = AMDGPU_WAVE_SIZE if is_amdgpu else SUB_GROUP_SIZE
        self.memory = AddressSpace(checks_alignment)
        # Legal code copies bytes in words, and a machine's load spreads no poison between them.
        self.memory.keeps_poison = module.stage in ("read", "prepare", "combine")
        self.item = WorkItem(Grid(), (0,), (0,))
        self.storage: Any = None  # the objects of a module that has no pointers
        self.printed: list[str] = []
        self._module = module
        self._symbols: dict[str, Object] = {}
        self._unfilled: list[Global] = []

    def stored_as(self, type: Type) -> Type:
        """A handle is a number here."""
        return scalar(8 * self.layout.size_of(type)) if type.is_handle else type

    def value_of(self, constant: Constant) -> Held:
        if isinstance(constant.data, Address):
            return constant.data.symbol  # the operand of a call or of G_GLOBAL_VALUE
        return self.settle(held(constant))

    def settle(self, value: Any) -> Any:
        """With a source of garbage, the value with random bits for its undefined ones."""
        if self.garbage and isinstance(value, Partial):
            noise = self.garbage.getrandbits(value.undefined.bit_length())
            return value.known | noise & value.undefined
        if self.garbage and isinstance(value, tuple | list):
            return tuple(map(self.settle, value))
        return value

    def address_of(self, name: str) -> int:
        """Globals are made when first used, along with those that their initializers name."""
        address = self._object_of(name).base
        while self._unfilled:
            self._fill(self._unfilled.pop())
        return address

    def start_group(self) -> None:
        for name, found in self._symbols.copy().items():
            if found.space is Space.LOCAL:
                self._fill(self._module.globals[name])

    def _object_of(self, name: str) -> Object:
        if name not in self._symbols:
            variable = self._module.globals.get(name)
            if variable is None:  # a function has an address, but no bytes
                size, align, pointer = 0, 1, self.layout.pointer(0)
            elif variable.initializer is None and variable.pointer.space is not Space.LOCAL:
                raise Refusal(f"@{name} is defined in another module, so its value is not known")
            else:
                size, pointer = self.layout.size_of(variable.type), variable.pointer
                align = variable.align or self.layout.align_of(variable.type)
                self._unfilled.append(variable)
            self._symbols[name] = self.memory.allocate(f"@{name}", size, align, pointer)
        return self._symbols[name]

    def _fill(self, variable: Global) -> None:
        target = self._symbols[variable.name]
        target.is_constant = variable.is_constant
        if variable.pointer.space is Space.LOCAL:  # the group before has left its values
            target.write(0, bytes(target.size), bytes(target.size))
        self._write(target, 0, variable.type, variable.initializer)

    def _write(self, target: Object, offset: int, type: Type, data: Any) -> None:
        if data is None or isinstance(data, Undefined):
            target.forget(offset, self.layout.size_of(type))
        elif isinstance(data, bytes):
            target.write(offset, data, bytes(len(data)))
        elif not type.is_aggregate and data:
            type = self.stored_as(type)
            lanes = [self._linked(lane, type) for lane in Constant(type, data).lanes]
            target.store(offset, type, held(Constant(type, from_lanes(lanes))))
        elif data:
            for index, member in enumerate(data):
                member_type = type.members[index if type.kind == "struct" else 0]
                self._write(
                    target, offset + self.layout.offset_of(type, index), member_type, member
                )

    def _linked(self, lane: Any, type: Type) -> Any:
        if not isinstance(lane, Address):
            return lane
        return self._object_of(lane.symbol).base + lane.offset & ones(type.element.bits)


Handler = Callable[[Machine, Shape], Callable[..., Any] | Meeting]
HANDLERS: dict[Opcode | str, Handler] = {}  # an intrinsic's is under its name


def handles(*opcodes: Opcode | str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(opcodes, handler))
        return handler

    return register
