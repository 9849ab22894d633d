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

const TONES = Object.fromEntries(Object.entries({
  good: ["hit", "valid", "Resolved", "caught", "caught early", "says fixed"],
  info: ["New", "raised"],
  warn: ["Open", "duplicate", "unscored", "repeat", "late", "too soon"],
  bad: ["Reopened", "known false", "false alarm", "failed", "missed", "stale", "false fix"],
}).flatMap(([tone, words]) => words.map((word) => [word, tone])));
const chip = (text, tone = text) => text && element("span", { class: `chip ${TONES[tone] ?? ""}` }, text);
const card = (title, ...body) => element("section", { class: "card" }, title && element("h3", {}, title), body);
const note = (text) => element("p", { class: "note" }, text);
const address = (view, query) => `#${view}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
const prose = (text) => text && element("p", { class: "text" }, text);
const place = (text) => text && element("div", {}, element("code", {}, text));
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const colourOf = (reviewer) => `--series: var(--c${(reviewer.number - 1) % 12})`;

function badge(listing, name) {
  const reviewer = listing.reviewers.find((one) => one.name === name);
  const attributes = { class: "badge", style: colourOf(reviewer), title: name, role: "img", "aria-label": name };
  return element("span", attributes, reviewer.number);
}

function table(headers, rows, attributes = {}) {
  const head = element("thead", {}, element("tr", {}, headers));
  return element("div", { class: "scroll" }, element("table", attributes, head, element("tbody", {}, rows)));
}
