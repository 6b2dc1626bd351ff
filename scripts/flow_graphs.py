"""Generates OpenCL kernels, as LLVM IR, with random or extreme control flow.

    python scripts/flow_graphs.py FAMILY BLOCKS [SEED] > module.ll

Each work-item takes its own path, and hashes the blocks and values on it into `out[id]`. It
always ends: after `FUEL` blocks, it takes only each block's first successor, which lies ahead.
"""

import random
import sys
from collections.abc import Callable

Graph = list[list[int]]  # by block: its successors

FUEL = 60
POINTER = "ptr addrspace(1)"
HEADER = f"""target triple = "spirv64"

declare spir_func i64 @_Z13get_global_idj(i32)
declare spir_func void @_Z7barrierj(i32)

; It counts as convergent, but no work-item waits at its barrier.
define internal spir_func void @note({POINTER} %cell, i32 %value) convergent {{
  store i32 %value, {POINTER} %cell
  %never = icmp eq {POINTER} %cell, null
  br i1 %never, label %wait, label %end
wait:
  call spir_func void @_Z7barrierj(i32 1)
  br label %end
end:
  ret void
}}
"""


def random_graph(size: int, rng: random.Random) -> Graph:
    """Often irreducible. How far edges reach and how many go back varies from graph to graph."""
    reach, backward = rng.choice((2, 4, 8, size)), rng.choice((0, 0.1, 0.2, 0.5))
    graph: Graph = []
    for block in range(size - 1):
        ahead = range(block + 1, min(block + reach + 1, size))
        behind = range(max(block - reach, 1), block + 1) or ahead
        others = rng.choices((0, 1, 2, 5), (3, 10, 1, 1))[0]
        graph.append([ahead[0] if rng.random() < 0.7 else rng.choice(ahead)])
        graph[-1] += [
            rng.choice(behind if rng.random() < backward else ahead) for _ in range(others)
        ]
        if block and rng.random() < 1 / size:
            graph[-1] = []
    return [*graph, []]


def nested_loops(size: int) -> Graph:
    half = size // 2
    return (
        [[b + 1] for b in range(half + 1)] + [[half + n + 2, half - n] for n in range(half)] + [[]]
    )


def nested_ifs(size: int) -> Graph:
    half = size // 2
    tests = [[b + 1, 2 * half - b] for b in range(half)]
    return tests + [[b + 1] for b in range(half, 2 * half)] + [[]]


def chain(size: int, link: Callable[[int, int], Graph]) -> Graph:
    """Repeat `link`, a function of its first block and of the graph's last."""
    length = len(link(0, 0))
    last = size // length * length + 1
    return [each for b in range(0, last - 1, length) for each in link(b, last)] + [[last], []]


def in_loop(graph: Graph) -> Graph:
    """Repeat a chain. Its jumps to the last block become breaks."""
    *body, _, _ = [[target + 1 for target in targets] for targets in graph]
    return [[1], *body, [len(graph), 1], []]


def else_ifs(size: int) -> Graph:
    return chain(size, lambda b, last: [[b + 2, b + 1], [last]])


def guards(size: int) -> Graph:
    """Many an `if (a || b) { ...; goto end; }`."""
    return chain(size, lambda b, last: [[b + 1, b + 2], [b + 3, b + 2], [last]])


def switch(size: int, falls_through: bool) -> Graph:
    cases = [[b + 1 if falls_through else size] for b in range(1, size)]
    return [[size, *range(1, size)], *cases, []]


FAMILIES: dict[str, Callable[[int], Graph]] = {
    "diamonds": lambda size: chain(size, lambda b, _: [[b + 1, b + 2], [b + 3], [b + 3]]),
    "else-if": else_ifs,
    "and": lambda size: chain(size, lambda b, last: [[b + 1, last]]),
    "returns": lambda size: chain(size, lambda b, _: [[b + 2, b + 1], []]),
    "loops-with-returns": lambda size: chain(
        size, lambda b, last: [[b + 1], [b + 2, last], [b + 3, b + 1]]
    ),
    "two-entry-loops": lambda size: chain(
        size, lambda b, _: [[b + 1, b + 2], [b + 2], [b + 3, b + 1]]
    ),
    "switches-with-returns": lambda size: chain(
        size, lambda b, last: [[b + 3, b + 1, b + 2, last], [last], [last]]
    ),
    "breaks": lambda size: in_loop(else_ifs(size)),
    "guards": guards,
    "guarded-breaks": lambda size: in_loop(guards(size)),
    "switch": lambda size: switch(size, falls_through=False),
    "falling-switch": lambda size: switch(size, falls_through=True),
    "nested-ifs": nested_ifs,
    "nested-loops": nested_loops,
}


