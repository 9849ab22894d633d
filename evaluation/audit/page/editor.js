import { h, keyButton } from "./dom.js";

export const presence = (track) => track.rounds.map((entry) => Boolean(entry) && entry.state !== "Resolved");

const field = (name, control) => h("label.field", h("small", name), control);
const tick = (name, value, checked, text) => h("label.tick", h("input", { type: "checkbox", name, value, checked }), text);

function select(name, chosen, options) {
  const all = options.some(([value]) => value === chosen) ? options : [[chosen, chosen || "–"], ...options];
  return h("select", { name }, all.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

// `at` is the place of the round whose diff is in view, and whose line numbers the location has.
export function editor({ session, pull }, track, at, onSave, onCancel) {
  const categories = Object.entries(session.categories).map(([code, name]) => [code, `${name} (${code})`]);
  const present = presence(track);
  const opening = (thread) => `${thread.comments[0].author}: ${thread.comments[0].body.slice(0, 200)}`;
  const form = h("form",
    field("Title", h("input", { name: "title", value: track.title })),
    field("Description", h("textarea", { name: "description", rows: 6, value: track.description })),
    h("div.pair",
      field("Category", select("taxonomy", track.taxonomy, categories)),
      field("Severity", select("severity", track.severity, session.severities.map((each) => [each, each])))),
    h("div.pair",
      field("File (or click a line; shift-click extends)", h("input", { name: "file", value: track.place.file })),
      field("Lines", h("input", { name: "lines", value: track.place.lines }))),
    h("fieldset", h("legend", "The code has the problem in"),
      pull.rounds.map((round, place) => tick("present", place, present[place], `round ${round.number}`))),
    h("p.keys", h("button", h("kbd", "Enter"), "save"), keyButton("Esc", "cancel", onCancel)),
    pull.threads.length > 0 && h("fieldset.evidence", h("legend", "Evidence"),
      pull.threads.map((thread) => tick("threads", thread.id, track.threads.includes(thread.id), opening(thread)))));
  const first = new FormData(form);
  form.onsubmit = (event) => {
    event.preventDefault();
    onSave(changes(first, new FormData(form), pull.rounds, at));
  };
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target.matches("button")) return;
    event.preventDefault();
    form.requestSubmit();
  };
  return form;
}

// Only what was changed is sent: a browser rewrites line ends, and each round keeps a location of its own.
function changes(first, data, rounds, at) {
  const changed = (name) => data.get(name) !== first.get(name);
  const texts = ["title", "description", "taxonomy", "severity"].filter(changed).map((name) => [name, data.get(name)]);
  const edit = { ...Object.fromEntries(texts), at, threads: data.getAll("threads") };
  edit.present = rounds.map((_, place) => data.getAll("present").includes(String(place)));
  if (changed("file") || changed("lines")) edit.location = { file: data.get("file") || null, lines: data.get("lines") || "unknown" };
  return edit;
}

export function pickLine(form, path, number, extend) {
  const { file, lines } = form.elements;
  const from = extend && file.value === path ? parseInt(lines.value) || number : number;
  file.value = path;
  lines.value = from === number ? number : `${Math.min(from, number)}-${Math.max(from, number)}`;
  lines.focus();
}
