"""Says which threads of a wave meet at an operation, by giving each place in a function a rank.

Of the waiting threads, those of the lowest rank go on together. Ranks follow the flow, and keep a
loop's blocks before its next turn, and that before its exits. So threads that part at a branch meet
again where the paths join, and those in a loop stay in the same turn.
"""

Rank = tuple[int, ...]


def rank_blocks(successors: dict[str, list[str]]) -> tuple[dict[str, Rank], dict[str, Rank]]:
    """The ranks of the reachable blocks, and of each loop's next turn by its header."""
    order = _reverse_postorder(successors)
    number = {block: at for at, block in enumerate(order)}
    predecessors: dict[str, list[str]] = {block: [] for block in order}
    for block in order:
        for successor in successors[block]:
            predecessors[successor].append(block)

    headers: dict[str, Rank] = dict.fromkeys(order, ())  # of the loops around a block
    turns = {}
    for header in order:
        pending = [block for block in predecessors[header] if number[block] >= number[header]]
        if not pending:
            continue
        body = {header}
        while pending:
            if (block := pending.pop()) not in body:
                body.add(block)
                pending += predecessors[block]
        for block in body:
            headers[block] += (number[header],)
        turns[header] = (*headers[header], len(order))
    return {block: (*headers[block], number[block]) for block in order}, turns


def _reverse_postorder(successors: dict[str, list[str]]) -> list[str]:
    entry = next(iter(successors))
    order, seen, stack = [], {entry}, [(entry, iter(successors[entry]))]
    while stack:
        block = next((each for each in stack[-1][1] if each not in seen), None)
        if block is None:
            order.append(stack.pop()[0])
        else:
            seen.add(block)
            stack.append((block, iter(successors[block])))
    return order[::-1]
