// The address says what is shown, so every view can be linked to. Each step of the history remembers its scroll position.
const VIEWS = new Map([["tasks", tasksView], ["pull", pullView]]);
const overview = document.getElementById("overview");
const explorer = document.getElementById("explorer");
let unpackedListing, lastFigure, drawing = false;

function currentAddress() {
  const [name, query] = location.hash.slice(1).split(/\?(.*)/);
  return [name, Object.fromEntries(new URLSearchParams(query))];
}

// Changes the address without adding a step to the history.
function amendAddress(changes) {
  const [name, query] = currentAddress();
  history.replaceState(history.state, "", address(name, { ...query, ...changes }));
}

// Draws the view again after a choice. The control that made it stays where it is on the screen.
async function choose(control, changes) {
  const top = control.getBoundingClientRect().top;
  amendAddress(changes);
  await draw();
  const again = document.getElementById(control.id);
  again.focus({ preventScroll: true });
  scrollBy(0, again.getBoundingClientRect().top - top);
}

async function draw() {
  const hash = location.hash, [name, query] = currentAddress();
  drawing = true;
  unpackedListing ??= unpack(document.getElementById("listing"));
  const [title, ...body] = await VIEWS.get(name)(await unpackedListing, query);
  drawing = false;
  if (hash !== location.hash) return false;
  explorer.replaceChildren(element("h2", { tabindex: -1 }, title), element("div", { class: "stack" }, body));
  [overview.hidden, explorer.hidden] = [true, false];
  return true;
}

function showOverview(section, scrolled) {
  const returning = overview.hidden;
  [overview.hidden, explorer.hidden] = [false, true];
  if (scrolled === undefined) return (document.getElementById(section) ?? document.body).scrollIntoView();
  if (returning) lastFigure?.focus({ preventScroll: true });
  scrollTo(0, scrolled);
}

async function route() {
  const [name] = currentAddress(), scrolled = history.state?.scrolled;
  if (!VIEWS.has(name)) return showOverview(name, scrolled);
  const tabs = document.activeElement.closest("nav.tabs"), top = tabs?.getBoundingClientRect().top;
  if (!(await draw())) return;
  const tab = tabs && explorer.querySelector("nav.tabs [aria-current]"), target = explorer.querySelector("[data-target]");
  (tab || target || explorer.querySelector("h2")).focus({ preventScroll: true });
  if (scrolled !== undefined) scrollTo(0, scrolled);
  else if (tab) scrollBy(0, tab.parentNode.getBoundingClientRect().top - top);
  else if (target) target.scrollIntoView({ block: "center" });
  else scrollTo(0, 0);
}

const rememberScroll = () => drawing || history.replaceState({ scrolled: scrollY }, "");

history.scrollRestoration = "manual";
overview.addEventListener("click", (event) => (lastFigure = event.target.closest("a")));
addEventListener("click", rememberScroll, { capture: true });
addEventListener("scrollend", rememberScroll);
addEventListener("hashchange", route);
route();
