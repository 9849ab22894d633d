import { fill, h } from "./dom.js";

const CLASSES = { "+": "added", "-": "removed", " ": "same" };

// Shows a diff, scrolled to `place`. With `old`, the place is in the line numbers from before the diff.
export function showDiff(pane, heading, files, place, { old = false, onPick } = {}) {
  const isOurs = (file) => place.file && [file.path, file.was].includes(place.file);
  const ours = files.filter(isOurs);
  const ordered = [...ours, ...files.filter((file) => !isOurs(file))];
  const missing = !files.length ? "No diff." : place.file && !ours.length && `${place.file} is not in this diff.`;
  const view = (file, at) => fileView(file, isOurs(file) ? place.spans : [], old, at < Math.max(ours.length, 1), onPick);
  const body = h("div.scroll", missing && h("p.missing", missing), ordered.map(view));
  fill(pane, h("h2", heading), body);
  const nearest = ours.length && place.spans.length && nearestLine(body, old, place.spans[0][0]);
  if (nearest) body.scrollTop += nearest.getBoundingClientRect().top - body.getBoundingClientRect().top - body.clientHeight / 2.5;
}

function nearestLine(body, old, number) {
  const distance = (line) => Math.abs(line.numbers[old ? 0 : 1] - number);
  const lines = [...body.querySelector("details").querySelectorAll(".line")];
  return lines.reduce((best, line) => (distance(line) < distance(best) ? line : best), lines[0]);
}

function fileView(file, spans, old, open, onPick) {
  const count = (kind) => file.lines.filter((line) => line[0] === kind).length;
  const summary = h("summary", file.was && `${file.was} → `, file.path, h("small", `+${count("+")} −${count("-")}`));
  const details = h("details", { open }, summary);
  const draw = () => details.children.length === 1 && details.append(linesView(file, spans, old, onPick));
  details.ontoggle = draw;
  if (open) draw();
  return details;
}

function linesView(file, spans, old, onPick) {
  const view = h("div.lines");
  file.lines.forEach(([kind, text, before, after], at) => {
    if (at && after > file.lines[at - 1][3] + 1) view.append(h("div.gap", "⋯"));
    const number = old ? before : after;
    const marked = kind !== (old ? "+" : "-") && spans.some(([start, end]) => start <= number && number <= end);
    const numbers = [kind === "+" ? "" : before, kind === "-" ? "" : after].map((each) => h("span.number", each));
    const onclick = (event) => onPick?.(file.path, after, event.shiftKey);
    const spec = `div.line.${CLASSES[kind]}${marked ? ".marked" : ""}`;
    view.append(h(spec, { numbers: [before, after], onclick }, numbers, h("span.sign", kind), h("span.text", text)));
  });
  return view;
}
