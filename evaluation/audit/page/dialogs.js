// The two dialogs: the state of the audit, and a warning that must be answered.
import { byId, fill, h, inline, keyButton, table } from "./dom.js";

const dialog = byId("dialog");
export const closeDialog = () => dialog.close();
export const isDialogOpen = () => dialog.open;

function open(...children) {
  fill(dialog, children);
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("button").focus();
}

export function showStatus(status, wasPublishing, onPublish) {
  const kappa = (each) => [each.labellers.join(" and "), each.question, `${each.agreed} of ${each.subjects}`, each.kappa?.toFixed(2) ?? "–"];
  const counts = (headings, found) => Object.keys(found).length > 0 && table(headings, Object.entries(found));
  const withheld = `These are your own decisions. When every labeller has finished, ${status.command} gives kappa. Publishing applies all that the labellers do not differ on.`;
  open(
    h("h1", status.published ? `Published ${status.dataset}` : wasPublishing ? `${status.dataset} is up to date` : status.dataset),
    counts(["Labeller", "Decisions"], status.labellers),
    counts(["Outcome", "Count"], status.outcomes),
    status.agreement.length > 0 && table(["Labellers", "Question", "Agreed", "Kappa"], status.agreement.map(kappa)),
    h("p", status.withheld ? inline(withheld) : `Pull requests with unpublished corrections: ${status.unpublished}.`),
    h("p.keys", !wasPublishing && status.unpublished !== 0 && keyButton("Enter", "publish a new version", onPublish), keyButton("Esc", "close", closeDialog)),
  );
}

// The harmless answer has the focus, so a stray Enter loses nothing.
export function warn(text, label, onConfirm) {
  const confirm = () => (closeDialog(), onConfirm());
  const onkeydown = (event) => {
    if (event.key !== "y" || event.repeat) return;
    event.preventDefault();
    event.stopPropagation();
    confirm();
  };
  open(h("p", { role: "alert" }, text), h("p.keys", { onkeydown }, keyButton("Esc", "go back", closeDialog), keyButton("y", label, confirm)));
}
