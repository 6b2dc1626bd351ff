"""Control-flow graphs before and after structurizing. Graphviz places the boxes and the edges."""

from typing import Any

import pygraphviz

from mir.analysis.cfg import FlowGraph
from mir.explain.spelling import Speller
from mir.explain.trace import Row, Step, Trace
from mir.ir.opcode import IS_MARKER

RESHAPING_PASSES = ("structurize", "make-reducible")
# Graphviz's time grows faster than a graph does.
MOST_BLOCKS, MOST_EDGES, MOST_BLOCKS_IN_ALL = 300, 600, 1500
MOST_LINES, MOST_CHARACTERS = 4, 32  # in a box
CHARACTER_WIDTH, LINE_HEIGHT, PADDING, POINTS_AN_INCH = 6.7, 15, 8, 72


def graphs(trace: Trace, speller: Speller) -> list[dict[str, Any]]:
    """Two moments to compare. A target that needs no structure shows what the optimizer did."""
    steps, last = trace.steps, trace.last_step_of("legalize")
    moments = [("as read", steps[0]), (f"after {steps[last].run.stage}", steps[last])]
    for index, step in enumerate(steps):
        if step.run.name in RESHAPING_PASSES:
            moments = [(f"before {step.run.name}", steps[index - 1])]
            moments.append((f"after {step.run.name}", step))
    return [{"title": title, "functions": _functions(step, speller)} for title, step in moments]


def _functions(step: Step, speller: Speller) -> list[dict[str, Any]]:
    graph, budget = FlowGraph(step.module().code), MOST_BLOCKS_IN_ALL
    blocks_of: dict[str, list[int]] = {}
    for block in range(1, graph.count()):
        blocks_of.setdefault(step.rows[graph.start[block]].node.function, []).append(block)
    functions = []
    for name, blocks in blocks_of.items():
        edges = [edge for block in blocks for edge in _edges(graph, block)]
        functions.append({"name": name, "count": len(blocks)})
        if len(blocks) <= min(MOST_BLOCKS, budget) and len(edges) <= MOST_EDGES:
            budget -= len(blocks)
            boxes = {b: _box(step.rows[graph.start[b] : graph.end[b]], speller) for b in blocks}
            functions[-1] |= _lay_out(boxes, edges)
    return functions


def _edges(graph: FlowGraph, block: int) -> list[tuple[int, int, str]]:
    code, marker = graph.code, graph.terminator(block) - 1
    edges = [(block, to, "back" if to <= block else "flow") for to in graph.successors[block]]
    if code.has(marker, IS_MARKER):
        edges.append((block, graph.block_of[code.operand(marker, 0)], "merge"))
    return edges


def _box(rows: list[Row], speller: Speller) -> dict[str, Any]:
    """A long block shows its label and its end."""
    lines: list[tuple[int | None, str]] = [(row.node.number, speller.row(row)) for row in rows]
    if len(lines) > MOST_LINES:
        hidden = len(lines) - MOST_LINES + 1
        lines[1 : 1 + hidden] = [(None, f"... {hidden} more")]
    lines = [
        (node, text if len(text) <= MOST_CHARACTERS else f"{text[: MOST_CHARACTERS - 3]}...")
        for node, text in lines
    ]
    return {
        "nodes": [row.node.number for row in rows],
        "lines": lines,
        "width": max(len(text) for _, text in lines) * CHARACTER_WIDTH + 2 * PADDING,
        "height": len(lines) * LINE_HEIGHT + PADDING,
    }


def _lay_out(boxes: dict[int, dict[str, Any]], edges: list[tuple[int, int, str]]) -> dict[str, Any]:
    """Graphviz sees only numbers and sizes, never a name from the input."""
    drawing = pygraphviz.AGraph(directed=True, strict=False, ranksep=0.36, nslimit=4, mclimit=0.5)
    drawing.node_attr.update(shape="box", label="", fixedsize="true")
    for block, box in boxes.items():
        drawing.add_node(block, **{key: box[key] / POINTS_AN_INCH for key in ("width", "height")})
    for tail, head, kind in edges:
        drawing.add_edge(tail, head, key=kind, weight=4 if kind == "flow" else 1, arrowsize=0.7)
    drawing.layout("dot")
    _, _, width, height = map(float, drawing.graph_attr["bb"].split(","))

    def point(text: str) -> tuple[float, float]:
        x, y = map(float, text.split(",")[-2:])
        return round(x, 1), round(height - y, 1)  # Graphviz counts upwards

    for block, box in boxes.items():
        x, y = point(drawing.get_node(block).attr["pos"])
        box |= {"x": x - box["width"] / 2, "y": y - box["height"] / 2}
    curves = []
    for tail, head, kind in edges:
        if spline := drawing.get_edge(tail, head, kind).attr["pos"]:
            tip, *points = map(point, spline.split())
            curves.append({"kind": kind, "points": points, "tip": tip})
    return {"width": width, "height": height, "blocks": list(boxes.values()), "edges": curves}
