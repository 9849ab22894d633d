// Text from pull requests and models only ever becomes a text node, never markup.
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) made.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) made.append(child);
  return made;
}

async function unpack(holder) {
  const bytes = Uint8Array.from(atob(holder.textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const TONES = {
  hit: "good", valid: "good", Resolved: "good", New: "info", Open: "warn", Reopened: "bad", duplicate: "warn",
  unscored: "warn", unmatched: "bad", "known false": "bad", failed: "bad", missed: "bad",
};
const chip = (text, tone = text) => text && element("span", { class: `chip ${TONES[tone] ?? ""}` }, text);
const card = (title, ...body) => element("section", { class: "card" }, title && element("h3", {}, title), body);
const note = (text) => element("p", { class: "note" }, text);
const address = (view, query) => `#${view}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;

function badge(listing, name) {
  const place = listing.reviewers.findIndex((reviewer) => reviewer.name === name);
  const attributes = { class: "badge", style: `--series: var(--c${place % 12})`, title: name };
  return element("span", { ...attributes, role: "img", "aria-label": name }, place + 1);
}

function table(headers, rows, attributes = {}) {
  const head = element("thead", {}, element("tr", {}, headers));
  return element("div", { class: "scroll" }, element("table", attributes, head, element("tbody", {}, rows)));
}
