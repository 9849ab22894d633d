// Input is handled one piece at a time, and none of it acts on an item that the labeller has not seen.
import { byId } from "./dom.js";
import { state } from "./state.js";

export const notify = (text, kind = "") => Object.assign(byId("notice"), { textContent: text, className: kind });

let waiting = [];
let steps = 0;
export const isBusy = () => waiting.length > 0;
export const countStep = () => steps++;

// An error drops the input that is still waiting.
export async function inTurn(action) {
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

// Call this when the input arrives. The result tells, at its turn, whether the item is still as it was then.
export function asSeenNow() {
  const [item, stepsThen] = [state.item, steps];
  return () => {
    const isSame = state.item === item && steps === stepsThen;
    if (!isSame) byId("notice").textContent = byId("notice").textContent.replace(TOO_SOON, "") + TOO_SOON;
    return isSame;
  };
}
const TOO_SOON = " A key or click came before this item was shown, and was ignored.";

export const queued = (action) => (...given) => inTurn(() => action(...given));

export const onShownItem = (action) => (...given) => {
  const isStillShown = asSeenNow();
  return inTurn(() => isStillShown() && action(...given));
};

// The second click of a double click may land on the next item, or on another button that has taken the first one's place.
let first = null;
document.addEventListener("click", (event) => {
  if (event.detail < 2) first = { target: event.target, steps };
  else if (first && (isBusy() || !first.target.isConnected || first.steps !== steps)) {
    event.preventDefault();
    event.stopPropagation();
  }
}, { capture: true });
