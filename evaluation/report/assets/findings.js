// One round's findings, each with what became of it and why.
const COMMON_WORDS = new Set("about been could does from have here into more should than that them then there this when which will with would".split(" "));
const reason = (label, ...text) => element("p", { class: "reason" }, element("b", {}, label), " ", text);

function wordsOf({ title, description }) {
  const words = `${title ?? ""} ${description ?? ""}`.toLowerCase().match(/[\p{L}\d_]{4,}/gu) ?? [];
  return new Set(words.filter((word) => !COMMON_WORDS.has(word)));
}

// By shared words and by place. It is a hint for the reader, and no part of any score.
function nearestDefect(finding, lives, at) {
  const own = wordsOf(finding);
  const likeness = (life) => {
    const words = wordsOf(life), shared = [...own].filter((word) => words.has(word)), where = life.places[at];
    const sameFile = samePath(finding.file, where.file);
    const apart = sameFile ? Math.min(...finding.spans.map((span) => linesApart(where.spans, ...span))) : Infinity;
    const score = shared.length / Math.sqrt(own.size * words.size || 1) + sameFile * 0.1 + 0.3 / (1 + apart / NEAR_LINES);
    return { life, shared, sameFile, apart, score, isPlaced: finding.file && where.file };
  };
  return lives.map(likeness).toSorted((a, b) => b.score - a.score)[0];
}

function whyUnmatched(finding, review, pull, at) {
  const defects = pull.lives.filter((life) => life.standing === "defect");
  if (pull.rounds[at].control) return reason("Why:", "this commit is a control, with no known defect.");
  if (!defects.length) return reason("Why:", "the answer key holds no defect for this pull request.");
  const { life, shared, sameFile, apart, isPlaced } = nearestDefect(finding, defects, at);
  const distance = apart === 0 ? "the same lines" : apart < Infinity ? `${plural(apart, "line")} away` : "the same file";
  const facts = [isPlaced && (sameFile ? distance : "another file"), shared.length ? `shared words: ${shared.slice(0, 5).join(", ")}` : "no word in common"];
  const compared = `${review.compared} ${review.compared === 1 ? "entry" : "entries"} of the answer key`;
  return [
    reason("Why:", review.compared
      ? `the judge (${review.judge}) compared it with ${compared}, and found none about the same problem.`
      : "this round's answer key holds no defect, and the judge was shown no other round's."),
    reason(`Nearest defect: ${life.id}.`, life.title || life.description, ` (${facts.filter(Boolean).join("; ")})`),
  ];
}

function outcomeChip(finding, round) {
  if (finding.kind !== "unmatched") return chip(finding.paired ? `hit: ${finding.paired}` : finding.kind, finding.kind);
  if (finding.matches.length) return chip(`${finding.matches[0].defect}, which this round does not list`);
  return chip(finding.ruled_wrong || round.control ? "false alarm" : "unconfirmed");
}

function findingItem(finding, number, review, pull, at, query) {
  const round = pull.rounds[at], truth = round.entries.find((entry) => entry.id === finding.paired)?.state;
  const story = pull.stories.find((one) => one.reviewer === review.reviewer && one.repeat === review.repeat);
  const isThis = (mention) => mention.at === at && mention.finding === number;
  const problem = story?.problems.find((one) => one.mentions.some(isThis)), word = problem?.mentions.find(isThis).word;
  const isTarget = isFollowed(review, query) && query.finding === String(number + 1);
  return element("div", { class: "item", tabindex: isTarget && -1, "data-target": isTarget && "" },
    outcomeChip(finding, round),
    truth && truth !== finding.state ? chip(`says ${finding.state}, is ${truth}`, "missed") : chip(`says ${finding.state}`),
    MEANINGS[word] && chip(word),
    problem && [element("code", {}, problem.name), " "],
    element("b", {}, finding.title),
    finding.description !== finding.title && prose(finding.description),
    prose(finding.state_reason),
    place(finding.place),
    finding.matches.map((one) => reason(`Judge: same as ${one.defect} (${one.confidence.toFixed(2)}).`, one.reason)),
    ["unmatched", "valid"].includes(finding.kind) && !finding.matches.length && whyUnmatched(finding, review, pull, at),
    finding.ruling != null && reason("Judge's ruling:", finding.ruling),
  );
}

const isFollowed = (review, query) => review.reviewer === query.reviewer && review.repeat === (+query.repeat || 1);

function reviewItem(listing, review, number, pull, at, query) {
  const repeated = pull.rounds[at].reviews.some((other) => other.reviewer === review.reviewer && other !== review);
  const { cost, seconds } = review.usage ?? {}, open = isFollowed(review, query);
  const facts = [listing.judged && review.reason, ...review.notes, cost != null && `$${cost.toFixed(4)}`, seconds >= 0.05 && `${seconds.toFixed(1)} s`];
  const follow = (event) => {
    if (open) return;
    event.preventDefault();
    choose(event.currentTarget, { reviewer: review.reviewer, repeat: repeated && review.repeat, finding: null });
  };
  const known = review.found.length + review.missed.length;
  return element("details", { class: "item", open },
    element("summary", { id: `review-${number}`, onclick: follow },
      badge(listing, review.reviewer), element("b", {}, review.reviewer), repeated && `, repeat ${review.repeat}`,
      review.status !== "ok" && (listing.judged || review.status === "failed") && chip(review.status),
      review.status !== "unscored" && known > 0 && chip(`found ${review.found.length} of ${known}`),
      chip(plural(review.findings.length, "finding")),
    ),
    open && [
      note(facts.filter(Boolean).join(" · ")),
      review.oracles.map(note),
      review.findings.map((finding, which) => findingItem(finding, which, review, pull, at, query)),
      review.missed.length > 0 && element("div", { class: "item" }, chip("missed"), review.missed.join(", ")),
    ],
  );
}
