import { h, keyButton, table } from "./dom.js";

export function standingView(standing, onPublish, onClose) {
  const kappa = (each) => [each.labellers.join(" and "), each.question, `${each.agreed} of ${each.subjects}`, each.kappa?.toFixed(2) ?? "–"];
  const counts = (headings, found) => Object.keys(found).length > 0 && table(headings, Object.entries(found));
  return [
    h("h1", standing.published ? `Published ${standing.dataset}` : standing.dataset),
    counts(["Labeller", "Decisions"], standing.labellers),
    counts(["Outcome", "Count"], standing.outcomes),
    standing.agreement.length > 0 && table(["Labellers", "Question", "Agreed", "Kappa"], standing.agreement.map(kappa)),
    h("p", `Pull requests with unpublished corrections: ${standing.unpublished}.`),
    h("p.keys", standing.unpublished > 0 && keyButton("Enter", "publish a new version", onPublish), keyButton("Esc", "close", onClose)),
  ];
}
