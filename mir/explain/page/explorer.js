// Reads the traces, keeps the selection, and handles the keyboard. An instruction is a node's number.

const data = JSON.parse(document.getElementById("data").textContent);
const state = {
  target: data.targets[0], viewName: "Stages", view: null, column: null,
  detail: "stage", stage: "binary", zoom: "fit width", functionName: "", folded: new Set(),
  line: 0, lines: new Set(), // the selection's own source line, and all that it draws on
};

function prepare(target) {
  Object.assign(target, {
    lit: new Set(), event: 0, events: [], firstText: [],
    madeBy: new Map(), replacedBy: new Map(), readFrom: new Map(),
    children: target.parents.map(() => []),
  });
  target.parents.forEach((parents, node) => parents.forEach((parent) => target.children[parent].push(node)));
  const unpack = (pairs) => Array.from({ length: pairs.length / 2 }, (_, at) => {
    const [node, text] = [pairs[2 * at], data.texts[pairs[2 * at + 1]]];
    target.firstText[node] ??= text;
    return codeRow(node, text);
  });
  target.steps.forEach((step, stepIndex) => {
    step.events = step.rewrites.map(([template, before, after, aliases]) =>
      ({ ...target.templates[template], before: unpack(before), after: unpack(after), aliases }));
    step.rows = unpack(step.rows);
    for (const event of step.events) {
      target.replacedBy.set(event.before[0].node, event);
      for (const { node } of event.after) target.madeBy.set(node, event);
    }
    const rest = stepIndex > 0 && !sameNodes(replayed(target.steps[stepIndex - 1].rows, step.events), step.rows);
    [...step.events, ...(rest ? [{}] : [])].forEach((event, position) =>
      target.events.push(Object.assign(event, { step, stepIndex, position, index: target.events.length })));
  });
  for (const { node } of target.steps[0].rows) {
    const line = target.line[node];
    target.readFrom.set(line, [...(target.readFrom.get(line) ?? []), node]);
  }
}

function sameNodes(some, others) {
  const nodes = new Set(some.map((row) => row.node));
  return some.length === others.length && others.every((row) => nodes.has(row.node));
}

// The nodes, and all that `links` lead to in turn.
function family(nodes, links) {
  const found = new Set(nodes);
  for (const node of found) for (const next of links[node]) found.add(next);
  return found;
}

// Selecting

function light(line, lines, own = null, nodes = null) {
  Object.assign(state, { line, lines });
  for (const target of data.targets) {
    target.lit = target === own ? nodes : family(target.readFrom.get(line) ?? [], target.children);
  }
  for (const pane of state.view.panes) pane.refresh();
}

function selectLine(line) {
  const { target } = state;
  light(line, new Set([line]));
  const nodes = [...target.lit].sort((x, y) => x - y);
  const focus = nodes.find((node) => target.rule[node] !== null) ?? nodes[0];
  showHistory(target, `Line ${line} on ${target.name}`, nodes, state.lines, focus);
}

function lightNodes(target, nodes) {
  const ancestors = family(nodes, target.parents);
  const lines = new Set([...ancestors].map((node) => target.line[node]));
  light(target.line[nodes[0]], lines, target, new Set([...ancestors, ...family(nodes, target.children)]));
}

function selectNode(target, node) {
  if (node === null) return selectNothing();
  state.target = target;
  drawTabs();
  lightNodes(target, [node]);
  showHistory(target, "Where it comes from, and what it becomes", target.lit, state.lines, node);
}

function selectNothing() {
  light(0, new Set());
  showHelp();
}

function showRewrite(index) {
  const { target } = state;
  target.event = Math.min(Math.max(index, 0), target.events.length - 1);
  if (state.viewName !== "Rewrites") return openView("Rewrites");
  const event = target.events[target.event];
  if (!event) return;
  state.view.show(event);
  if (event.uses) lightNodes(target, [event.before[0].node]);
  else light(0, new Set());
  showEvent(event);
}

// The frame

function drawTabs() {
  const tab = (name, isPressed, onclick) => element("button", { "aria-pressed": String(isPressed), onclick }, name);
  document.getElementById("views").replaceChildren(
    ...Object.keys(VIEWS).map((name) => tab(name, name === state.viewName, () => openView(name))));
  document.getElementById("targets").replaceChildren(
    ...data.targets.map((target) => tab(target.name, target === state.target, () => openTarget(target))));
}

function render() {
  const view = (state.view = VIEWS[state.viewName]());
  drawTabs();
  document.getElementById("tools").replaceChildren(...(view.tools ?? []).filter(Boolean));
  document.getElementById("view").replaceChildren(...view.panes.map((pane) => pane.root));
  state.column = null;
  for (const pane of view.panes) pane.refresh();
  view.panes[view.show ? 1 : 0].scroller?.focus({ preventScroll: true });
  if (view.show) showRewrite(state.target.event);
}

function openView(name) {
  state.viewName = name;
  render();
}

function openTarget(target) {
  state.target = target;
  if (state.line) selectLine(state.line);
  render();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

// The keyboard

function moveSideways(by) {
  const columns = state.view.panes.filter((pane) => pane instanceof Column);
  const column = columns[columns.indexOf(state.column) + by];
  if (!column) return;
  column.choose(column.cursor);
  const main = document.getElementById("view");
  main.style.scrollPaddingLeft = `${columns[0].root.offsetWidth}px`;
  column.root.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function stepBy(by) {
  showRewrite(state.target.event + (state.viewName === "Rewrites" ? by : 0));
}

const moveBy = (rows) => () => state.column?.choose(state.column.cursor + rows);
const finder = document.getElementById("find");
const MOVES = {
  ArrowDown: moveBy(1), ArrowUp: moveBy(-1), PageDown: moveBy(25), PageUp: moveBy(-25),
  Home: moveBy(-Infinity), End: moveBy(Infinity), Enter: moveBy(0),
  ArrowLeft: () => moveSideways(-1), ArrowRight: () => moveSideways(1),
};
const KEYS = {
  n: () => stepBy(1), p: () => stepBy(-1), c: () => state.column?.fold(), d: switchTheme, Escape: selectNothing, "/": () => finder.select(),
  t: () => openTarget(data.targets[(data.targets.indexOf(state.target) + 1) % data.targets.length]),
  ...Object.fromEntries(Object.keys(VIEWS).map((name, at) => [at + 1, () => openView(name)])),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const action = KEYS[event.key] ?? (event.target.matches("body, [role=listbox]") && MOVES[event.key]);
  if (!action) return;
  event.preventDefault();
  action();
});

finder.addEventListener("keydown", (event) => {
  if (event.key === "Escape") state.column?.scroller.focus();
  if (event.key !== "Enter" || !state.column) return;
  const index = state.column.find(finder.value);
  finder.classList.toggle("missing", index < 0);
  if (index >= 0) state.column.choose(index);
  finder.focus();
});

document.getElementById("theme").addEventListener("click", switchTheme);
addEventListener("resize", () => state.view.panes.forEach((pane) => pane.draw?.()));
data.targets.forEach(prepare);
render();
showHelp();
