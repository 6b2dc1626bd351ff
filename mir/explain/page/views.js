// The five views. Each gives its panes, which have a `root` and a `refresh`, and its tools.

const LANE_WIDTH = 8;
const MOST_LANES = 40; // of one bank
const WORDS_COLUMN = 48;

function codeRow(node, text) {
  return { node, text, kind: text.endsWith(":") || text.startsWith("function ") ? "heading" : "inner" };
}

function sourceColumn(targets = [state.target]) {
  const digits = String(data.source.length).length;
  const rows = data.source.map((text, index) => {
    const line = index + 1;
    const isFailed = targets.some((target) => target.errorLine === line);
    const kind = isFailed ? "failed" : state.target.readFrom.has(line) ? "" : "idle";
    return { text, line, kind, margin: `${String(line).padStart(digits)} ` };
  });
  return new Column({ title: "source", rows, target: state.target, widest: 52, kind: "source" });
}

function stepColumn(target, index, title, note = "") {
  const { rows, description } = target.steps[index];
  return new Column({ title, note: `${note}${rows.length} lines`, hint: description, rows, target, widest: 46 });
}

function binaryColumn(target, title) {
  if (target.error) return staticPane(title, element("pre", { class: "message" }, target.error));
  const rows = target.listing.map(([node, text, words]) => ({
    node, text, kind: node === null ? "idle" : "",
    words: words && " ".repeat(Math.max(WORDS_COLUMN - text.length, 2)) + words,
  }));
  return new Column({ title, rows, target, widest: 96 });
}

function staticPane(title, content, refresh = () => {}) {
  const root = element("section", { class: "column", "data-title": title }, element("h2", {}, title), content);
  root.style.width = "420px";
  return { root, refresh };
}

function choice(label, names, chosen, onchoose) {
  const options = names.map((name) => element("option", { value: name, selected: name === chosen && "" }, name));
  const onchange = (event) => {
    onchoose(event.target.value);
    render();
    document.querySelector("#tools select").focus();
  };
  return element("label", {}, `${label} `, element("select", { onchange }, options));
}

// Stages: the code after each stage that changed it, or after each pass.

function stagesView() {
  const { target } = state;
  const stages = target.stages.filter(([, index], at) => index !== target.stages[at - 1]?.[1]);
  const columns = state.detail === "pass"
    ? target.steps.map((step, index) => stepColumn(target, index, passName(step)))
    : stages.map(([stage, index]) => stepColumn(target, index, stage));
  return {
    panes: [sourceColumn(), ...columns, binaryColumn(target, "binary")],
    tools: [choice("after each", ["stage", "pass"], state.detail, (name) => (state.detail = name))],
  };
}

// Rewrites: one at a time, in the code as it then is.

function replayed(rows, events) {
  const replacements = new Map(events.map((event) => [event.before[0].node, event.after]));
  const result = [];
  const pending = rows.toReversed();
  while (pending.length) {
    const row = pending.pop();
    const after = replacements.get(row.node);
    replacements.delete(row.node);
    if (after) for (const each of after.toReversed()) pending.push(each);
    else result.push(row);
  }
  return result;
}

const SIGNS = { added: "+ ", removed: "- " };
const marked = (row, kind = "") => ({ ...row, margin: SIGNS[kind] ?? "  ", change: kind, kind: `${row.kind} ${kind}` });

function rewriteRows(target, event) {
  const earlier = event.step.events.slice(0, event.position);
  const rows = replayed(target.steps[event.stepIndex - 1].rows, earlier);
  if (!event.uses) return difference(rows, event.step.rows);
  const [root, ...others] = event.before;
  const matched = new Map(others.map((row) => [row.node, row]));
  const change = [marked(root, "removed"), ...event.after.map((row) => marked(row, "added"))];
  if (!rows.some((row) => row.node === root.node)) return change;
  return rows.flatMap((row) => {
    if (row.node === root.node) return change;
    return matched.has(row.node) ? marked(matched.get(row.node), "matched") : marked(row);
  });
}

