// The list of tasks, filtered by the figure that the reader came from.
const PAGE_SIZE = 100;
const SHOWS = {
  "false alarms": (result) => result.fp > 0,
  duplicates: (result) => result.kinds.includes("duplicate"),
  "known false": (result) => result.kinds.includes("known false"),
  controls: (result, task) => task.control && result.kinds.length > 0,
  failed: (result) => result.status === "failed",
  unscored: (result) => result.status === "unscored",
  "with notes": (result) => result.noted,
};
const ANSWERS = ["found", "missed", "found alone", "right state", "wrong state", "New", "Open", "Resolved", "Reopened"];

function answerFits(wanted, [id, state, , , answer], rivals) {
  const found = answer !== "missed";
  if (wanted === "found") return found;
  if (wanted === "right state") return answer === state;
  if (wanted === "wrong state") return found && answer !== state;
  if (wanted !== "found alone") return !wanted || answer === wanted;
  return found && !rivals().some((rival) => rival?.defects.some((other) => other[0] === id && other[4] !== "missed"));
}

function resultFits(listing, reviewer, place, query) {
  const result = reviewer.results[place];
  if (!result || (query.scope === "counted" && !result.counted)) return false;
  if (Object.hasOwn(SHOWS, query.show) && !SHOWS[query.show](result, listing.tasks[place])) return false;
  if (!(query.state || query.severity || query.category || query.answer)) return true;
  const rivals = () => listing.reviewers.filter((one) => one.contends && one !== reviewer).map((one) => one.results[place]);
  return result.defects.some((defect) => {
    const [, state, severity, category] = defect;
    return (
      (!query.state || (query.state === "carried over" ? state !== "New" : state === query.state)) &&
      (!query.severity || severity === query.severity) &&
      (!query.category || category === query.category) &&
      answerFits(query.answer, defect, rivals)
    );
  });
}

function taskFits(task, query) {
  return (
    (!query.language || task.language === query.language) &&
    (!query.round || String(task.round) === query.round) &&
    `${task.pr} ${task.task_id} ${task.title}`.toLowerCase().includes((query.search ?? "").toLowerCase())
  );
}

function resultCells(result, withCounts) {
  const counts = result && result.status !== "unscored" ? [result.tp, result.fp, result.fn].map((n) => +n.toFixed(1)) : [];
  const shown = result && (result.status === "scored" ? (result.f_beta?.toFixed(2) ?? "-") : chip(result.status));
  const title = counts.length > 0 && `${counts[0]} hits, ${counts[1]} false, ${counts[2]} missed`;
  const figure = element("td", { class: "shaded", style: `--rate: ${result?.f_beta ?? 0}`, title }, shown);
  return [figure, withCounts && [0, 1, 2].map((place) => element("td", {}, counts[place]))];
}

function taskTable(listing, query) {
  const reviewers = listing.reviewers.filter((reviewer) => !query.reviewer || reviewer.name === query.reviewer);
  const single = reviewers.length === 1;
  const places = [...listing.tasks.keys()].filter(
    (place) => taskFits(listing.tasks[place], query) && reviewers.some((one) => resultFits(listing, one, place, query)),
  );
  const row = (place) => {
    const task = listing.tasks[place];
    const href = address("pull", { pr: task.pr, task: task.task_id, reviewer: query.reviewer });
    return element("tr", {},
      element("th", { scope: "row" }, element("a", { href }, task.pr)),
      element("td", { class: "words" }, task.control && chip("control"), task.title),
      element("td", {}, task.round),
      element("td", {}, task.language),
      reviewers.map((reviewer) => resultCells(reviewer.results[place], single)),
    );
  };
  const figures = single ? [listing.measure, "TP", "FP", "FN"] : reviewers.map((one) => badge(listing, one.name));
  const headers = ["Pull request", "Title", "Round", "Language", ...figures].map((text, column) =>
    element("th", { scope: "col", class: column < 2 && "words" }, text),
  );
  const shown = table(headers, places.slice(0, PAGE_SIZE).map(row));
  const showMore = () => {
    const body = shown.querySelector("tbody");
    const added = places.slice(body.rows.length, body.rows.length + PAGE_SIZE).map(row);
    body.append(...added);
    added[0].querySelector("a").focus();
    more.hidden = body.rows.length === places.length;
  };
  const more = element("button", { type: "button", hidden: places.length <= PAGE_SIZE, onclick: showMore }, "Show more");
  const legend = !single && element("p", { class: "note" }, `${listing.measure} on each task: `,
    reviewers.map((one) => [badge(listing, one.name), one.name, " \u2003"]));
  return { total: places.length, rows: element("div", {}, legend, shown, element("p", {}, more)) };
}

function tasksView(listing, query) {
  const { language, round, state, severity, category } = listing.labels;
  const menus = [
    ["reviewer", "Reviewer", listing.reviewers.map((reviewer) => reviewer.name)],
    ["language", "Language", language],
    ["round", "Round", round],
    ["show", "Review", Object.keys(SHOWS)],
    ["state", "Defect's state", [...state, "carried over"]],
    ["severity", "Severity", severity],
    ["category", "Category", category],
    ["answer", "Reviewer's answer", ANSWERS],
    ["scope", "In the figures", ["counted"]],
  ];
  const option = (name, value) => element("option", { value, selected: query[name] === value }, value || "any");
  const count = element("h3", { role: "status" });
  const results = element("div", {});
  const list = (filters) => {
    const { total, rows } = taskTable(listing, filters);
    count.textContent = `${total.toLocaleString("en")} ${total === 1 ? "task" : "tasks"}`;
    results.replaceChildren(rows);
  };
  const refilter = () => {
    const filters = Object.fromEntries(new FormData(form));
    history.replaceState(null, "", address("tasks", filters));
    list(filters);
  };
  const form = element("form", { oninput: refilter, onsubmit: (event) => event.preventDefault() },
    element("label", {}, "Search", element("input", { type: "search", name: "search", value: query.search })),
    menus.map(([name, label, values]) =>
      element("label", {}, label, element("select", { name }, ["", ...values].map((value) => option(name, value)))),
    ),
  );
  list(query);
  return ["Pull requests", card(null, form), card(null, count, results)];
}
