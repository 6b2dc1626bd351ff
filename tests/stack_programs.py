"""Random programs in the style of clang -O0, full of stack objects, copies, calls and jumps.

`@f0(out, in)` takes two buffers of SIZE bytes. Every byte is written before it is read, and a
counter ends every loop, so each program has one right answer.
"""

import random

SIZE = 32
TYPES = {
    **{f"i{bits}": (bits + 7) // 8 for bits in (8, 16, 24, 32, 64, 128)},
    "<2 x i32>": 8,
    "<4 x i8>": 4,
    "<3 x i16>": 6,
    "<4 x i32>": 16,
    "<8 x i1>": 1,
}
GLOBAL, GENERIC = "ptr addrspace(1)", "ptr addrspace(4)"
SPACES = {"ptr": 0, GLOBAL: 1, GENERIC: 4}


class Function:
    def __init__(self, rng, index, count):
        self.rng, self.index, self.count, self.lines = rng, index, count, []
        self.buffer = GENERIC if index else GLOBAL
        self.buffers = [(self.buffer, "%a"), (self.buffer, "%b")]
        self.objects = []
        self.wildness = rng.choice((0.0, 0.1, 0.5))  # how often an index varies

    def emit(self, text):
        self.lines.append(text)

    def value(self, text):
        name = f"%v{len(self.lines)}"
        self.emit(f"{name} = {text}")
        return name

    def offset(self, pointer, amount):
        type, name = pointer
        return type, self.value(f"getelementptr inbounds i8, {type} {name}, i32 {amount}")

    def generic(self, pointer):
        if pointer[0] == GENERIC:
            return pointer
        return GENERIC, self.value(f"addrspacecast {' '.join(pointer)} to {GENERIC}")

    def place(self, size, writes=False):
        """A pointer to so many bytes."""
        rng = self.rng
        pointer = rng.choice(self.buffers + (self.objects[:2] if writes else self.objects * 2))
        if rng.random() < 0.1:
            pointer = self.generic(pointer)
        if rng.random() < 0.1:  # through a pointer to a pointer
            self.emit(f"store {' '.join(pointer)}, ptr %slot")
            slot = self.value("load ptr, ptr %slots")
            pointer = pointer[0], self.value(f"load {pointer[0]}, ptr {slot}")
        if rng.random() < self.wildness:
            return self.offset(pointer, self.value(f"urem i32 {self.sum()}, {SIZE - size + 1}"))
        return self.offset(pointer, rng.randrange(0, SIZE - size + 1, rng.choice((1, 4, 8))))

    def sum(self):
        return self.value("load i32, ptr %sum")

    def mix(self, word):
        scaled = self.value(f"mul i32 {self.sum()}, 31")
        self.emit(f"store i32 {self.value(f'add i32 {scaled}, {word}')}, ptr %sum")

    def load(self, type, pointer):
        return self.value(f"load {type}, {' '.join(pointer)}, align 1")

    def store(self, type, value, pointer):
        self.emit(f"store {type} {value}, {' '.join(pointer)}, align 1")

    def copy(self, to, source, size):
        name = f"@llvm.memmove.p{SPACES[to[0]]}.p{SPACES[source[0]]}.i32"
        self.emit(f"call void {name}({' '.join(to)}, {' '.join(source)}, i32 {size}, i1 false)")

    def copy_whole(self, to, source):
        if self.rng.random() < 0.5:
            self.copy(to, source, SIZE)
            return
        type = self.rng.choice(("i64", "<2 x i32>", "<4 x i32>"))
        offsets = list(range(0, SIZE, TYPES[type]))
        self.rng.shuffle(offsets)
        order = offsets[::-1] if self.rng.random() < 0.1 else offsets
        for here, there in zip(offsets, order, strict=True):
            self.store(type, self.load(type, self.offset(source, there)), self.offset(to, here))

    def read(self):
        type = self.rng.choice(list(TYPES))
        whole = f"i{8 * TYPES[type]}"
        bits = self.value(f"bitcast {type} {self.load(type, self.place(TYPES[type]))} to {whole}")
        wide = self.value(f"zext {whole} {bits} to i192")
        self.mix(self.value(f"trunc i192 {self.value(f'urem i192 {wide}, 1000003')} to i32"))

    def write(self):
        self.store("i32", self.sum(), self.place(4, writes=True))

    def move(self):
        type = self.rng.choice(list(TYPES))
        value = self.load(type, self.place(TYPES[type]))
        self.store(type, value, self.place(TYPES[type], writes=True))

    def move_bytes(self):
        size = self.rng.choice((0, 1, 3, 4, 8, 13, 16, SIZE))
        self.copy(self.place(size, writes=True), self.place(size), size)

    def fill(self):
        size = self.rng.randint(1, SIZE)
        byte = self.rng.choice((0, 90, self.value(f"trunc i32 {self.sum()} to i8")))
        type, name = self.place(size, writes=True)
        callee = f"@llvm.memset.p{SPACES[type]}.i32"
        self.emit(f"call void {callee}({type} {name}, i8 {byte}, i32 {size}, i1 false)")

    def call(self):
        if self.index + 1 < self.count:
            callee = self.rng.randrange(self.index + 1, self.count)
            pointers = [self.generic(self.rng.choice(self.buffers + self.objects)) for _ in "ab"]
            self.mix(self.value(f"call i32 @f{callee}({', '.join(map(' '.join, pointers))})"))

    def branch(self, block, blocks):
        rng = self.rng
        later = [f"label %b{rng.randint(block + 1, min(block + 4, blocks))}" for _ in range(3)]
        kind = rng.randrange(8)
        if kind < 2:
            self.emit(f"br {later[0] if kind else f'label %b{block + 1}'}")
        elif kind == 2 and self.index:
            self.emit(f"ret i32 {self.sum()}")
        elif kind in (3, 7):
            fuel = self.value(f"sub i32 {self.value('load i32, ptr %fuel')}, 1")
            self.emit(f"store i32 {fuel}, ptr %fuel")
            again = self.value(f"icmp sgt i32 {fuel}, 0")
            self.emit(f"br i1 {again}, label %b{rng.randint(0, block)}, label %b{block + 1}")
        elif kind == 4:
            key = rng.choice((1, 2, *[self.value(f"urem i32 {self.sum()}, 3")] * 3))
            self.emit(f"switch i32 {key}, {later[0]} [i32 0, {later[1]} i32 1, {later[2]}]")
        else:
            bit = rng.choice(("true", "false", *[self.value(f"trunc i32 {self.sum()} to i1")] * 5))
            self.emit(f"br i1 {bit}, label %b{block + 1}, {later[0]}")

    def text(self):
        rng, names = self.rng, [f"%o{index}" for index in range(self.rng.randint(1, 5))]
        self.lines += [f"{name} = alloca [{SIZE} x i8], align 8" for name in names]
        self.lines += [f"%{name} = alloca i64" for name in ("sum", "fuel", "slot", "slots")]
        self.lines += ["store i32 1, ptr %sum", "store i32 6, ptr %fuel"]
        self.emit("store ptr %slot, ptr %slots")
        for name in names:
            self.copy_whole(("ptr", name), rng.choice(self.buffers + self.objects))
            self.objects.append(("ptr", name))
        self.emit("br label %b0")
        writers = [self.write, self.move, self.move_bytes, self.fill, self.call]
        actions = [self.read] * 3 + rng.sample(writers, rng.randint(0, len(writers)))
        blocks = rng.randint(1, rng.choice((4, 9, 24)))
        for block in range(blocks):
            self.emit(f"b{block}:")
            if rng.random() < 0.1:
                self.copy_whole(rng.choice(self.objects), rng.choice(self.buffers))
            for _ in range(rng.choice((0, 0, 1, 2, 4))):
                rng.choice(actions)()
            self.branch(block, blocks)
        self.emit(f"b{blocks}:")
        self.store("i32", self.sum(), self.buffers[0])
        self.emit(f"ret i32 {self.sum()}")
        parameter = f"{self.buffer}{' noalias' * (not self.index and rng.random() < 0.7)}"
        linkage = "internal " * bool(self.index)
        head = f"define {linkage}i32 @f{self.index}({parameter} %a, {parameter} %b) {{"
        return "\n".join([head, *self.lines, "}"])


def program(seed):
    rng = random.Random(seed)
    count = rng.randint(1, 3)
    functions = [Function(rng, index, count).text() for index in range(count)]
    return "\n".join(['target triple = "spirv64"', *functions, ""])