// A row that is gone stands before its replacement, or else after the last row that stays.
function difference(before, after) {
  const old = new Map(before.map((row) => [row.node, row]));
  const kept = new Set(after.map((row) => row.node));
  const { parents } = state.target;
  const replaced = new Set(after.filter((row) => !old.has(row.node)).map((row) => parents[row.node][0]));
  const goneAfter = new Map();
  let last = null;
  for (const row of before) {
    if (kept.has(row.node) || replaced.has(row.node)) last = row.node;
    else if (goneAfter.has(last)) goneAfter.get(last).push(row);
    else goneAfter.set(last, [row]);
  }
  const gone = (node) => {
    const rows = goneAfter.get(node) ?? [];
    goneAfter.delete(node);
    return rows.map((row) => marked(row, "removed"));
  };
  return gone(null).concat(after.flatMap((row) => {
    if (old.has(row.node)) return [marked(row), ...gone(row.node)];
    const parent = parents[row.node][0];
    if (kept.has(parent) || !old.has(parent) || !replaced.delete(parent)) return [marked(row, "added")];
    return [marked(old.get(parent), "removed"), marked(row, "added"), ...gone(parent)];
  }));
}

function rewritesView() {
  const { target } = state;
  const { events } = target;
  if (!events.length) return { panes: [staticPane("rewrites", element("p", { class: "message" }, "No pass changed the code."))] };
  const width = events.reduce((most, { step }) => Math.max(most, step.name.length), 0);
  const rows = events.map((event) => ({
    text: event.uses ? data.rules[event.uses[0][1]].name : event.position ? "(the rest of the pass)" : "(the whole pass)",
    margin: `${event.step.name.padEnd(width)}  `, node: event.before?.[0].node, index: event.index,
  }));
  const list = new Column({
    title: "rewrites", rows, target, isPlain: true, keepsCursor: true, widest: 52,
    chosen: (row) => showRewrite(row.index),
  });
  const counter = element("span", { id: "counter" });
  const source = sourceColumn();
  const view = {
    panes: [source, list, staticPane("code", "")],
    tools: [
      element("button", { onclick: () => showRewrite(target.event - 1), title: "p" }, "← previous"),
      element("button", { onclick: () => showRewrite(target.event + 1), title: "n" }, "next →"),
      counter,
    ],
    show(event) {
      const rows = rewriteRows(target, event);
      const pane = new Column({ title: "code", note: passName(event.step), rows, target, widest: 80, isLit: () => false });
      const { root, scroller } = view.panes[2];
      const scrollTop = scroller?.scrollTop ?? 0;
      if (state.column === view.panes[2]) list.scroller.focus();
      root.replaceWith(pane.root);
      view.panes[2] = pane;
      pane.scroller.scrollTop = scrollTop;
      pane.reveal((pane.cursor = Math.max(rows.findIndex((row) => SIGNS[row.change]), 0)));
      list.reveal((list.cursor = event.index));
      counter.textContent = `${event.index + 1} of ${events.length}`;
    },
  };
  return view;
}

// Control flow

function edgeShape({ kind, points, tip }) {
  const [[x, y], [tipX, tipY]] = [points.at(-1), tip];
  const [dx, dy] = [(tipX - x) / 2, (tipY - y) / 2];
  return shape("g", { class: `edge ${kind}` },
    shape("path", { d: `M${points[0]} C${points.slice(1).join(" ")}` }),
    shape("polygon", { points: `${tip} ${x - dy},${y + dx} ${x + dy},${y - dx}` }));
}

function blockShape({ x, y, width, height, lines, nodes }, isNew) {
  const texts = lines.map(([node, text], at) => shape("text", { x: x + 8, y: y + 15 * (at + 1), "data-node": node ?? false }, text));
  const choose = (event) => selectNode(state.target, Number(event.target.dataset.node ?? nodes.at(-1)));
  return shape("g", {
    class: `block ${isNew ? "new" : ""}`, tabindex: 0, role: "button",
    onclick: choose, onkeydown: (event) => event.key === "Enter" && choose(event),
  }, shape("rect", { x, y, width, height, rx: 5 }), texts);
}

