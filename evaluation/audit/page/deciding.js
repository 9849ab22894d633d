// Making, undoing and publishing decisions.
import { ask } from "./api.js";
import { closeDialog, showStatus, warn } from "./dialogs.js";
import { editor, presence, showFaults } from "./editor.js";
import { askToCancel, leaving, show } from "./moving.js";
import { changed, find, finding, following, isFinding, listed, raisedAt, state, track, updateQueue } from "./state.js";
import { countStep, notify, onShownItem } from "./turns.js";

const NOWHERE = { file: "", lines: "", spans: [] };
const showAfter = (item, labels) => show(item ?? following()[0] ?? listed()[0], item?.pr === labels.pr ? labels : undefined);
const quoted = (item) => (item ? ` “${item.title}”` : "");

async function store(path, body) {
  const labels = await ask(path, body);
  countStep();
  Object.assign(state, { form: null, targets: null, ticks: null });
  const before = find(labels);
  updateQueue(labels.pr, labels.items);
  return { labels, item: find(labels), before };
}

async function decide(action, said) {
  const shown = state.item;
  try {
    const { labels, item } = await store("decide", { pr: shown.pr, name: shown.name, ...action });
    const stays = !shown.outcome || (shown.settled && !state.session.settles) || action.verb === "reopen";
    const next = stays ? shown : following()[0];
    const isOverruled = item?.settled && !state.session.settles;
    const rest = isOverruled ? "It is settled, so your answer changes nothing; x reopens it." : following().length ? "u undoes it." : "All decided. p publishes.";
    await showAfter(next ?? item, labels);
    notify(`Stored${quoted(item ?? shown)}: ${said}. ${rest}`);
  } catch (error) {
    if (error.confirm) return warn(error.message, "reject them all", onShownItem(() => decide({ ...action, confirmed: true }, said)));
    if (!error.fields) throw error;
    if (!state.form) openEditor("title", { present: action.edit?.present });
    showFaults(state.form, error.fields);
    throw new Error("Not saved. See the marked fields.");
  }
}

// A labeller who went to a decided item means that item's last step. Otherwise it is the last step of all.
async function turn(path, said) {
  const chosen = path === "undo" && state.browsing && state.item?.outcome;
  const { labels, item, before } = await store(path, chosen ? { item: [state.item.pr, state.item.name] } : {});
  await showAfter(item, labels);
  state.browsing = Boolean(chosen);
  notify(said(quoted(item ?? before)));
}
export const undo = leaving(() => turn("undo", (title) => `Undid the last step on${title}. U redoes it.`));
export const redo = leaving(() => turn("redo", (title) => `Redid the step on${title}.`));

export const reject = () => decide({ verb: "reject" }, isFinding(state.item) ? "matches none" : "not a defect");
export const withdraw = leaving(() => decide({ verb: "withdraw" }, "withdrawn"));
export const reopen = leaving(() => decide({ verb: "reopen" }, "reopened"));

const proposed = () => finding().entries.filter((entry) => entry.same).map((entry) => entry.id);

export function accept() {
  if (isFinding(state.item)) return decide({ verb: "accept", matches: state.ticks ?? proposed() }, "confirmed");
  const unlabelled = ["thread", "queued"].includes(state.item.origin) && !track().taxonomy;
  return unlabelled ? openEditor("taxonomy") : decide({ verb: "accept" }, "accepted");
}

export function openEditor(focus, { adding = false, present } = {}) {
  const at = raisedAt();
  const asRounds = (ticked) => ticked.map((isThere) => isThere && { state: "Open" });
  const rounds = asRounds(state.pull.rounds.map((_, place) => place >= at));
  const blank = { title: "", description: "", taxonomy: "", severity: "", visibility: "", place: NOWHERE, threads: [], rounds };
  const shown = adding ? blank : { ...track(), ...(present && { rounds: asRounds(present) }) };
  const save = (edit) => decide({ verb: adding ? "add" : "accept", edit }, adding ? "added" : "edited");
  state.form = editor(state, shown, at, onShownItem(save), askToCancel);
  changed("detail");
  state.form.elements[focus].focus();
}

export function setFix(fixedAt) {
  const from = raisedAt();
  if (fixedAt <= from) throw new Error("choose a push after the round in which it was raised (l)");
  const present = presence(track()).map((_, at) => from <= at && at < fixedAt);
  const said = fixedAt < present.length ? `fixed in round ${state.pull.rounds[fixedAt].number}` : "never fixed";
  return decide({ verb: "accept", edit: { present } }, said);
}

export function startMerge() {
  const targets = state.pull.targets.filter((name) => name !== state.item.name);
  if (!targets.length) throw new Error("this pull request has no other defect");
  state.targets = targets;
  changed("detail");
}

// What a digit does: it picks a merge target, ticks a defect, or adopts a labeller's answer.
export function choose(at) {
  if (state.targets) return state.targets[at] && decide({ verb: "merge", into: state.targets[at] }, "merged");
  if (!isFinding(state.item)) return state.session.settles && decide({ verb: "adopt", adopt: at }, "settled");
  const { entries } = finding();
  const isTicked = (entry, place) => (state.ticks ?? proposed()).includes(entry.id) !== (place === at);
  const ticks = entries.filter(isTicked).map((entry) => entry.id);
  state.ticks = String(ticks) === String(proposed()) ? null : ticks;
  changed("detail");
}

async function status(publish) {
  notify(publish ? "Publishing…" : "Counting…");
  const answer = await (publish ? ask("publish", {}) : ask("status"));
  notify("");
  if (publish) countStep();
  showStatus(answer, publish, onShownItem(() => (closeDialog(), status(true))));
}
export const openStatus = leaving(() => status(false));
