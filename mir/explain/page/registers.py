"""What the page shows of registers: which diverge, and where the allocator keeps each."""

from typing import Any

from mir.analysis.uniformity import Uniformity
from mir.explain.spelling import Speller
from mir.explain.trace import Trace


def registers(trace: Trace, speller: Speller) -> dict[str, Any] | None:
    target, selected = trace.target, trace.steps[-1]
    if trace.error:
        return None
    nodes, ranges = {}, []
    for node, shape, values in selected.rows:
        nodes.update(dict.fromkeys(values[: speller.context.shapes.result_count[shape]], node))
    for register, *place in target.live_ranges(selected.module()) if target.live_ranges else ():
        ranges.append((nodes[register].number, speller.register(register), *place))
    return {"ranges": ranges, "divergent": _divergent(trace)}


def _divergent(trace: Trace) -> list[int]:
    """The nodes that differ between work-items in legal code, and those that replace them."""
    step = trace.steps[trace.last_step_of("legalize")]
    if step.run.stage == "select":
        return []
    uniformity = (trace.target.uniformity or Uniformity)(step.module())
    found = {row.node for inst, row in enumerate(step.rows) if uniformity.diverges[inst]}
    for node in trace.nodes:
        if node.parents and node.parents[0] in found:
            found.add(node)
    return sorted(node.number for node in found)
