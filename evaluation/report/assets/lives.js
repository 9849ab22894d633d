// Each defect's life as a line across the rounds, and under it the line of each problem that the reviewer raised.
const MOST_ROUNDS_IN_WORDS = 7;
const MEANINGS = {
  "in code": "the defect's lines were there, but nobody had raised it",
  repeat: "a second comment on the same problem",
  stale: "raised after the fix",
  echo: "raised after it was shown a person's comment",
  "false fix": "called fixed while it was still there",
  late: "first raised on code that the round did not change",
  unconfirmed: "matches no known defect, and may still be real",
  unreviewed: "matches no known defect, on a head that no person reviewed; not counted",
  "too soon": "raised before the defect's code existed",
  "never raised": "only ever called fixed; not counted",
};

// `steps` holds what each round shows, if anything. The line joins the rounds for which `goesOn` holds to the next.
function line(kind, label, steps, outcome, { now, goesOn, unnoticed = () => false, style }) {
  const cell = (step, at) => {
    const marks = {
      now: at === now, "from-left": at > 0 && goesOn(at - 1), "to-right": at < steps.length - 1 && goesOn(at),
      "unnoticed-left": unnoticed(at - 1), "unnoticed-right": unnoticed(at),
    };
    return element("td", { class: ["step", ...Object.keys(marks).filter((mark) => marks[mark])].join(" ") }, step);
  };
  return element("tr", { class: kind, style },
    element("th", { scope: "row", title: label.at(-1) }, element("div", {}, label)), steps.map(cell), element("td", {}, outcome));
}

function livesCard(listing, pull, now, story, query) {
  const { rounds } = pull, reviewer = listing.reviewers.find(({ name }) => name === query.reviewer), used = new Set();
  const word = (text) => used.add(text) && chip(text);
  const step = (text, at, further) =>
    element("a", { href: address("pull", { ...query, task: rounds[at].task_id, defect: null, finding: null, ...further }), title: `${text} in round ${rounds[at].round}` }, word(text));
  const reviewIn = (at) => rounds[at].reviews.find((one) => one.reviewer === query.reviewer && one.repeat === (story?.repeat ?? 1));

  const problemLine = (problem) => {
    const [first, last] = [problem.mentions[0], problem.mentions.at(-1)], finding = reviewIn(first.at).findings[first.finding];
    const steps = rounds.map((_, at) => problem.mentions.filter((one) => one.at === at).slice(0, 1).map((one) => step(one.word, at, { finding: one.finding + 1 })));
    const outcome = [word(problem.outcome === "caught" ? story.defects[problem.defect] : problem.outcome), problem.late && word("late")];
    const label = [element("code", {}, problem.name), " ", finding.title || finding.description];
    return line("problem", label, steps, outcome, { now, goesOn: (at) => first.at <= at && at < last.at, style: colourOf(reviewer) });
  };
  // With no whole-PR score there are no problems, only the rounds in which the defect was found.
  const foundLine = (life) => {
    const steps = rounds.map((_, at) => reviewIn(at)?.found.includes(life.id) && step("found", at));
    return steps.some(Boolean) && line("problem", [query.reviewer], steps, null, { now, goesOn: () => false });
  };
  const defectLines = (life) => {
    const unnoticed = (at) => at < life.raised && life.in_code.includes(at);
    const steps = rounds.map((round, at) => {
      const state = round.entries.find((entry) => entry.id === life.id)?.state;
      return state ? step(state, at, { defect: life.id, ...(life.fixes.includes(at) && { diff: "own" }) }) : unnoticed(at) && step("in code", at);
    });
    const catchers = new Set(pull.stories.filter((one) => one.defects[life.id]?.startsWith("caught")).map((one) => one.reviewer));
    const badges = listing.reviewers.filter(({ name }) => catchers.has(name)).map(({ name }) => badge(listing, name));
    const outcome = [story?.defects[life.id] === "missed" && chip("missed"), badges];
    const label = [element("code", {}, life.id), " ", life.title || life.description];
    return [
      line("defect", label, steps, outcome, { now, goesOn: (at) => life.in_code.includes(at), unnoticed }),
      story ? story.problems.filter((problem) => problem.defect === life.id).map(problemLine) : foundLine(life),
    ];
  };

  const defects = pull.lives.filter((life) => life.standing === "defect");
  const others = story?.problems.filter((problem) => !defects.some((life) => life.id === problem.defect)) ?? [];
  const rows = [
    defects.map(defectLines),
    others.length > 0 && line("defect", ["Its problems that match no defect"], rounds.map(() => null), null, { now, goesOn: () => false }),
    others.map(problemLine),
  ];
  const crowded = rounds.length > MOST_ROUNDS_IN_WORDS;
  const headers = ["Defects, and the reviewer's problems", ...rounds.map(({ round }) => (crowded ? round : `Round ${round}`)), "Outcome"];
  const explained = [...used].filter((text) => crowded || MEANINGS[text]).map((text) => [chip(text), MEANINGS[text], " \u2003"]);
  return card("Across the rounds",
    pickers(listing, pull, query),
    defects.length + others.length > 0
      ? table(headers.map((text) => element("th", { scope: "col" }, text)), rows, { class: `life ${crowded ? "crowded" : ""}` })
      : note("No defect is known, and this reviewer raised no problem."),
    note(story ? "The numbers after a defect are the reviewers that caught it." : "This reviewer has no score over this whole pull request, so its findings are not joined into problems."),
    note(explained),
  );
}

function pickers(listing, pull, query) {
  const reviews = pull.rounds[0].reviews, names = listing.reviewers.map(({ name }) => name);
  const repeats = reviews.filter((one) => one.reviewer === query.reviewer).map((one) => String(one.repeat));
  const picker = (name, label, values) =>
    element("label", {}, label,
      element("select", { id: `pick-${name}`, onchange: (event) => choose(event.target, { repeat: null, finding: null, [name]: event.target.value }) },
        values.map((value) => element("option", { value, selected: value === query[name] }, value))));
  return element("div", { class: "pickers" },
    picker("reviewer", "Reviewer", names.filter((name) => reviews.some((one) => one.reviewer === name))),
    repeats.length > 1 && picker("repeat", "Repeat", repeats),
  );
}
