// Drawing the queue, the code and the detail whenever the state changes.
import { choose, reopen } from "./deciding.js";
import { ORIGINS, defectView, evidenceView, findingView, mergeView } from "./detail.js";
import { showDiff } from "./diff.js";
import { byId, fill, h, inline } from "./dom.js";
import { pickLine } from "./editor.js";
import { itemButtons } from "./keys.js";
import { browse, openTab, viewRound } from "./moving.js";
import { changes, finding, isFinding, listed, raisedAt, state, track } from "./state.js";
import { onShownItem, queued } from "./turns.js";

const NEARBY = 60; // lines of the queue drawn on either side of the current one

function drawQueue() {
  const items = listed();
  const done = (of) => of.filter((item) => item.outcome).length;
  const tab = (verdicts, name) =>
    h("button", { ariaPressed: String(verdicts === state.verdicts), onclick: queued(() => openTab(verdicts)) },
      name, h("small", `${done(listed(verdicts))} / ${listed(verdicts).length}`));
  const line = (item) =>
    h(`li.${item.outcome ?? "open"}`, { ariaCurrent: String(item === state.item), onclick: queued(() => browse(item)) },
      h("span", item.title), h("small", item.settled && h("span.tag.settled", "settled"), item.doubtful && h("span.tag.doubt", "doubtful"),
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
  const empty = session.settles ? "The labellers differ on nothing here." : state.verdicts ? session.whyNoFindings : "No defects.";
  const on = { onRound: onShownItem(viewRound), onChoose: onShownItem(choose), onReopen: onShownItem(() => reopen()) };
  const view = () => (isFinding(item) ? findingView : defectView)(state, on);
  fill(byId("detail"), !item ? h("p.note", inline(empty)) : form ? [form, evidenceView(state)] : [targets && mergeView(targets, pull, on.onChoose), view()]);
  fill(byId("keys"), itemButtons());
  if (form || targets) byId("detail").scrollTop = 0;
}

changes.addEventListener("detail", drawDetail);
changes.addEventListener("round", () => (drawCode(), drawDetail()));
changes.addEventListener("item", () => {
  drawQueue();
  drawCode();
  drawDetail();
  byId("detail").scrollTop = 0;
  byId("detail").focus(); // Space then scrolls it, and Enter presses no button again.
});
