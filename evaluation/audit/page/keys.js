// Each key, and the button that does the same.
import { accept, choose, openEditor, openStatus, redo, reject, reopen, setFix, startMerge, undo, withdraw } from "./deciding.js";
import { isDialogOpen } from "./dialogs.js";
import { keyButton } from "./dom.js";
import { askToCancel, openTab, step, viewRound } from "./moving.js";
import { isFinding, state } from "./state.js";
import { asSeenNow, inTurn, isBusy, onShownItem, queued } from "./turns.js";

const scrollCode = (by) => document.querySelectorAll(".scroll").forEach((pane) => pane.scrollBy(0, (by * pane.clientHeight) / 2));
const toggleContext = () => document.querySelectorAll("aside details").forEach((each) => (each.open = !each.open));

const GENERAL = [
  [["j", "ArrowDown"], "next", () => step(1)],
  [["k", "ArrowUp"], "previous", () => step(-1)],
  [["u"], "undo", undo],
  [["U"], "redo", redo],
  [["v"], "defects / verdicts", () => openTab(!state.verdicts)],
  [["p"], "publish", openStatus],
];
const DEFECT = [
  [["a"], "accept", accept],
  [["r"], "not a defect", reject],
  [["e"], "edit", () => openEditor("title")],
  [["c"], "category", () => openEditor("taxonomy")],
  [["s"], "severity", () => openEditor("severity")],
  [["i"], "visibility", () => openEditor("visibility")],
  [["m"], "merge", startMerge],
  [["n"], "new defect", () => openEditor("title", { adding: true })],
  [["h", "ArrowLeft"], "earlier push", () => viewRound(state.viewed - 1)],
  [["l", "ArrowRight"], "later push", () => viewRound(state.viewed + 1)],
  [["f"], "fixed by this push", () => setFix(state.viewed)],
  [["o"], "never fixed", () => setFix(Infinity)],
];
const FINDING = [
  [["a"], "confirm the ticks", accept],
  [["r"], "matches none", reject],
];
const READING = [
  [["J"], "diff down", () => scrollCode(1)],
  [["K"], "up", () => scrollCode(-1)],
  [["t"], "more", toggleContext],
];
const STORES_NOTHING = /^([ecsimnhlJKt]|Arrow\w+|Escape)$/;
const CANCEL = [["Escape"], "cancel", askToCancel];
const WITHDRAW = [["w"], "withdraw", withdraw];
const REOPEN = [["x"], "reopen", reopen];

function itemKeys() {
  const { item, form, targets, ticks } = state;
  if (!item) return [];
  if (form || targets) return [CANCEL];
  return [...(isFinding(item) ? FINDING : DEFECT), ...READING, item.outcome && WITHDRAW, item.settled && REOPEN, ticks && CANCEL].filter(Boolean);
}

const buttons = (keys, wrap) => keys.map(([[key], label, action]) => keyButton(key === "Escape" ? "Esc" : key, label, wrap(() => action())));
export const generalButtons = () => buttons(GENERAL, queued);
export const itemButtons = () => buttons(itemKeys(), onShownItem);

// Keys that store nothing may be typed ahead. The others count only for the item that was on screen.
function press(key, isStillShown) {
  if (isDialogOpen() || (state.form && key !== "Escape")) return;
  const bound = (keys) => keys.find(([names]) => names.includes(key))?.[2];
  const general = !state.targets && bound(GENERAL);
  if (general) return general();
  const action = state.item && /^[1-9]$/.test(key) ? () => choose(key - 1) : bound(itemKeys());
  return action && (STORES_NOTHING.test(key) || isStillShown()) && action();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.repeat && event.target.matches("button")) event.preventDefault();
  const typing = state.form && event.key !== "Escape";
  if (typing || event.ctrlKey || event.metaKey || event.altKey || isDialogOpen()) return;
  if (!/^(\w|Arrow\w+|Escape)$/.test(event.key)) return;
  event.preventDefault();
  // A key that is held down may move, but never decides a run of unseen items.
  if (event.repeat && (isBusy() || !/^([jkhlJK]|Arrow\w+)$/.test(event.key))) return;
  const isStillShown = asSeenNow();
  inTurn(() => press(event.key, isStillShown));
});
