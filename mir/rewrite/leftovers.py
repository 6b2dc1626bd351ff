"""Counts uses while code is rewritten, and erases the instructions that lose their last one."""

from mir.ir.code import Code
from mir.ir.opcode import EFFECTS
from mir.jit import Column, Table, column, truncate, zeros
from mir.tables import get, put


class Leftovers(Table):
    out: Code
    definition: Column  # by register: the instruction in `out`, plus one
    mentions: Column  # by register: its definition, and its uses before and after this point
    is_dead: Column  # by instruction in `out`
    dying: Column

    def __init__(self, out: Code, definition: Column) -> None:
        self.out, self.definition, self.mentions = out, definition, zeros(out.registers)
        self.is_dead, self.dying = column(), column()

    def uses(self, register: int) -> int:
        return self.mentions[register] - 1

    def count(self, code: Code) -> None:
        """All of `code` is on its way to the output."""
        while len(self.mentions) < code.registers:
            self.mentions.append(0)
        for value in code.values:
            self.mentions[max(value, 0)] += 1

    def move_uses(self, old: int, new: int) -> None:
        if new > 0 and new != old:
            self.mentions[new] += self.uses(old)

    def release(self, inst: int) -> None:
        """An instruction is gone, and so are those that only it needed."""
        out = self.out
        for at in out.result_span(inst):
            self.mentions[out.values[at]] -= 1
        self.dying.append(inst)
        while len(self.dying):
            for at in out.operand_span(self.dying.pop()):
                register = max(out.values[at], 0)
                self.mentions[register] -= 1
                source = get(self.definition, register) - 1
                if source >= 0 and self.uses(register) == 0 and self.is_unneeded(source):
                    put(self.is_dead, source, 1)
                    self.dying.append(source)

    def is_unneeded(self, inst: int) -> bool:
        for at in self.out.result_span(inst):
            if self.uses(self.out.values[at]):
                return False
        return not self.out.has(inst, EFFECTS)

    def erase(self) -> None:
        """Close the gaps, in place."""
        out, kept, end = self.out, 0, 0
        for inst in range(out.length()):
            if not get(self.is_dead, inst):
                start = end
                for at in out.span(inst):
                    out.values[end] = out.values[at]
                    end += 1
                out.shape[kept], out.origin[kept] = out.shape[inst], out.origin[inst]
                out.first[kept] = start
                kept += 1
        out.first[kept] = end
        truncate(out.shape, kept)
        truncate(out.origin, kept)
        truncate(out.first, kept + 1)
        truncate(out.values, end)