def find_dominators(graph: Graph) -> tuple[dict[int, int], dict[int, list[int]]]:
    """Each reachable block's immediate dominator and predecessors. Dominators come first."""
    finished, path, sources = list[int](), [(0, iter(graph[0]))], {0: list[int]()}
    while path:
        block, successors = path[-1]
        if (target := next(successors, None)) is None:
            finished.append(path.pop()[0])
            continue
        if target not in sources:
            path.append((target, iter(graph[target])))
        sources.setdefault(target, []).append(block)
    height = {block: place for place, block in enumerate(finished)}
    parents, before = {0: 0}, None
    while parents != before:
        before = dict(parents)
        for block in finished[-2::-1]:
            common, *others = sorted(
                filter(parents.__contains__, sources[block]), key=height.__getitem__
            )
            for other in others:
                while common != other:
                    lower, other = sorted((common, other), key=height.__getitem__)
                    common = parents[lower]
            parents[block] = common
    return parents, sources


class Kernel:
    """Each block `b` defines a hash `%h<b>` and a count `%n<b>` of the blocks run so far."""

    def __init__(self, graph: Graph, rng: random.Random, calls: float, dead_ends: float) -> None:
        self.graph, self.rng, self.calls, self.dead_ends = graph, rng, calls, dead_ends
        self.parents, self.sources = find_dominators(graph)

    def text(self, name: str) -> str:
        lines = [line for block in self.parents for line in self.block(block)]
        return "\n".join((f"define spir_kernel void @{name}({POINTER} %out) {{", *lines, "}", ""))

    def block(self, b: int) -> list[str]:
        above = b
        for _ in range(self.rng.randint(1, 4)):
            above = self.parents[above]
        lines, hash, count = self.start(b)
        is_call = self.rng.random() < self.calls
        lines += (
            f"%n{b} = add i32 {count}, 1",
            f"%m{b} = mul i32 {hash}, 1103515245",
            f"%h{b} = add i32 %m{b}, {f'%n{above}' if b else 1}",
            f"%old{b} = load i32, {POINTER} %cell",
            f"%scaled{b} = mul i32 %old{b}, {2 * (b % 500) + 3}",
            f"%new{b} = xor i32 %scaled{b}, %h{above}",
            f"call spir_func void @note({POINTER} %cell, i32 %new{b})"
            if is_call
            else f"store i32 %new{b}, {POINTER} %cell",
        )
        return [f"b{b}:", *lines, *self.end(b)]

    def start(self, b: int) -> tuple[list[str], str, str]:
        """The block's first lines, and the hash and the count that come into it."""
        if not b:
            lines = [
                "%id = call spir_func i64 @_Z13get_global_idj(i32 0)",
                f"%cell = getelementptr i32, {POINTER} %out, i64 %id",
                "%seed = trunc i64 %id to i32",
            ]
            return lines, "%seed", "0"
        sources = self.sources[b]
        if len(set(sources)) == 1:
            return [], f"%h{sources[0]}", f"%n{sources[0]}"
        lines = [
            f"%{name}.in{b} = phi i32 " + ", ".join(f"[%{name}{s}, %b{s}]" for s in sources)
            for name in self.rng.sample("hn", 2)
        ]
        return lines, f"%h.in{b}", f"%n.in{b}"

    def end(self, b: int) -> list[str]:
        labels = [f"label %b{target}" for target in self.graph[b]]
        if not labels:
            return ["ret void"]
        choice = [
            f"%high{b} = lshr i32 %h{b}, 13",
            f"%any{b} = urem i32 %high{b}, {len(labels)}",
            f"%fuelled{b} = icmp ult i32 %n{b}, {FUEL}",
            f"%way{b} = select i1 %fuelled{b}, i32 %any{b}, i32 0",
        ]
        never_run = []
        if self.rng.random() < self.dead_ends:
            labels.append(f"label %dead{b}")
            never_run = [f"dead{b}:", self.rng.choice(("unreachable", f"br label %dead{b}"))]
        if len(labels) == 1:
            return [f"br {labels[0]}"]
        if len(labels) == 2:
            predicate, order = self.rng.choice((("eq", labels), ("ne", labels[::-1])))
            test = f"%c{b} = icmp {predicate} i32 %way{b}, 0"
            return [*choice, test, f"br i1 %c{b}, {', '.join(order)}", *never_run]
        cases = [f"i32 {way}, {label}" for way, label in enumerate(labels)][1:]
        self.rng.shuffle(cases)
        return [*choice, f"switch i32 %way{b}, {labels[0]} [", *cases, "]", *never_run]


def family_module(family: str, size: int) -> str:
    """One kernel, `k0`."""
    return HEADER + Kernel(FAMILIES[family](size), random.Random(0), 0, 0).text("k0")


def random_module(seed: int, count: int = 1, size: int = 0) -> str:
    """Kernels `k0`, `k1`... Without a size, each has 3 to 40 blocks."""
    rng, kernels = random.Random(seed), []
    for index in range(count):
        graph = random_graph(size or rng.randint(3, rng.choice((8, 16, 40))), rng)
        kernel = Kernel(graph, rng, rng.choice((0, 0, 0.2)), rng.choice((0, 0, 0.1)))
        kernels.append(kernel.text(f"k{index}"))
    return HEADER + "\n".join(kernels)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4) or sys.argv[1] not in ("random", *FAMILIES):
        sys.exit(f"{__doc__}\nThe families: random, {', '.join(FAMILIES)}")
    name, size, seed = sys.argv[1], int(sys.argv[2]), int((*sys.argv, "0")[3])
    print(random_module(seed, 1, size) if name == "random" else family_module(name, size))
