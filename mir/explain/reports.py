"""`--print-after-all`, `--time-passes` and `--stats`. They write to standard error."""

import sys
import time
from collections import Counter, defaultdict

from mir.explain.passes import PassObserver, PassRun
from mir.ir.code import Code
from mir.ir.module import Module
from mir.rewrite.templates import Stamper


class Reports(PassObserver):
    def __init__(self, prints: bool, times: bool, counts: bool, has_stages: bool) -> None:
        super().__init__()
        self.prints, self.times, self.wants_rewrites = prints, times, counts
        self.has_stages = has_stages  # or else the user has named the passes
        self.code: Code | None = None
        self.seconds: dict[str, float] = defaultdict(float)
        self.sizes: list[tuple[str, int]] = []
        self.fired: Counter[tuple[str, str]] = Counter()
        self.clock = time.process_time()

    def stamped(self, stamper: Stamper, template: int, origin: int, base: int, at: int) -> None:
        uses = stamper.templates.rule_uses[template]
        self.fired.update((use.rule.kind, use.rule.name) for use in uses)

    def stretch_ended(self, module: Module, run: PassRun | None, is_last: bool) -> None:
        name = (str(run) if self.has_stages else run.name) if run else "between passes"
        self.finished(name, module if run else None)

    def finished(self, name: str, module: Module | None = None) -> None:
        self.seconds[name] += time.process_time() - self.clock
        if module and module.code is not self.code:
            self.code = module.code
            shown = len(module.code.function_starts()) - 1
            if shown < (count := sum(each.is_defined for each in module.functions.values())):
                name += f", on {shown} of {count} functions"
            self.sizes.append((name, module.code.length()))
            if self.prints:
                print(f"# *** after {name} ***\n{module}", file=sys.stderr)
        self.clock = time.process_time()

    def summary(self, path: str) -> str:
        lines = []
        if self.times:
            total = sum(self.seconds.values()) or 1
            lines.append(f"{path}: processor time, with imports and first uses of rules")
            lines += (
                f"{1000 * seconds:10.2f} ms {seconds / total:4.0%}  {name}"
                for name, seconds in (*self.seconds.items(), ("total", total))
            )
        if self.wants_rewrites:
            lines.append(f"{path}: instructions after each pass that changed the code")
            lines += (f"{size:8}  {name}" for name, size in self.sizes)
            lines.append(f"{path}: uses of each rule")
            ordered = sorted(self.fired.items(), key=lambda item: (item[0][0], -item[1], item[0]))
            lines += (f"{count:8}  {kind:10}  {name}" for (kind, name), count in ordered)
        return "".join(f"{line}\n" for line in lines)
