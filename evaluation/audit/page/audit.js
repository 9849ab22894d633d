// The queue, the keys, and what each of them does.
import { ask, pullRequest } from "./api.js";
import { ORIGINS, defectView, evidenceView, findingView, mergeView } from "./detail.js";
import { showDiff } from "./diff.js";
import { byId, fill, h, keyButton } from "./dom.js";
import { editor, pickLine, presence } from "./editor.js";
import { statusView } from "./status.js";

const NEARBY = 60; // lines of the queue drawn on either side of the current one
const NOWHERE = { file: "", lines: "", spans: [] };
const state = { session: null, verdicts: false, item: null, pull: null, viewed: 0, form: null, targets: null, history: [] };

const isFinding = (item) => item.origin === "finding";
const listed = (verdicts = state.verdicts) => state.session.queue.filter((item) => isFinding(item) === verdicts);
const track = () => state.pull.subjects[state.item.name].track;
const finding = () => state.pull.findings[state.item.name];
const raisedAt = () => (isFinding(state.item) ? finding().at : track().rounds.findIndex(Boolean));
const notify = (text, kind = "") => Object.assign(byId("notice"), { textContent: text, className: kind });

// Keys typed ahead wait their turn, so each acts on the item that follows. An error drops those still waiting.
let waiting = [];
async function inTurn(action) {
  if (waiting.push(action) > 1) return;
  document.body.ariaBusy = "true";
  try {
    for (; waiting.length; waiting.shift()) await waiting[0]();
  } catch (error) {
    waiting = [];
    notify(error.message, "error");
  }
  document.body.ariaBusy = "false";
}
const queued = (action) => (...given) => inTurn(() => action(...given));

async function show(item) {
  const pull = item && (await pullRequest(item.pr));
  Object.assign(state, { item, pull, form: null, targets: null });
  if (item && !isFinding(item)) {
    const resolved = track().rounds.findIndex((entry) => entry?.state === "Resolved");
    state.viewed = resolved < 0 ? Math.min(raisedAt() + 1, pull.rounds.length - 1) : resolved;
  }
  if (item) state.verdicts = isFinding(item);
  drawQueue();
  drawCode();
  drawDetail();
  byId("detail").scrollTop = 0;
  byId("detail").focus(); // so that Space scrolls it
  const next = following().find((other) => other.pr !== item?.pr);
  if (next) pullRequest(next.pr);
}

function following() {
  const items = listed();
  const at = items.indexOf(state.item);
  return [...items.slice(at + 1), ...items.slice(0, at + 1)].filter((item) => !item.outcome);
}

function drawQueue() {
  const items = listed();
  const done = (of) => of.filter((item) => item.outcome).length;
  const tab = (verdicts, name) =>
    h("button", { ariaPressed: String(verdicts === state.verdicts), onclick: queued(() => openTab(verdicts)) },
      name, h("small", `${done(listed(verdicts))} / ${listed(verdicts).length}`));
  const line = (item) =>
    h(`li.${item.outcome ?? "open"}`, { ariaCurrent: String(item === state.item), onclick: queued(() => show(item)) },
      h("span", item.title), h("small", item.doubtful && h("span.tag.doubt", "doubtful"),
        ORIGINS[item.origin][0] && h(`span.tag.${item.origin}`, ORIGINS[item.origin][0]), item.pr));
  const at = items.indexOf(state.item);
  fill(byId("tabs"), tab(false, "Defects"), tab(true, "Verdicts"));
  Object.assign(byId("done"), { max: items.length || 1, value: done(items) });
  fill(byId("queue"), items.slice(Math.max(at - NEARBY, 0), at + NEARBY).map(line));
  byId("queue").querySelector("[aria-current=true]")?.scrollIntoView({ block: "center" });
}

