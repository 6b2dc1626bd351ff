"""Lesson 8. Give each value a register, using as few as possible."""


def allocate(ranges: dict[str, tuple[int, int]]) -> dict[str, int]:
    """A range is (definition, last use). An instruction reads its operands before it writes its
    result, so a range that ends at 3 may share a register with one that starts at 3."""
    # SOLUTION
    registers: dict[str, int] = {}
    free_at: list[int] = []  # by register
    for name, (start, end) in sorted(ranges.items(), key=lambda item: item[1]):
        register = next((n for n, at in enumerate(free_at) if at <= start), len(free_at))
        free_at[register : register + 1] = [end]
        registers[name] = register
    return registers
    # STARTER return {name: number for number, name in enumerate(ranges)}  # To do: reuse registers.
