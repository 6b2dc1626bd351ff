"""Random OpenCL kernels that mix uniform and divergent branches, loops and early exits."""

import random


class Writer:
    def __init__(self, seed):
        self.chance, self.count = random.Random(seed), 0

    def name(self, letter):
        self.count += 1
        return f"{letter}{self.count}"

    def number(self, uniform, is_divergent):
        pick = self.chance.choice
        first = pick(["id", "a", "b"]) if is_divergent else pick(uniform)
        return f"({first} * {pick('1357')} {pick('+^-')} {pick(uniform)})"

    def condition(self, uniform, flags):
        pick, kind = self.chance.choice, self.chance.random()
        if kind < 0.2:
            return pick(flags)
        if kind < 0.3:
            return f"(float){pick(uniform)} > 1.5f"  # uniform, but not for the scalar unit
        test = f"({self.number(uniform, kind < 0.6)} & {pick('137')}) == {pick('01')}"
        return f"{test} {pick(['&&', '||'])} {pick(flags)}" if self.chance.random() < 0.2 else test

    def block(self, depth, uniform, flags, in_loop):
        uniform, flags = list(uniform), list(flags)
        lines = [
            self.statement(depth, uniform, flags, in_loop) for _ in range(self.chance.randint(1, 4))
        ]
        return "{ " + " ".join(lines) + " }"

    def statement(self, depth, uniform, flags, in_loop):
        pick = self.chance.choice
        kind = pick(
            ["mix", "store", "set", "flag"] + ["if", "if", "else", "loop", "leave"] * (depth > 0)
        )
        condition = self.condition(uniform, flags)
        if kind == "mix":
            return f"{pick('ab')} = a * 3 + b + {self.number(uniform, False)} + {pick(flags)};"
        if kind == "store":
            return f"out[id] = out[id] * 5 + {self.number(uniform, False)};"
        if kind == "set":
            return f"{pick(uniform[1:])} = {self.number(uniform, False)};"
        if kind == "flag":
            return f"{pick(flags)} = {condition};"
        if kind == "leave":
            exit = pick(["return"] + ["break", "break", "continue"] * 2 * in_loop)
            return f"if ({condition}) {{ {self.statement(0, uniform, flags, in_loop)} {exit}; }}"
        value, flag = self.name("u"), self.name("f")
        declared = f"uint {value} = {self.number(uniform, False)}; bool {flag} = {condition};"
        uniform.append(value)
        flags.append(flag)
        inner = lambda loops: self.block(depth - 1, uniform[:1] + uniform[-2:], flags[-2:], loops)  # noqa: E731
        if kind == "loop":
            round = self.name("i")
            head = f"for (uint {round} = 0; {round} < {pick(['n', 'n', '(id & 3)'])}; {round}++)"
            return (
                f"{declared} {head} {{ {value} += {round}; {inner(True)} }} b += {value} + {flag};"
            )
        otherwise = f" else {inner(in_loop)}" if kind == "else" else ""
        branch = f"if ({self.condition(uniform, flags)}) {inner(in_loop)}{otherwise}"
        return f"{declared} {branch} a += {value} + {flag};"


def kernels(seed, count):
    """They are k0, k1 and so on, and take a buffer with a word a work-item, and a small number."""
    writer = Writer(seed)
    return "\n".join(
        f"kernel void k{index}(global volatile uint *out, uint n) {{"
        " uint id = get_local_id(0), a = id, b = 1, u = n; bool f = n > 2;"
        f" {writer.block(4, ['n', 'u'], ['f'], False)} out[id] += a * 7 + b + u + f; }}"
        for index in range(count)
    )
