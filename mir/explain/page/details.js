// The panel below the views: the history of what is selected, its rules, and those that missed.

const MOST_ENTRIES = 80;

const section = (...children) => element("section", {}, children);
const code = (text) => element("code", {}, coloured(text));
const link = (text, onclick) => element("button", { class: "link", onclick }, text);
const passName = (step) => (step.name === step.stage ? step.name : `${step.stage}: ${step.name}`);
const aliasText = ([old, value]) => `${old} is now ${value}`;
const titled = (title, items) => items.length > 0 && [element("h2", {}, title), element("ol", {}, items)];

function showDetails(...sections) {
  document.getElementById("details").replaceChildren(...sections);
}

function showHelp() {
  showDetails(document.getElementById("help").content.cloneNode(true));
}

function ruleSection(number) {
  const rule = data.rules[number];
  return element("section", { id: "rule" },
    element("h2", {}, rule.name, span("note", `${rule.kind} · ${rule.place}`)),
    element("p", {}, rule.description),
    element("pre", {}, coloured(rule.source, PYTHON_TOKENS)));
}

function passSection(step) {
  return element("section", { id: "rule" },
    element("h2", {}, step.name, span("note", `a pass of the stage ${step.stage}`)),
    element("p", {}, step.description));
}

function ruleLink(number) {
  return link(data.rules[number].name, () => document.getElementById("rule").replaceWith(ruleSection(number)));
}

function missItems(misses) {
  return misses.map(([rule, reason]) => element("li", {}, ruleLink(rule), data.texts[reason]));
}

function historyItem(target, node) {
  const step = target.steps[target.madeIn[node]];
  const rule = target.rule[node];
  const ended = target.endedIn[node];
  const isErased = ended !== null && !target.replacedBy.has(node) && !target.children[node].length;
  const aliases = target.replacedBy.get(node)?.aliases ?? [];
  const replaced = aliases.length > 0 && target.replacedBy.get(node).uses[0][1];
  const event = target.madeBy.get(node);
  return element("li", {},
    span("stage", step.name), code(target.firstText[node]), " ",
    rule !== null && [ruleLink(rule), link("step", () => showRewrite(event.index))],
    replaced !== false && [span("note", aliases.length > 1 ? "dissolved by " : `${aliasText(aliases[0])}, by `), ruleLink(replaced)],
    isErased && span("note", `erased by ${target.steps[ended].name}`));
}

// `focus` is the node whose rule is shown first.
function showHistory(target, title, nodes, lines, focus) {
  const ordered = [...nodes].sort((x, y) => x - y);
  const shown = ordered.slice(0, MOST_ENTRIES);
  const items = shown.map((node) => historyItem(target, node));
  if (ordered.length > shown.length) items.push(element("li", {}, `and ${ordered.length - shown.length} more`));
  const near = shown.flatMap((node) => target.nearMisses[node] ?? []);
  const remarks = target.remarks.filter(([line]) => lines.has(line));
  const history = section(
    titled(title, items) || [element("h2", {}, title), element("p", {}, NO_INSTRUCTION)],
    titled("Combines that nearly matched", missItems(near)),
    titled("Rules that were passed over", missItems(target.madeBy.get(focus)?.misses ?? [])),
    titled("Remarks", remarks.map(([, pass, text]) => element("li", {}, `${pass}: ${text}`))));
  history.style.flexGrow = 1.5;
  const rule = target.rule[focus] ?? target.replacedBy.get(focus)?.uses[0][1];
  const isByPass = target.rule[focus] === null && target.madeIn[focus] > 0;
  if (focus === undefined) showDetails(history);
  else if (isByPass || rule === undefined) showDetails(history, passSection(target.steps[target.madeIn[focus]]));
  else showDetails(history, ruleSection(rule));
}

const NO_INSTRUCTION = `No instruction comes from this line. A constant is an operand of those that
  use it, and declarations, comments and code that nothing reaches make none.`;

function showEvent(event) {
  const { step, uses, misses, aliases } = event;
  if (!uses) {
    const what = "Red lines go and green ones come. No rule makes them: the pass does it by itself.";
    return showDetails(section(element("h2", {}, passName(step)), element("p", {}, what)), passSection(step));
  }
  const useItems = uses.map(([depth, rule, shapeText]) => {
    const item = element("li", {}, ruleLink(rule), code(shapeText));
    item.style.marginLeft = `${2 * depth}ch`;
    return item;
  });
  showDetails(
    section(
      titled(`${passName(step)}, for line ${state.target.line[event.before[0].node]}`, useItems),
      titled("Values that need no instruction", aliases.map((alias) => element("li", {}, code(aliasText(alias))))),
      titled("Rules that were passed over", missItems(misses))),
    ruleSection(uses[0][1]));
}
