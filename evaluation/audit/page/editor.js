// The form in which a defect is edited or added.
import { h, keyButton } from "./dom.js";

export const presence = (track) => track.rounds.map((entry) => Boolean(entry) && entry.state !== "Resolved");

const UNKNOWN = ["", "Unknown"];
const fault = (name) => h("span.fault", { id: `${name}-fault` });
const field = (name, control) => h("label.field", h("small", name), control, fault(control.name));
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
      field("Severity", select("severity", track.severity, [UNKNOWN, ...session.severities.map((each) => [each, each])]))),
    field("Visibility", select("visibility", track.visibility, [UNKNOWN, ...Object.entries(session.visibilities)])),
    h("div.pair",
      field("File", h("input", { name: "file", placeholder: "or click a line; shift extends", value: track.place.file })),
      field("Lines", h("input", { name: "lines", value: track.place.lines }))),
    h("fieldset", h("legend", "The code has the problem in"),
      pull.rounds.map((round, place) => tick("present", place, present[place], `round ${round.number}`)), fault("present")),
    h("p.keys.saving", h("button", h("kbd", "Enter"), "save"), keyButton("Esc", "cancel", onCancel), h("span.tag.unsaved", { hidden: true }, "not saved")),
    pull.threads.length > 0 && h("fieldset.evidence", h("legend", "Evidence"),
      pull.threads.map((thread) => tick("threads", thread.id, track.threads.includes(thread.id), opening(thread)))));
  const first = new FormData(form);
  form.isChanged = () => String(new URLSearchParams(first)) !== String(new URLSearchParams(new FormData(form)));
  form.oninput = () => (form.querySelector(".unsaved").hidden = !form.isChanged());
  form.onsubmit = (event) => {
    event.preventDefault();
    onSave(changes(first, new FormData(form), pull.rounds, at));
  };
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target.matches("button")) return;
    event.preventDefault();
    if (!event.repeat) form.requestSubmit();
  };
  return form;
}

// Only what was changed is sent: a browser rewrites line ends, and each round keeps a location of its own.
function changes(first, data, rounds, at) {
  const changed = (name) => data.get(name) !== first.get(name);
  const texts = ["title", "description", "taxonomy", "severity", "visibility"].filter(changed).map((name) => [name, data.get(name)]);
  const edit = { ...Object.fromEntries(texts), at, threads: data.getAll("threads") };
  edit.present = rounds.map((_, place) => data.getAll("present").includes(String(place)));
  if (changed("file") || changed("lines")) edit.location = { file: data.get("file").trim() || null, lines: data.get("lines").trim() || "unknown" };
  return edit;
}

// `faults` gives a message for each field that the server refused.
export function showFaults(form, faults) {
  for (const note of form.querySelectorAll(".fault")) {
    const name = note.id.replace("-fault", "");
    note.textContent = faults[name] ?? "";
    for (const control of form.querySelectorAll(`[name=${name}]`)) {
      control.ariaInvalid = String(name in faults);
      control.setAttribute("aria-describedby", note.id);
    }
  }
  form.querySelector("[aria-invalid=true]")?.focus();
}

export function pickLine(form, path, number, extend) {
  const { file, lines } = form.elements;
  const from = extend && file.value === path ? parseInt(lines.value) || number : number;
  file.value = path;
  lines.value = from === number ? number : `${Math.min(from, number)}-${Math.max(from, number)}`;
  form.oninput();
  lines.focus();
}
