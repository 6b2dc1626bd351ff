// The five views. Each gives its panes, which have a `root` and a `refresh`, and its tools.

const LANE_WIDTH = 8;
const MOST_LANES = 40; // of one bank
const ROWS_AFTER_A_CHANGE = 8;
const WORDS_COLUMN = 46;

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
  return new Column({ title: "source", rows, target: state.target, widest: 50, kind: "source" });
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

function staticPane(title, content, refresh = () => {}, legend = []) {
  const root = element("section", { class: "column", "data-title": title }, element("h2", {}, title, legend), content);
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

// Once a rule has replaced a register by another value, its users show that.
function withAliases(rows, events) {
  const aliases = new Map(events.flatMap((event) => event.aliases).filter(([old, value]) => old !== value));
  const renamed = (name) => {
    for (let left = aliases.size; left && aliases.has(name); left--) name = aliases.get(name);
    return name;
  };
  return aliases.size ? rows.map((row) => ({ ...row, text: row.text.replace(/%(?:"[^"]*"|[-\w.$]+)/g, renamed) })) : rows;
}

const SIGNS = { added: "+ ", removed: "- " };
const marked = (row, kind = "") => ({ ...row, margin: SIGNS[kind] ?? "  ", change: kind, kind: `${row.kind} ${kind}` });

function rewriteRows(target, event) {
  const earlier = event.step.events.slice(0, event.position);
  const rows = withAliases(replayed(target.steps[event.stepIndex - 1].rows, earlier), earlier);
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
      const pane = new Column({ title: "code", note: passName(event.step), rows, target, widest: 70, isLit: () => false });
      const { root, scroller } = view.panes[2];
      const scrollTop = scroller?.scrollTop ?? 0;
      if (state.column === view.panes[2]) list.scroller.focus();
      root.replaceWith(pane.root);
      view.panes[2] = pane;
      pane.scroller.scrollTop = scrollTop;
      pane.reveal((pane.cursor = Math.max(rows.findIndex((row) => SIGNS[row.change]), 0)), ROWS_AFTER_A_CHANGE);
      list.reveal((list.cursor = event.index));
      counter.textContent = `${event.index + 1} of ${events.length}`;
    },
  };
  return view;
}

// Control flow

const ZOOMS = { "fit width": { maxWidth: "100%" }, "fit all": { maxWidth: "100%", maxHeight: "100%" }, full: {} };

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
  Object.assign(drawing.style, ZOOMS[state.zoom]);
  return staticPane(title, element("div", { class: "scroller graph", tabindex: 0 }, drawing), () => {
    const isLit = graph.blocks.map((block) => block.nodes.some((node) => state.target.lit.has(node)));
    blocks.forEach((block, at) => block.classList.toggle("lit", isLit[at]));
    blocks[isLit.indexOf(true)]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, earlier && [legendOf("back", "── back edge"), legendOf("merge", "╌╌ merge"), legendOf("new", "new block")]);
}

function flowView() {
  const [before, after] = state.target.graphs;
  const names = [...new Set([...after.functions, ...before.functions].map((each) => each.name))];
  const name = names.includes(state.functionName) ? state.functionName : names[0];
  return {
    panes: [sourceColumn(), graphPane(before, name), graphPane(after, name, before)],
    tools: [
      choice("function", names, name, (chosen) => (state.functionName = chosen)),
      choice("size", Object.keys(ZOOMS), state.zoom, (chosen) => (state.zoom = chosen)),
    ],
  };
}

// Registers: the selected code with its banks, its divergence and a line for each live range.

const legendOf = (kind, text) => span(`legend ${kind}`, text);

// A lane is one machine register. Those that nothing uses are left out.
function rangeDrawing(target, ranges, rowCount) {
  const files = new Map();
  for (const [, , file, number] of ranges) files.set(file, (files.get(file) ?? new Set()).add(number));
  const laneAt = new Map();
  const legend = [];
  let indent = 0;
  for (const [file, used] of [...files].sort()) {
    const numbers = [...used].sort((x, y) => x - y).slice(0, MOST_LANES);
    numbers.forEach((number, at) => laneAt.set(`${file} ${number}`, indent + (at + 0.5) * LANE_WIDTH));
    indent += (numbers.length + 1) * LANE_WIDTH;
    const shown = used.size > MOST_LANES ? `${MOST_LANES} of ` : "";
    legend.push(legendOf(bankClass(file), `▍${shown}${used.size} ${file}`));
  }
  const overlay = (first, end) => shape("svg", { width: indent, height: rowCount * ROW_HEIGHT },
    ranges.flatMap(([node, name, file, number, spans]) => spans
      .filter(([from, to]) => to >= first && from < end && laneAt.has(`${file} ${number}`))
      .map(([from, to]) => {
        const x = laneAt.get(`${file} ${number}`);
        return shape("line", {
          class: `range ${bankClass(file)} ${target.lit.has(node) ? "lit" : ""}`,
          x1: x, x2: x, y1: (from + 0.7) * ROW_HEIGHT, y2: (Math.max(to, from + 0.5) + 0.3) * ROW_HEIGHT,
          onclick: () => selectNode(target, node),
        }, shape("title", {}, `${name} is in ${file} ${number}`));
      })));
  return { indent, overlay, legend };
}

function registersView() {
  const { target } = state;
  if (!target.registers) return { panes: [sourceColumn(), binaryColumn(target, "registers")] };
  const { ranges, divergent } = target.registers;
  const varies = new Set(divergent);
  const rowsAfter = (wanted) => target.steps[target.stages.find(([stage]) => stage === wanted)?.[1] ?? 0].rows
    .map((row) => (varies.has(row.node) ? { ...row, margin: "◆ ", kind: `${row.kind} divergent` } : { ...row, margin: "  " }));
  const banks = new Column({
    title: "banks", note: "after regbankselect", target, widest: 56, rows: rowsAfter("regbankselect"),
    legend: legendOf("divergent", "◆ differs between work-items"),
  });
  const rows = rowsAfter("select");
  const selected = new Column({
    title: ranges.length ? "live ranges" : "selected", note: ranges.length ? "after select" : "the driver allocates its registers",
    rows, target, widest: 60, ...rangeDrawing(target, ranges, rows.length),
  });
  return { panes: [sourceColumn(), banks, selected] };
}

// Targets: one stage of each, side by side.

function targetsView() {
  const names = [...new Set(data.targets.flatMap((target) => target.stages.map(([stage]) => stage))), "binary"];
  const panes = data.targets.map((target) => {
    const [, index] = target.stages.find(([stage]) => stage === state.stage) ?? [];
    const pane = index === undefined ? binaryColumn(target, target.name) : stepColumn(target, index, target.name);
    pane.root.style.width = "220px";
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
