import { h, keyButton, table } from "./dom.js";

export function statusView(status, onPublish, onClose) {
  const kappa = (each) => [each.labellers.join(" and "), each.question, `${each.agreed} of ${each.subjects}`, each.kappa?.toFixed(2) ?? "–"];
  const counts = (headings, found) => Object.keys(found).length > 0 && table(headings, Object.entries(found));
  return [
    h("h1", status.published ? `Published ${status.dataset}` : status.dataset),
    counts(["Labeller", "Decisions"], status.labellers),
    counts(["Outcome", "Count"], status.outcomes),
    status.agreement.length > 0 && table(["Labellers", "Question", "Agreed", "Kappa"], status.agreement.map(kappa)),
    h("p", `Pull requests with unpublished corrections: ${status.unpublished}.`),
    h("p.keys", status.unpublished > 0 && keyButton("Enter", "publish a new version", onPublish), keyButton("Esc", "close", onClose)),
  ];
}
