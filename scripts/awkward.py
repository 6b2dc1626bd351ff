"""LLVM IR of awkward shapes, of about so many instructions, to show that costs stay linear."""

from collections.abc import Callable, Iterable

KERNEL = "define spir_kernel void @k(ptr addrspace(1) %p, i32 %v0) {"
LOAD = "load volatile i32, ptr addrspace(1) %p"


def kernel(lines: Iterable[str], result: str = "%v0") -> str:
    return "\n".join(
        [KERNEL, *lines, f"store i32 {result}, ptr addrspace(1) %p", "ret void", "}\n"]
    )


def one_block(size: int) -> str:
    steps = (
        f"%v{n + 1} = {('mul', 'add')[n % 2]} i32 %v{n}, %v{max(n - 7, 0)}" for n in range(size)
    )
    return kernel(steps, f"%v{size}")


def distinct_constants(size: int) -> str:
    steps = (f"%v{n + 1} = {('mul', 'xor')[n % 2]} i32 %v{n}, {14 * n + 3}" for n in range(size))
    return kernel(steps, f"%v{size}")


def _test(n: int, then: str, otherwise: str) -> str:
    branch = f"br i1 %t{n}, label %{then}, label %{otherwise}"
    return f"%c{n} = {LOAD}\n%t{n} = icmp eq i32 %c{n}, %v0\n{branch}"


def many_blocks(size: int) -> str:
    blocks = (f"b{n}:\n{_test(n, 'end', f'b{n + 1}')}" for n in range(size // 3))
    return kernel(["br label %b0", *blocks, f"b{size // 3}:", "br label %end", "end:"])


def deep_nest(size: int) -> str:
    depth = size // 5
    heads = (f"h{n}:\n%x{n} = {LOAD}\nbr label %h{n + 1}" for n in range(depth))
    latches = (f"l{n}:\n{_test(n, f'h{n}', f'l{n - 1}')}" for n in reversed(range(depth)))
    return kernel(["br label %h0", *heads, f"h{depth}:\nbr label %l{depth - 1}", *latches, "l-1:"])


def big_switch(size: int) -> str:
    cases = range(size // 15)
    listed = " ".join(f"i32 {n}, label %b{n}" for n in cases)
    blocks = (f"b{n}:\n%x{n} = {LOAD}\nbr label %end" for n in cases)
    phi = "%r = phi i32 [ 0, %0 ]" + "".join(f", [ %x{n}, %b{n} ]" for n in cases)
    return kernel([f"switch i32 %v0, label %end [ {listed} ]", *blocks, "end:", phi], "%r")


def tiny_functions(size: int) -> str:
    body = (
        "%a = mul i32 %v0, %v0",
        "%b = xor i32 %a, %v0",
        "%c = add i32 %b, 1",
        "%d = mul i32 %c, %a",
    )
    return "".join(kernel(body, "%d").replace("@k", f"@k{n}") for n in range(size // 7))


def huge_initializer(size: int) -> str:
    table = f"[{size} x i32] [{', '.join(f'i32 {n * 31 % 9973}' for n in range(size))}]"
    lookup = (
        "%at = getelementptr i32, ptr addrspace(2) @t, i32 %v0",
        "%r = load i32, ptr addrspace(2) %at",
    )
    return f"@t = addrspace(2) constant {table}\n" + kernel(lookup, "%r")


def stack_slots(size: int) -> str:
    """As from clang -O0."""
    slots = range(size // 4)
    steps = (
        f"store i32 %v{n}, ptr %s{n}\n%l{n} = load i32, ptr %s{n}\n%v{n + 1} = mul i32 %l{n}, %v0"
        for n in slots
    )
    return kernel([*(f"%s{n} = alloca i32" for n in slots), *steps], f"%v{len(slots)}")


def debug_locations(size: int) -> str:
    """As from clang -g."""
    steps = (f"%v{n + 1} = mul i32 %v{n}, %v0, !dbg !{n}" for n in range(size))
    nodes = (f"!{n} = !DILocation(line: {n}, column: 3, scope: !0)\n" for n in range(size))
    return kernel(steps, f"%v{size}") + "".join(nodes)


SHAPES: list[Callable[[int], str]] = [
    *(one_block, distinct_constants, many_blocks, deep_nest, big_switch, tiny_functions),
    *(huge_initializer, stack_slots, debug_locations),
]