function drawCode() {
  const { item, pull, viewed } = state;
  byId("pushed").hidden = byId("raised").hidden = !item;
  if (!item) return;
  const { place, rounds, fix } = isFinding(item) ? finding() : track();
  const [raised, round] = [pull.rounds[raisedAt()], pull.rounds[viewed]];
  const mended = pull.fixes.find((each) => each.sha === fix);
  byId("pushed").hidden = isFinding(item) || !(mended || pull.rounds.length > 1);
  const onPick = (...line) => state.form && pickLine(state.form, ...line);
  showDiff(byId("raised"), [h("b", `Round ${raised.number}`), " as reviewed"], raised.whole, place, { onPick });
  if (mended) showDiff(byId("pushed"), [h("b", "The fix"), ` ${mended.message.split("\n")[0]}`], mended.files, { ...place, spans: [] });
  else if (!byId("pushed").hidden) {
    const before = rounds.slice(0, viewed).findLast(Boolean);
    const subjects = round.messages.map((message) => message?.split("\n")[0]).join(" · ");
    const heading = [h("b", `The push of round ${round.number}`), ` ${subjects}`];
    showDiff(byId("pushed"), heading, round.pushed, before?.place ?? place, { old: Boolean(before) });
  }
}

function drawDetail() {
  const { item, form, targets, pull, session } = state;
  const empty = session.settles ? "The labellers differ on nothing here." : state.verdicts ? "No verdicts yet; run mcr review and mcr judge." : "No defects.";
  const view = () => (isFinding(item) ? findingView(state, queued(choose)) : defectView(state, queued(viewRound)));
  fill(byId("detail"), !item ? h("p.note", empty) : form ? [form, evidenceView(state)] : [targets && mergeView(targets, pull, queued(choose)), view()]);
  fill(byId("keys"), buttons(form || targets ? CANCEL : itemKeys()));
}

const buttons = (keys) => keys.map(([[key], label, action]) => keyButton(key === "Escape" ? "Esc" : key, label, queued(action)));

async function store(item, action) {
  const { pr } = item;
  const labels = await ask("decide", { pr, name: item.name, ...action });
  Object.assign(await pullRequest(pr), labels);
  const queue = state.session.queue;
  const fresh = new Map(labels.items.map((each) => [each.name, each]));
  const kept = queue.filter((each) => each.pr !== pr || (Object.assign(each, fresh.get(each.name)) && fresh.delete(each.name)));
  kept.splice(kept.indexOf(item) + 1, 0, ...fresh.values());
  state.session.queue = kept;
  return [...fresh.values()];
}

async function decide(action, said) {
  const { item } = state;
  const added = await store(item, action);
  const decided = (action.verb === "add" && added.at(-1)) || item;
  state.history.push(decided);
  const next = item.outcome ? following()[0] : item;
  notify(next ? `Stored: ${said}. u undoes it.` : "All decided. p publishes.");
  await show(next ?? decided);
}

async function undo() {
  const item = state.item?.outcome ? state.item : state.history.pop();
  if (!item) return notify("Nothing to undo.");
  state.history = state.history.filter((each) => each !== item);
  await store(item, { verb: "withdraw" });
  notify("Withdrawn.");
  await show(state.session.queue.includes(item) ? item : (following()[0] ?? listed()[0]));
}

function openEditor(focus, adding = false) {
  const at = raisedAt();
  const rounds = state.pull.rounds.map((_, place) => place >= at && { state: "Open" });
  const blank = { title: "", description: "", taxonomy: "", severity: "", place: NOWHERE, threads: [], rounds };
  const save = (edit) => decide({ verb: adding ? "add" : "accept", edit }, adding ? "added" : "edited");
  state.form = editor(state, adding ? blank : track(), at, queued(save), cancel);
  drawDetail();
  state.form.elements[focus].focus();
}

function cancel() {
  Object.assign(state, { form: null, targets: null });
  drawDetail();
}

function accept() {
  const unlabelled = ["thread", "queued"].includes(state.item.origin) && !track().taxonomy;
  return unlabelled ? openEditor("taxonomy") : decide({ verb: "accept" }, "accepted");
}

function setFix(fixedAt) {
  const from = raisedAt();
  if (fixedAt <= from) throw new Error("choose a push after the round in which it was raised (l)");
  const present = presence(track()).map((_, at) => from <= at && at < fixedAt);
  const said = fixedAt < present.length ? `fixed in round ${state.pull.rounds[fixedAt].number}` : "never fixed";
  return decide({ verb: "accept", edit: { present } }, said);
}

function startMerge() {
  const targets = state.pull.targets.filter((name) => name !== state.item.name);
  if (!targets.length) throw new Error("this pull request has no other defect");
  state.targets = targets;
  drawDetail();
  byId("detail").scrollTop = 0;
}

