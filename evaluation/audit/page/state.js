// What is on screen, and what follows from it.
export const state = {
  session: null,
  verdicts: false, // which tab is open
  item: null,
  pull: null,
  viewed: 0, // the place of the round whose push is shown
  form: null, // the open editor
  targets: null, // the defects that are offered for a merge
  ticks: null, // the ids that are ticked, while they differ from what the server gave
  browsing: false, // The labeller went to this item, and was not led here by a step.
};

export const isFinding = (item) => item.origin === "finding";
export const listed = (verdicts = state.verdicts) => state.session.queue.filter((item) => isFinding(item) === verdicts);
export const find = ({ pr, name }) => state.session.queue.find((item) => item.pr === pr && item.name === name);
export const track = () => state.pull.subjects[state.item.name].track;
export const finding = () => state.pull.findings[state.item.name];
export const raisedAt = () => (isFinding(state.item) ? finding().at : track().rounds.findIndex(Boolean));
export const hasUnsavedWork = () => Boolean(state.ticks || state.form?.isChanged());

// The undecided items, from the next one on.
export function following() {
  const items = listed();
  const at = items.indexOf(state.item);
  return [...items.slice(at + 1), ...items.slice(0, at + 1)].filter((item) => !item.outcome);
}

// Items keep their places in the queue. A new one comes after the current one.
export function updateQueue(pr, items) {
  const fresh = new Map(items.map((each) => [each.name, each]));
  const kept = state.session.queue.filter((each) => each.pr !== pr || (Object.assign(each, fresh.get(each.name)) && fresh.delete(each.name)));
  kept.splice(kept.indexOf(state.item) + 1, 0, ...fresh.values());
  state.session.queue = kept;
}

// The parts are "item", "round" and "detail", from the most to the least that must be drawn again.
export const changes = new EventTarget();
export const changed = (part) => changes.dispatchEvent(new Event(part));
