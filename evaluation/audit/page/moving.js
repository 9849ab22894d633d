// Going from item to item. Unsaved work is never left behind without a warning.
import { pullRequest } from "./api.js";
import { warn } from "./dialogs.js";
import { changed, following, hasUnsavedWork, isFinding, listed, raisedAt, state, track, updateQueue } from "./state.js";
import { notify, queued } from "./turns.js";

// `labels` are those of the item's pull request, where the server has just sent them.
export async function show(item, labels) {
  const pull = item && (await pullRequest(item.pr, labels));
  if (item) updateQueue(item.pr, pull.items);
  if (item && !state.session.queue.includes(item)) return show(following()[0] ?? listed()[0]);
  Object.assign(state, { item, pull, form: null, targets: null, ticks: null, browsing: false });
  if (item && !isFinding(item)) {
    const resolved = track().rounds.findIndex((entry) => entry?.state === "Resolved");
    state.viewed = resolved < 0 ? Math.min(raisedAt() + 1, pull.rounds.length - 1) : resolved;
  }
  if (item) state.verdicts = isFinding(item);
  changed("item");
}

function cancel() {
  Object.assign(state, { form: null, targets: null, ticks: null });
  changed("detail");
}

export const leaving = (action) => (...given) => {
  if (!hasUnsavedWork()) return action(...given);
  const text = state.form ? "Your changes to this defect are not saved." : "Your ticks are not saved.";
  warn(text, "discard them", queued(() => (cancel(), action(...given))));
};

// Esc also closes a menu or a warning, so one press too many must not cost typed text.
export const askToCancel = () => (state.form ? leaving(cancel)() : cancel());

export const browse = leaving(async (item) => {
  await show(item);
  state.browsing = true;
  notify("");
});

export function step(by) {
  const item = listed()[listed().indexOf(state.item) + by];
  return item && browse(item);
}

export const openTab = leaving((verdicts) => {
  state.verdicts = verdicts;
  notify("");
  return show(listed().find((item) => !item.outcome) ?? listed()[0]);
});

export function viewRound(at) {
  state.viewed = Math.max(0, Math.min(at, state.pull.rounds.length - 1));
  changed("round");
}

window.addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
