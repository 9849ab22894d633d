// One pull request: each defect's life, and one round's answer key, findings and diff.
const prose = (text) => text && element("p", { class: "text" }, text);
const place = (text) => text && element("div", {}, element("code", {}, text));

function lives(listing, rounds) {
  const defectsOf = (round) => round.entries.filter((entry) => entry.standing === "defect");
  const defects = new Map(rounds.flatMap(defectsOf).map((defect) => [defect.id, defect]));
  const cell = (round, id) => {
    const finders = new Set(round.reviews.filter((review) => review.found.includes(id)).map((one) => one.reviewer));
    const state = defectsOf(round).find((defect) => defect.id === id)?.state;
    const badges = listing.reviewers.filter(({ name }) => finders.has(name)).map(({ name }) => badge(listing, name));
    return element("td", {}, chip(state), badges);
  };
  const rows = [...defects.values()].map(({ id, title, description }) =>
    element("tr", {},
      element("th", { scope: "row", title: title || description }, element("code", {}, id), " ", title || description),
      rounds.map((round) => cell(round, id)),
    ),
  );
  const headers = ["Defect", ...rounds.map(({ round }) => `Round ${round}`)].map((text) => element("th", { scope: "col" }, text));
  const legend = note("Each state is followed by the reviewers that found the defect in that round.");
  return rows.length > 0 && card("The life of each defect", table(headers, rows, { class: "life" }), legend);
}

function entryItem(entry) {
  return element("div", { class: "item" },
    chip(entry.standing === "defect" ? entry.state : entry.standing),
    element("code", {}, entry.id), " ", element("b", {}, entry.title),
    entry.description !== entry.title && prose(entry.description),
    place([entry.place, entry.severity, entry.category, entry.source && `from ${entry.source}`].filter(Boolean).join(" · ")),
  );
}

function findingItem(finding, round) {
  const truth = round.entries.find((entry) => entry.id === finding.paired)?.state;
  const judged = (label, reason) => element("p", { class: "reason" }, element("b", {}, label), " ", reason);
  return element("div", { class: "item" },
    chip(finding.paired ? `hit: ${finding.paired}` : finding.kind, finding.kind),
    truth && truth !== finding.state ? chip(`says ${finding.state}, is ${truth}`, "missed") : chip(`says ${finding.state}`),
    element("b", {}, finding.title),
    finding.description !== finding.title && prose(finding.description),
    prose(finding.state_reason),
    place(finding.place),
    finding.matches.map((one) => judged(`Judge: same as ${one.defect} (${one.confidence.toFixed(2)}).`, one.reason)),
    finding.ruling != null && judged("Judge's ruling:", finding.ruling),
  );
}

function reviewItem(listing, review, round, open) {
  const repeated = round.reviews.some((other) => other.reviewer === review.reviewer && other !== review);
  const { cost, seconds } = review.usage ?? {};
  const facts = [review.reason, ...review.notes, cost != null && `$${cost.toFixed(4)}`, seconds != null && `${seconds.toFixed(1)} s`];
  return element("details", { class: "item", open },
    element("summary", {},
      badge(listing, review.reviewer), element("b", {}, review.reviewer), repeated && `, repeat ${review.repeat}`,
      review.status !== "ok" && chip(review.status),
      review.status !== "unscored" && chip(`found ${review.found.length} of ${review.found.length + review.missed.length}`),
      chip(`${review.findings.length} ${review.findings.length === 1 ? "finding" : "findings"}`),
    ),
    note(facts.filter(Boolean).join(" · ")),
    review.findings.map((finding) => findingItem(finding, round)),
    review.missed.length > 0 && element("div", { class: "item" }, chip("missed"), review.missed.join(", ")),
  );
}

function diffLines(diff, entries) {
  let file = "", number = 0, inHunk = false;
  const labelled = new Set();
  return diff.trimEnd().split("\n").map((text) => {
    const hunk = /^@@ -\d+(?:,\d+)? \+(\d+)/.exec(text);
    if (text.startsWith("diff --git ")) {
      [file, inHunk] = [text.slice(text.lastIndexOf(" b/") + 3), false];
      return element("div", { class: "file" }, text.includes(" b/") ? file : text);
    }
    if (hunk) [number, inHunk] = [+hunk[1], true];
    if (!inHunk && /^(---|\+\+\+) /.test(text)) return null;
    if (hunk || !inHunk || text[0] === "\\") return element("div", { class: "hunk" }, text);
    if (text[0] === "-") return element("div", { class: "removed" }, text);
    const line = number++;
    const here = entries.filter((entry) => entry.file === file && entry.spans.some(([a, b]) => a <= line && line <= b));
    const labels = here.filter((entry) => !labelled.has(entry) && labelled.add(entry)).map((entry) => chip(entry.id, "Open"));
    const classes = `${text[0] === "+" ? "added" : ""} ${here.length ? "marked" : ""}`;
    return element("div", { class: classes, "data-line": line }, text, labels);
  });
}

function diffCard(round) {
  const diffs = [["Whole pull request", round.whole_diff], ["This round's change", round.own_diff]].filter(([, diff]) => diff);
  if (!diffs.length) return card("Diff", note("The dataset holds no diff for this round."));
  // A carried-over defect may be located by the lines of an earlier head.
  const located = round.entries.filter((entry) => entry.state === "New");
  const body = element("div", { class: "diff", tabindex: 0, role: "region", "aria-label": "Diff" });
  const choose = (chosen) => {
    buttons.forEach((button, which) => button.setAttribute("aria-pressed", which === chosen));
    body.replaceChildren(element("section", {}, diffLines(diffs[chosen][1], located)));
  };
  const buttons = diffs.map(([label], which) => element("button", { type: "button", onclick: () => choose(which) }, label));
  choose(0);
  return card("Diff", element("div", { class: "tabs" }, buttons), body);
}

async function pullView(listing, query) {
  const holder = [...document.querySelectorAll("script[data-pr]")].find((one) => one.dataset.pr === query.pr);
  if (!holder) return ["This report has no such pull request"];
  const rounds = await unpack(holder);
  const round = rounds.find((one) => one.task_id === query.task) ?? rounds[0];
  const order = listing.reviewers.map(({ name }) => name);
  const reviews = round.reviews.toSorted((a, b) => order.indexOf(a.reviewer) - order.indexOf(b.reviewer));
  const opened = query.reviewer || reviews[0]?.reviewer;
  const tab = (one) =>
    element("a", { href: address("pull", { ...query, task: one.task_id }), "aria-current": one === round && "page" }, `Round ${one.round}`);
  const folded = (title, ...body) => element("details", { class: "card" }, element("summary", {}, element("b", {}, title)), body);
  const comment = (one) => element("div", { class: "item" }, element("b", {}, one.author ?? "deleted account"), place(one.place), prose(one.body));
  return [
    `${query.pr}: ${round.title}`,
    lives(listing, rounds),
    element("nav", { class: "tabs", "aria-label": "Rounds" }, rounds.map(tab)),
    place([round.task_id, round.head_sha?.slice(0, 10), ...round.caveats].filter(Boolean).join(" · ")),
    element("div", { class: "columns" },
      element("div", { class: "stack" },
        card("Answer key", round.entries.length ? round.entries.map(entryItem) : note("No defect is known in this round.")),
        round.description && folded("Description", prose(round.description)),
        round.discussion.length > 0 && folded(`Comments on this round (${round.discussion.length})`, round.discussion.map(comment)),
      ),
      card("Findings", reviews.map((review) => reviewItem(listing, review, round, review.reviewer === opened))),
    ),
    diffCard(round),
  ];
}
