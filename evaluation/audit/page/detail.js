// The right-hand pane: a defect with its states and threads, or a finding with the key's entries.
import { h, inline, keyButton, prose } from "./dom.js";

export const ORIGINS = {
  defects: ["", ""],
  disputed: ["disputed", "The linking runs disagreed. It counts only if you accept it."],
  known_false: ["known false", "The key lists this as a false alarm. Accepting makes it a defect."],
  thread: ["no defect", "The annotator made no defect of this thread. Accept it if it raises one."],
  pooled: ["pooled", "An AI reviewer reported this, and a model validated it."],
  queued: ["to validate", "An AI reviewer reported this. Is it a real defect of this change?"],
  added: ["added", "A labeller added this, or accepted it before a refresh."],
  finding: ["", ""],
};
export const OUTCOMES = { accept: "accepted", edit: "edited", reject: "rejected", merge: "merged" };

const where = ({ file, lines }) => (file ? h("p.place", lines ? `${file}:${lines}` : file) : null);
const repeats = ({ title, description }) => description.trim() === title.trim();
const wording = (claim) => [h("h1", inline(claim.title)), where(claim.place), !repeats(claim) && prose(claim.description)];

// Where a title is only the start of a short description, the description serves as both.
function once(claim) {
  const isCut = claim.description.length < 300 && claim.description.startsWith(claim.title.replace(/[.…]+$/, ""));
  return isCut ? { ...claim, title: claim.description } : claim;
}

function states(track, pull, viewed, onRound) {
  const cell = (entry, at) =>
    h(`button.state.${entry?.state ?? "absent"}${at === viewed ? ".viewed" : ""}`, { onclick: () => onRound?.(at) },
      h("small", `round ${pull.rounds[at].number}`), entry?.state ?? "–");
  return h("div.states", track.rounds.map(cell));
}

function labels(track, session) {
  const category = `${track.taxonomy} ${session.categories[track.taxonomy] ?? ""}`.trim();
  return h("p.labels", h("span.tag", category || "no category"), h("span.tag", track.severity || "no severity"),
    h("span.tag", session.visibilities[track.visibility] ?? "visibility unknown"));
}

function threadView(thread) {
  const comment = ({ author, role, body }) =>
    h(role?.includes("author") ? "div.comment.author" : "div.comment", h("small", h("b", author), ` ${role ?? ""}`), prose(body));
  return h("div.thread", h("h3", `Round ${thread.round}`, thread.file && ` · ${thread.file}`), thread.comments.map(comment));
}

function context(pull, threads) {
  return [
    threads.length > 0 && h("details", h("summary", `Other threads (${threads.length})`), threads.map(threadView)),
    pull.description && h("details", h("summary", "The pull request's description"), prose(pull.description)),
  ];
}

const heading = (item, pull) =>
  h("p.about", item.outcome && h(`span.tag.${item.outcome}`, OUTCOMES[item.outcome]), item.settled && h("span.tag.settled", "settled"), h("b", item.pr), ` ${pull.title ?? ""}`);

const said = ({ outcome, into }, pull) => (into ? `merged it into “${pull.subjects[into]?.track.title ?? into}”` : `${OUTCOMES[outcome]} it`);

function answer(decision, at, { pull, session }, onChoose) {
  const { labeller, outcome, track } = decision;
  const details = outcome === "accept" && [h("p", track.title), labels(track, session), states(track, pull)];
  return h("div.choice", h("p", h("button", { onclick: () => onChoose(at) }, h("kbd", at + 1), h("b", labeller), ` ${said(decision, pull)}`)), details);
}

const settlement = (text, onReopen) =>
  h("p.note.settled", `Settled: ${text}. That holds, whatever the labellers say. `, keyButton("x", "reopen", onReopen));

const evidenceOf = ({ item, pull }) => pull.threads.filter((thread) => pull.subjects[item.name].track.threads.includes(thread.id));
export const evidenceView = (state) => evidenceOf(state).map(threadView);

export function defectView(state, { onRound, onChoose, onReopen }) {
  const { item, pull, session, viewed } = state;
  const { track, doubts, note, into, others, settlements } = pull.subjects[item.name];
  const evidence = evidenceOf(state);
  const duplicates = Object.values(pull.subjects).filter((other) => other.into === item.name);
  const fix = pull.fixes.find((each) => each.sha === track.fix);
  const quoted = evidence.some((thread) => thread.comments[0].body.trim() === track.description.trim());
  return [
    heading(item, pull),
    wording(quoted ? { ...track, description: track.title } : track),
    labels(track, session),
    states(track, pull, viewed, onRound),
    item.settled && settlement(settlements.map((each) => `${each.labeller} ${said(each, pull)}`).join(", "), onReopen),
    [ORIGINS[item.origin][1], note].map((text) => text && h("p.note", text)),
    doubts.map((doubt) => h("p.note.doubt", doubt)),
    into && h("p.note", `Merged into “${pull.subjects[into]?.track.title ?? into}”.`),
    duplicates.map((other) => h("p.note", `Takes the evidence and rounds of “${other.track.title}”.`)),
    others.map((other, at) => answer(other, at, state, onChoose)),
    fix && h("div.thread", h("h3", `The fix, ${fix.sha.slice(0, 10)}`), h("div.comment", prose(fix.message))),
    evidence.map(threadView),
    context(pull, pull.threads.filter((thread) => !evidence.includes(thread))),
  ];
}

export function findingView({ item, pull, ticks }, { onChoose, onReopen }) {
  const claim = pull.findings[item.name];
  const isTicked = (each) => ticks?.includes(each.id) ?? each.same;
  const isStored = item.outcome && !ticks;
  const vote = ({ who, same, why }) => h("small.vote", `${who}: ${same === null ? "has not compared these" : same ? "same" : "no match"}`, why && `. ${why}`);
  const entry = (each, at) =>
    h(`label.choice${!isTicked(each) ? "" : isStored ? ".chosen" : ".proposed"}`,
      h("p", at < 9 && h("kbd", at + 1), h("input", { type: "checkbox", checked: isTicked(each), onchange: () => onChoose(at) }), h("b", inline(each.title))),
      each.when && h("p", h("small.when", each.when)), where(each.place), !repeats(each) && prose(each.description), each.votes.map(vote));
  const unsaved = ticks ? "Your ticks are not saved; a saves them." : "Not confirmed yet; a saves the ticks as they are.";
  return [
    heading(item, pull),
    wording(once(claim)),
    h("p.labels", h("span.tag", `round ${pull.rounds[claim.at].number}`), claim.state && h("span.tag", `says ${claim.state}`)),
    item.settled && settlement(`${claim.settlers.join(", ")} ruled on it`, onReopen),
    h("h3", "Which of these is the same problem?"),
    !isStored && h(ticks ? "p.note.unsaved" : "p.note", unsaved),
    claim.entries.map(once).map(entry),
    context(pull, []),
  ];
}

export function mergeView(targets, pull, onChoose) {
  const choice = (name, at) => {
    const { track } = pull.subjects[name];
    return h("button.choice", { onclick: () => onChoose(at) }, h("p", at < 9 && h("kbd", at + 1), h("b", inline(track.title))), where(track.place));
  };
  return [h("h3", "The same problem as…"), targets.map(choice)];
}
