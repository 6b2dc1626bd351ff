"""Lesson 7. Find the first block after a branch that every path from it goes through."""


def merge_block(successors: dict[int, list[int]], header: int) -> int:
    """Blocks are numbered so that each edge goes to a higher number. Only the last one returns."""
    # SOLUTION
    reached = set(successors[header])
    while len(reached) > 1:
        earliest = min(reached)
        reached = reached - {earliest} | set(successors[earliest])
    return min(reached)
    # STARTER return max(successors[header])  # To do: this only suits `if` without `else`.