function choose(at) {
  if (state.targets) return state.targets[at] && decide({ verb: "merge", into: state.targets[at] }, "merged");
  if (!isFinding(state.item)) return state.session.settles && decide({ verb: "adopt", adopt: at }, "settled");
  const entry = finding().entries[at];
  if (entry) entry.same = !entry.same;
  drawDetail();
}

function viewRound(at) {
  state.viewed = Math.max(0, Math.min(at, state.pull.rounds.length - 1));
  drawCode();
  drawDetail();
}

function step(by) {
  const items = listed();
  return show(items[items.indexOf(state.item) + by] ?? state.item);
}

function openTab(verdicts) {
  state.verdicts = verdicts;
  return show(listed().find((item) => !item.outcome) ?? listed()[0]);
}

async function showStatus(publish = false) {
  const dialog = byId("dialog");
  notify(publish ? "Publishing…" : "Counting…");
  const status = await (publish ? ask("publish", {}) : ask("status"));
  notify("");
  fill(dialog, statusView(status, queued(() => showStatus(true)), () => dialog.close()));
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("button").focus();
}

const scrollCode = (by) => document.querySelectorAll(".scroll").forEach((pane) => pane.scrollBy(0, (by * pane.clientHeight) / 2));
const toggleContext = () => document.querySelectorAll("aside details").forEach((each) => (each.open = !each.open));
const ticked = () => finding().entries.flatMap((entry, at) => (entry.same ? [at] : []));
const CANCEL = [[["Escape"], "cancel", cancel]];
const GENERAL = [
  [["j", "ArrowDown"], "next", () => step(1)],
  [["k", "ArrowUp"], "previous", () => step(-1)],
  [["u"], "undo", undo],
  [["v"], "defects / verdicts", () => openTab(!state.verdicts)],
  [["p"], "kappa and publish", () => showStatus()],
];
const DEFECT = [
  [["a"], "accept", accept],
  [["r"], "not a defect", () => decide({ verb: "reject" }, "not a defect")],
  [["e"], "edit", () => openEditor("title")],
  [["c"], "category", () => openEditor("taxonomy")],
  [["s"], "severity", () => openEditor("severity")],
  [["m"], "merge", startMerge],
  [["n"], "new defect", () => openEditor("title", true)],
  [["h", "ArrowLeft"], "earlier push", () => viewRound(state.viewed - 1)],
  [["l", "ArrowRight"], "later push", () => viewRound(state.viewed + 1)],
  [["f"], "fixed by this push", () => setFix(state.viewed)],
  [["o"], "never fixed", () => setFix(Infinity)],
];
const FINDING = [
  [["a"], "confirm the ticks", () => decide({ verb: "accept", matches: ticked() }, "confirmed")],
  [["r"], "matches none", () => decide({ verb: "reject" }, "matches none")],
];
const READING = [
  [["J"], "diff down", () => scrollCode(1)],
  [["K"], "up", () => scrollCode(-1)],
  [["t"], "more", toggleContext],
];
const itemKeys = () => (state.item ? [...(isFinding(state.item) ? FINDING : DEFECT), ...READING] : []);

function press(key) {
  if (byId("dialog").open || (state.form && key !== "Escape")) return;
  if (state.item && /^[1-9]$/.test(key)) return choose(key - 1);
  const keys = state.form || state.targets ? CANCEL : [...GENERAL, ...itemKeys()];
  return keys.find(([names]) => names.includes(key))?.[2]();
}

document.addEventListener("keydown", (event) => {
  const typing = state.form && !waiting.length && event.key !== "Escape";
  if (typing || event.ctrlKey || event.metaKey || event.altKey || byId("dialog").open) return;
  if (!/^(\w|Arrow\w+|Escape)$/.test(event.key)) return;
  event.preventDefault();
  // A key that is held down may move, but never decides a run of unseen items.
  if (!event.repeat || (/^([jkhlJK]|Arrow\w+)$/.test(event.key) && !waiting.length)) inTurn(() => press(event.key));
});
window.addEventListener("hashchange", () => location.reload());

inTurn(async () => {
  const session = (state.session = await ask("session"));
  const role = session.settles ? "settling as" : "labelling as";
  fill(byId("who"), session.dataset, session.offline && h("span.tag", "labelled offline"), ` · ${role} `, h("b", session.labeller));
  fill(byId("general"), buttons(GENERAL));
  await openTab(!listed(false).length && listed(true).length > 0);
});
