// Starting the page.
import { ask } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { generalButtons } from "./keys.js";
import { openTab } from "./moving.js";
import "./panes.js";
import { listed, state } from "./state.js";
import { inTurn } from "./turns.js";

window.addEventListener("hashchange", () => location.reload());

inTurn(async () => {
  const session = (state.session = await ask("session"));
  const role = session.settles ? "settling as" : "labelling as";
  fill(byId("who"), session.dataset, session.offline && h("span.tag", "labelled offline"), ` · ${role} `, h("b", session.labeller));
  fill(byId("general"), generalButtons());
  await openTab(!listed(false).length && listed(true).length > 0);
});
