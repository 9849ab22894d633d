// One pull request: its defects and problems across the rounds, and one round's answer key, findings and diff.
function entryItem(entry, fix, query) {
  const isTarget = entry.id === query.defect;
  const labels = [entry.place, entry.severity, entry.category, entry.visibility, entry.source && `from ${entry.source}`];
  return element("div", { class: "item", tabindex: isTarget && -1, "data-target": isTarget && "" },
    chip(entry.standing === "defect" ? entry.state : entry.standing),
    element("code", {}, entry.id), " ", element("b", {}, entry.title),
    entry.description !== entry.title && prose(entry.description),
    place(labels.filter(Boolean).join(" · ")),
    fix && fixExcerpt(fix),
  );
}

async function pullView(listing, asked) {
  const holder = [...document.querySelectorAll("script[data-pr]")].find((one) => one.dataset.pr === asked.pr);
  if (!holder) return ["This report has no such pull request"];
  const pull = await unpack(holder), { rounds } = pull;
  const at = Math.max(rounds.findIndex((one) => one.task_id === asked.task), 0), round = rounds[at];
  const order = listing.reviewers.map(({ name }) => name);
  const reviews = round.reviews.toSorted((a, b) => order.indexOf(a.reviewer) - order.indexOf(b.reviewer));
  const query = { ...asked, reviewer: (reviews.find((one) => one.reviewer === asked.reviewer) ?? reviews[0])?.reviewer };
  const ownFiles = parseDiff(round.own_diff);
  const fixes = pull.lives.filter((life) => life.fixes.includes(at)).map((life) => fixOf(life, at, ownFiles));
  const entries = round.entries.map((entry) => entryItem(entry, fixes.find((fix) => fix.id === entry.id), query));
  const tab = (one) => {
    const href = address("pull", { ...query, task: one.task_id, defect: null, finding: null });
    return element("a", { href, "aria-current": one === round && "page" }, `Round ${one.round}`);
  };
  const folded = (title, ...body) => element("details", { class: "card" }, element("summary", {}, element("b", {}, title)), body);
  const comment = (one) => element("div", { class: "item" }, element("b", {}, one.author ?? "deleted account"), place(one.place), prose(one.body));
  return [
    `${query.pr}: ${round.title}`,
    livesCard(listing, pull, at, pull.stories.find((story) => isFollowed(story, query)), query),
    element("nav", { class: "tabs", "aria-label": "Rounds" }, rounds.map(tab)),
    place([round.task_id, round.head_sha?.slice(0, 10), ...round.caveats].filter(Boolean).join(" · ")),
    element("div", { class: "columns" },
      element("div", { class: "stack" },
        card("Answer key", entries.length ? entries : note("No defect is known in this round.")),
        round.description && folded("Description", prose(round.description)),
        round.discussion.length > 0 && folded(`Comments on this round (${round.discussion.length})`, round.discussion.map(comment)),
      ),
      card("Findings", reviews.map((review, number) => reviewItem(listing, review, number, pull, at, query))),
    ),
    diffCard(round, ownFiles, fixes, query),
  ];
}
