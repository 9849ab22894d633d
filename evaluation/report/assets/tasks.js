// The list of tasks, filtered by the figure that the reader came from.
const PAGE_SIZE = 100;
const OVER_THE_PULL = ["caught", "caught alone", "never caught"];
const ANSWERS = [...OVER_THE_PULL, "found", "missed", "found alone", "right state", "wrong state", "New", "Open", "Resolved", "Reopened"];

function answerFits(wanted, [id, state, , , answer], rivals) {
  const found = answer !== "missed";
  if (wanted === "found") return found;
  if (wanted === "right state") return answer === state;
  if (wanted === "wrong state") return found && answer !== state;
  if (wanted !== "found alone") return !wanted || answer === wanted;
  return found && !rivals().some((rival) => rival?.defects.some((other) => other[0] === id && other[4] !== "missed"));
}

function catchFits(wanted, [id, , , , caught], rivals) {
  if (wanted !== "caught alone") return caught === (wanted === "caught");
  return caught && !rivals().some((rival) => rival?.raised.some((other) => other[0] === id && other[4]));
}

function resultFits(listing, reviewer, place, query) {
  const result = reviewer.results[place];
  if (!result || (query.scope === "counted" && !result.counted)) return false;
  if (query.show && !Object.hasOwn(result.counts, query.show)) return false;
  if (!(query.state || query.severity || query.category || query.visibility || query.answer)) return true;
  const labelled = ([, , severity, category]) =>
    (!query.severity || severity === query.severity) && (!query.category || category === query.category);
  // A defect is caught once for the whole pull request, and is listed under the round that raised it.
  const raised = result.raised.filter((defect) => !query.visibility || defect[5] === query.visibility);
  const rivals = () => listing.reviewers.filter((one) => one.contends && one !== reviewer).map((one) => one.results[place]);
  if (OVER_THE_PULL.includes(query.answer) && !query.state) {
    return raised.some((defect) => labelled(defect) && catchFits(query.answer, defect, rivals));
  }
  return result.defects.some((defect) => {
    const [id, state] = defect, whole = raised.find((one) => one[0] === id);
    return (
      labelled(defect) &&
      (!query.state || (query.state === "carried over" ? state !== "New" : state === query.state)) &&
      (!query.visibility || whole) &&
      (OVER_THE_PULL.includes(query.answer) ? whole && catchFits(query.answer, whole, rivals) : answerFits(query.answer, defect, rivals))
    );
  });
}

function taskFits(task, query) {
  return (
    (!query.language || task.language === query.language) &&
    (!query.repo || task.repo === query.repo) &&
    (!query.round || String(task.round) === query.round) &&
    `${task.pr} ${task.task_id} ${task.title}`.toLowerCase().includes((query.search ?? "").toLowerCase())
  );
}

const rounded = (count) => +count.toFixed(1);

function figureCell(listing, reviewer, place) {
  const result = reviewer.results[place];
  const figure = listing.leading ? reviewer.leading[listing.tasks[place].task_id] : result?.f_beta;
  const status = result?.status === "failed" || (result?.status === "unscored" && !listing.leading);
  return element("td", { class: "shaded", style: `--rate: ${figure ?? 0}` }, result && (status ? chip(result.status) : (figure?.toFixed(2) ?? "-")));
}

// The columns after the task's own, each as a heading and a function from a task's place to its cell.
function figureColumns(listing, reviewers, counted) {
  const figure = (reviewer) => (place) => figureCell(listing, reviewer, place);
  if (reviewers.length !== 1) return reviewers.map((one) => [badge(listing, one.name), figure(one)]);
  const count = (read) => (place) => element("td", {}, read(reviewers[0].results[place]));
  const total = (name) => count((result) => (result[name] == null ? "" : rounded(result[name])));
  return [
    ...(counted ? [[counted[0].toUpperCase() + counted.slice(1), count((result) => rounded(result.counts[counted]))]] : []),
    [listing.leading ?? listing.measure, figure(reviewers[0])],
    ...(listing.judged ? [["TP", total("tp")], ["FP", total("fp")], ["FN", total("fn")]] : []),
  ];
}

function taskTable(listing, query) {
  const reviewers = listing.reviewers.filter((reviewer) => !query.reviewer || reviewer.name === query.reviewer);
  const places = [...listing.tasks.keys()].filter(
    (place) => taskFits(listing.tasks[place], query) && reviewers.some((one) => resultFits(listing, one, place, query)),
  );
  const counts = reviewers.length === 1 ? places.map((place) => reviewers[0].results[place].counts[query.show]) : [];
  const counted = typeof counts[0] === "number" && query.show;
  const columns = figureColumns(listing, reviewers, counted);
  const row = (place) => {
    const task = listing.tasks[place];
    const href = address("pull", { pr: task.pr, task: task.task_id, reviewer: query.reviewer });
    const onclick = () => amendAddress({ at: task.task_id });
    return element("tr", {},
      element("th", { scope: "row" }, element("a", { href, onclick, "data-target": task.task_id === query.at && "" }, task.pr)),
      element("td", { class: "words" }, task.control && chip("control"), task.title),
      element("td", {}, task.round),
      element("td", {}, task.language),
      columns.map(([, cell]) => cell(place)),
    );
  };
  const headers = ["Pull request", "Title", "Round", "Language", ...columns.map(([heading]) => heading)].map((text, column) =>
    element("th", { scope: "col", class: column < 2 && "words" }, text),
  );
  const length = Math.max(+query.rows || 0, PAGE_SIZE);
  const shown = table(headers, places.slice(0, length).map(row));
  const showMore = () => {
    const body = shown.querySelector("tbody");
    const added = places.slice(body.rows.length, body.rows.length + PAGE_SIZE).map(row);
    body.append(...added);
    added[0].querySelector("a").focus();
    more.hidden = body.rows.length === places.length;
    amendAddress({ rows: body.rows.length });
  };
  const more = element("button", { type: "button", hidden: places.length <= length, onclick: showMore }, "Show more");
  const legend = reviewers.length > 1 && element("p", { class: "note" }, `${listing.leading ?? listing.measure} on each task: `,
    reviewers.map((one) => [badge(listing, one.name), one.name, " \u2003"]));
  const sum = counted && note(`In all, ${counted}: ${rounded(counts.reduce((a, b) => a + b))}.`);
  return { total: places.length, rows: element("div", {}, sum, legend, shown, element("p", {}, more)) };
}

function tasksView(listing, query) {
  const { language, repo, round, state, severity, category, visibility } = listing.labels;
  const menus = [
    ["reviewer", "Reviewer", listing.reviewers.map((reviewer) => reviewer.name)],
    ["language", "Language", language],
    ["repo", "Repository", repo],
    ["round", "Round", round],
    ["show", "Tasks with", listing.shown],
    ["state", "Defect's state", [...state, "carried over"]],
    ["severity", "Severity", severity],
    ["category", "Category", category],
    ["visibility", "Visibility", visibility],
    ["answer", "Reviewer's answer", ANSWERS],
    ["scope", "In the figures", ["counted"]],
  ];
  const option = (name, value) => element("option", { value, selected: query[name] === value }, value || "any");
  const count = element("h3", { role: "status" });
  const results = element("div", {});
  const list = (filters) => {
    const { total, rows } = taskTable(listing, filters);
    count.textContent = plural(total, "task");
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
