// The address says what is shown, so every view can be linked to and the back button works.
const VIEWS = new Map([["tasks", tasksView], ["pull", pullView]]);
const overview = document.getElementById("overview");
const explorer = document.getElementById("explorer");
let unpackedListing, lastFigure;

overview.addEventListener("click", (event) => (lastFigure = event.target.closest("a")));

function showOverview(section) {
  const returning = overview.hidden;
  [overview.hidden, explorer.hidden] = [false, true];
  if (!returning) return;
  const target = document.getElementById(section);
  if (lastFigure && (!target || target.contains(lastFigure))) lastFigure.focus();
  else target?.scrollIntoView();
}

async function route() {
  const hash = location.hash;
  const [name, query] = hash.slice(1).split("?");
  if (!VIEWS.has(name)) return showOverview(name);
  unpackedListing ??= unpack(document.getElementById("listing"));
  const [title, ...body] = await VIEWS.get(name)(await unpackedListing, Object.fromEntries(new URLSearchParams(query)));
  if (hash !== location.hash) return;
  const changingRound = Boolean(document.activeElement.closest("nav.tabs"));
  const heading = element("h2", { tabindex: -1 }, title);
  explorer.replaceChildren(heading, element("div", { class: "stack" }, body));
  [overview.hidden, explorer.hidden] = [true, false];
  if (!changingRound) scrollTo(0, 0);
  ((changingRound && explorer.querySelector("[aria-current]")) || heading).focus({ preventScroll: true });
}

addEventListener("hashchange", route);
route();
