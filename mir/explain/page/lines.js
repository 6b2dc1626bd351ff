// Columns of lines. Only the rows in sight are in the document, so their number does not matter.
// Text from the input only ever becomes a text node.

const ROW_HEIGHT = 18;
const SPARE_ROWS = 10;
const LONGEST_LINE = 1000;
const BANKS = { int: 0, sgpr: 0, float: 1, vgpr: 1, bool: 2, mask: 2, ptr: 3, pointer: 3, scc: 3 };
const TOKENS = new RegExp(
  [
    /(?<comment>(?:^\s*#|;).*)/,
    /(?<plain>[%@](?:"[^"]*"|[-\w.$]+))/,
    /(?<type>:(?<bank>\w+)(?:<.*?>+)?\((?:[^()]|\([^()]*\))*\)|\s::.*)/,
    /(?<opcode>\b(?:G_|Op|dx\.|[sv]_|ds_|global_|flat_)[\w.]+|\b[A-Z_]{3,}\b|(?<== )(?!nuw|nsw)[a-z][\w.]*\b(?! G_))/,
    /(?<number>(?<![\w.]|^)-?\d[\w.+-]*)/,
  ].map((each) => each.source).join("|"),
  "g",
);
const PYTHON_TOKENS =
  /(?<comment>#.*|"""[^]*?""")|(?<number>"[^"\n]*"|\b\d+\b)|(?<opcode>@\w+|\b(?:def|return|if|else|for|in|not|and|or|is|with|raise|lambda|None)\b)/g;

function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== false) made.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child) made.append(child);
  return made;
}

function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function shape(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const span = (kind, text) => element("span", { class: kind }, text);
const bankClass = (bank) => `bank${BANKS[bank] ?? 3}`;

function coloured(text, tokens = TOKENS) {
  const pieces = [];
  let end = 0;
  for (const found of text.matchAll(tokens)) {
    const { bank } = found.groups;
    const kind = Object.keys(found.groups).find((name) => found.groups[name]);
    pieces.push(text.slice(end, found.index));
    pieces.push(span(bank && bank !== "_" ? bankClass(bank) : kind, found[0]));
    end = found.index + found[0].length;
  }
  return [...pieces, text.slice(end)];
}

// A row is {text, node?, line?, margin?, words?, kind?}.
class Column {
  constructor({ title, note = "", hint = "", legend = [], rows, target, widest = 58, kind = "", ...hooks }) {
    Object.assign(this, { rows, target, cursor: -1, indent: 0 }, hooks);
    const length = (row) => row.text.length + (row.margin?.length ?? 0) + 5;
    const longest = (measure) => rows.reduce((most, row) => Math.max(most, measure(row)), 24);
    const whole = Math.min(longest((row) => length(row) + (row.words?.length ?? 0)), LONGEST_LINE);
    this.sheet = element("div", { class: "sheet" });
    this.sheet.style.height = `${rows.length * ROW_HEIGHT}px`;
    this.sheet.style.width = `calc(${whole}ch + ${this.indent}px)`;
    this.scroller = element("div", {
      class: "scroller", tabindex: 0, role: "listbox", "aria-label": title,
      onscroll: () => this.draw(),
      onfocus: () => (state.column = this),
    }, this.sheet);
    const heading = element("h2", { title: hint, onclick: () => this.fold() }, title, span("note", note), legend);
    this.root = element("section", { class: `column ${kind}`, "data-title": title }, heading, this.scroller);
    this.root.classList.toggle("folded", state.folded.has(title));
    this.root.style.width = `${Math.min(whole, widest) * 7.3 + this.indent}px`;
  }

  fold() {
    const { title } = this.root.dataset;
    if (this.root.classList.toggle("folded")) state.folded.add(title);
    else state.folded.delete(title);
    this.refresh();
  }

  isLit(row) {
    return row.line ? state.lines.has(row.line) : this.target.lit.has(row.node);
  }

  draw() {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const end = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS;
    const rows = this.rows.slice(first, end).map((row, at) => this.drawRow(row, first + at));
    this.sheet.replaceChildren(...rows, this.overlay?.(first, end) ?? "");
  }

  drawRow(row, index) {
    const isChosen = index === this.cursor && (state.column === this || this.keepsCursor);
    const text = row.text.slice(0, LONGEST_LINE);
    const made = element("div", {
      class: `row ${row.kind ?? ""} ${this.isLit(row) ? "lit" : ""} ${isChosen ? "chosen" : ""}`,
      role: "option", "aria-selected": String(Boolean(isChosen)),
      // Not on click: a scroll or a resize may replace the row before the button comes up.
      onmousedown: (event) => event.button === 0 && this.choose(index),
    }, row.margin && span("margin", row.margin), this.isPlain ? text : coloured(text),
    row.words && span("words", row.words));
    made.style.top = `${index * ROW_HEIGHT}px`;
    made.style.textIndent = `${this.indent}px`;
    return made;
  }

  choose(index) {
    if (!this.rows.length) return;
    this.cursor = Math.min(Math.max(index, 0), this.rows.length - 1);
    this.scroller.focus({ preventScroll: true });
    state.column = this;
    this.reveal(this.cursor);
    this.chosen(this.rows[this.cursor]);
  }

  chosen(row) {
    if (row.line) selectLine(row.line);
    else selectNode(this.target, row.node);
  }

  reveal(index, rowsBelow = 1) {
    const { scrollTop, clientHeight } = this.scroller;
    const top = index * ROW_HEIGHT;
    if (top < scrollTop || top + (1 + rowsBelow) * ROW_HEIGHT > scrollTop + clientHeight) {
      this.scroller.scrollTop = top - clientHeight / 3;
    }
  }

  // Bring a row level with the one that is chosen in another column.
  alignWith(other, index) {
    const level = other?.cursor >= 0 ? other.cursor * ROW_HEIGHT - other.scroller.scrollTop : Infinity;
    this.scroller.scrollTop = index * ROW_HEIGHT - Math.min(Math.max(level, 0), this.scroller.clientHeight / 2);
  }

  // After the selection has changed.
  refresh() {
    if (state.column !== this && !this.keepsCursor) {
      const isOwn = (row) => state.line && (row.line ?? this.target.line[row.node]) === state.line;
      const own = this.rows.findIndex((row) => this.isLit(row) && isOwn(row));
      const first = own < 0 ? this.rows.findIndex((row) => this.isLit(row)) : own;
      if (first >= 0) this.alignWith(state.column, (this.cursor = first));
    }
    this.draw();
  }

  find(text) {
    const wanted = text.toLowerCase();
    for (let step = 1; step <= this.rows.length; step++) {
      const index = (this.cursor + step) % this.rows.length;
      if (this.rows[index].text.toLowerCase().includes(wanted)) return index;
    }
    return -1;
  }
}