function graphPane({ title, functions }, name, earlier) {
  const graph = functions.find((each) => each.name === name);
  if (!graph?.blocks) {
    const text = graph ? `Its ${graph.count} blocks are too many to draw. Try --entry.` : "The function is gone by now.";
    return staticPane(title, element("p", { class: "message" }, text));
  }
  const labels = earlier?.functions.find((each) => each.name === name)?.blocks?.map((block) => block.lines[0][1]);
  const blocks = graph.blocks.map((block) => blockShape(block, labels && !labels.includes(block.lines[0][1])));
  const drawing = shape("svg", { viewBox: `0 0 ${graph.width} ${graph.height}`, width: graph.width }, graph.edges.map(edgeShape), blocks);
  if (state.zoom === "to fit") Object.assign(drawing.style, { maxWidth: "100%", maxHeight: "100%" });
  return staticPane(title, element("div", { class: "scroller graph", tabindex: 0 }, drawing), () => {
    const isLit = graph.blocks.map((block) => block.nodes.some((node) => state.target.lit.has(node)));
    blocks.forEach((block, at) => block.classList.toggle("lit", isLit[at]));
    blocks[isLit.indexOf(true)]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
}

function flowView() {
  const [before, after] = state.target.graphs;
  const names = [...new Set([...after.functions, ...before.functions].map((each) => each.name))];
  const name = names.includes(state.functionName) ? state.functionName : names[0];
  return {
    panes: [sourceColumn(), graphPane(before, name), graphPane(after, name, before)],
    tools: [
      choice("function", names, name, (chosen) => (state.functionName = chosen)),
      choice("size", ["full", "to fit"], state.zoom, (chosen) => (state.zoom = chosen)),
      span("back", "── back edge"), span("merge", "╌╌ merge"),
    ],
  };
}

// Registers: the selected code with its banks, its divergence and a line for each live range.

function registersView() {
  const { target } = state;
  if (!target.registers) return { panes: [sourceColumn(), binaryColumn(target, "registers")] };
  const { step, ranges, divergent } = target.registers;
  const varies = new Set(divergent);
  const withDivergence = (row) => ({ ...row, margin: varies.has(row.node) ? "◆ " : "  ", kind: `${row.kind} ${varies.has(row.node) ? "divergent" : ""}` });
  const rows = target.steps[step].rows.map(withDivergence);
  const lanes = new Map();
  for (const [, bank, lane] of ranges) lanes.set(bank, Math.max(lanes.get(bank) ?? 0, lane + 1));
  const firstLane = new Map();
  let indent = 0;
  for (const [bank, count] of lanes) {
    firstLane.set(bank, indent);
    indent += (Math.min(count, MOST_LANES) + 1) * LANE_WIDTH;
  }
  const overlay = (first, end) => shape("svg", { width: indent, height: rows.length * ROW_HEIGHT },
    ranges.flatMap(([name, bank, lane, spans]) => spans
      .filter(([from, to]) => lane < MOST_LANES && to >= first && from < end)
      .map(([from, to]) => {
        const x = firstLane.get(bank) + (lane + 0.5) * LANE_WIDTH;
        const isLit = target.lit.has(rows[spans[0][0]].node);
        return shape("line", {
          class: `range ${bankClass(bank)} ${isLit ? "lit" : ""}`,
          x1: x, x2: x, y1: (from + 0.5) * ROW_HEIGHT, y2: (to + 0.5) * ROW_HEIGHT,
          onclick: () => selected.choose(spans[0][0]),
        }, shape("title", {}, name));
      })));
  const selected = new Column({ title: "live ranges", note: "after select", rows, target, indent, overlay, widest: 66 });
  const [, banked] = target.stages.find(([stage]) => stage === "regbankselect") ?? [];
  const generic = banked !== undefined && new Column({
    title: "banks", note: "after regbankselect", target, widest: 52, rows: target.steps[banked].rows.map(withDivergence),
  });
  const legend = [...lanes].map(([bank, count]) => span(bankClass(bank), `▍${bank}${count > MOST_LANES ? ` (${MOST_LANES} of ${count})` : ""}`));
  return { panes: [sourceColumn(), generic, selected].filter(Boolean), tools: [...legend, span("note", "◆ differs between work-items")] };
}

// Targets: one stage of each, side by side.

function targetsView() {
  const names = [...new Set(data.targets.flatMap((target) => target.stages.map(([stage]) => stage))), "binary"];
  const panes = data.targets.map((target) => {
    const [, index] = target.stages.find(([stage]) => stage === state.stage) ?? [];
    const pane = index === undefined ? binaryColumn(target, target.name) : stepColumn(target, index, target.name);
    pane.root.style.width = "300px";
    return pane;
  });
  const hint = data.targets.length === 1 && span("note", "Give -t several times to compare targets.");
  return {
    panes: [sourceColumn(data.targets), ...panes],
    tools: [choice("show", names, state.stage, (name) => (state.stage = name)), hint],
  };
}

const VIEWS = {
  Stages: stagesView, Rewrites: rewritesView, "Control flow": flowView, Registers: registersView, Targets: targetsView,
};
