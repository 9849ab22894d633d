// Elements are only ever built from text, so nothing in a pull request or a finding can become markup.

export const byId = (id) => document.getElementById(id);

export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ").trim();
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const inline = (text) => text.split(/`([^`\n]+)`/).map((piece, at) => (at % 2 ? h("code", piece) : piece));

// Markdown's code is set apart; the rest stays as it was typed.
export function prose(text) {
  const parts = (text ?? "").replaceAll("\r", "").trim().split(/```(\w*)\n([^]*?)\n?```\n*/);
  const block = (kind, code) => h(kind === "suggestion" ? "pre.suggestion" : "pre", code);
  return h("div.prose", parts.map((part, at) => [inline(part), null, block(parts[at - 1], part)][at % 3]));
}

export const keyButton = (key, label, onclick) =>
  h("button", { type: "button", onclick }, h("kbd", key), label);

export const table = (headings, rows) =>
  h("table", h("tr", headings.map((cell) => h("th", cell))), rows.map((row) => h("tr", row.map((cell) => h("td", cell)))));
