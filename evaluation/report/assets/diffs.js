// Diffs, with the lines of each defect and the hunk of each fix marked.
const NEAR_LINES = 3;

// Each hunk's lines carry their numbers on both sides. On the side that lacks a line, that is the next line's number.
function parseDiff(diff) {
  const files = [];
  let hunk, before, after;
  for (const text of diff.trimEnd().split("\n")) {
    const start = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(text), paths = /^diff --git "?a\/(.*?)"? "?b\/(.*?)"?\r?$/.exec(text);
    if (text.startsWith("diff --git ") || !files.length) {
      files.push({ from: paths?.[1] ?? "", path: paths?.[2] ?? "", remarks: [], hunks: [] });
      hunk = null;
    }
    if (start) {
      [before, after] = [+start[1], +start[2]];
      files.at(-1).hunks.push((hunk = { header: text, lines: [] }));
    } else if (hunk) {
      hunk.lines.push({ text, before, after });
      if (!"+\\".includes(text[0] ?? " ")) before++;
      if (!"-\\".includes(text[0] ?? " ")) after++;
    } else if (!paths && !/^(---|\+\+\+) /.test(text)) files.at(-1).remarks.push(text);
  }
  return files;
}

const samePath = (a, b) => Boolean(a && b) && (`/${a}`.endsWith(`/${b}`) || `/${b}`.endsWith(`/${a}`));
const linesApart = (spans, first, last = first) => Math.min(...spans.map(([a, b]) => Math.max(a - last, first - b, 0)));

// The hunks of a round's own change that touch the defect's lines, or else the nearest one in its file.
function fixOf(life, at, files) {
  const was = life.places[at - 1];
  const hunks = files.filter((file) => samePath(file.from, was.file) || samePath(file.path, was.file)).flatMap((file) => file.hunks);
  const distance = (hunk) =>
    Math.min(...hunk.lines.filter(({ text }) => /^[-+]/.test(text)).map((line) => linesApart(was.spans, line.before)));
  const touching = hunks.filter((hunk) => distance(hunk) <= NEAR_LINES);
  const nearest = was.spans.length ? hunks.toSorted((a, b) => distance(a) - distance(b)).slice(0, 1) : hunks;
  return { id: life.id, was, isExact: touching.length > 0, hunks: touching.length ? touching : nearest };
}

function hunkLines(hunk, { entries = [], fixes = [], labelled = new Set() }) {
  const fixed = fixes.filter((fix) => fix.hunks.includes(hunk));
  const line = ({ text, after }) => {
    const isGone = /^[-\\]/.test(text), here = isGone ? [] : entries.filter((entry) => linesApart(entry.spans, after) === 0);
    const labels = here.filter((entry) => !labelled.has(entry) && labelled.add(entry));
    const marks = { added: text[0] === "+", removed: text[0] === "-", marked: here.length, fix: fixed.length || here.some((entry) => entry.state === "Resolved") };
    const classes = Object.keys(marks).filter((mark) => marks[mark]).join(" ");
    return element("div", { class: classes, "data-line": !isGone && after }, text,
      labels.map((entry) => chip(entry.state === "Resolved" ? `${entry.id} was here` : entry.id, entry.state === "Resolved" ? "Resolved" : "Open")));
  };
  const labels = fixed.map((fix) => chip(fix.isExact ? `fixes ${fix.id}` : `nearest to ${fix.id}`, "Resolved"));
  return [element("div", { class: `hunk ${fixed.length ? "fix" : ""}` }, hunk.header, labels), hunk.lines.map(line)];
}

function fixExcerpt(fix) {
  if (!fix.was.file) return note("It has no place in the code, so its fix cannot be marked.");
  if (!fix.hunks.length) return note(`This round does not change ${fix.was.file}, so the fix, if any, lies elsewhere.`);
  return [
    note(fix.isExact ? "The change to its lines in this round:" : "No change touches its lines. The nearest in its file:"),
    element("div", { class: "diff excerpt", tabindex: 0 }, element("section", {}, fix.hunks.map((hunk) => hunkLines(hunk, { fixes: [fix] })))),
  ];
}

function diffCard(round, ownFiles, fixes, query) {
  const tabs = [["whole", "Whole pull request", round.whole_diff], ["own", "This round's change", round.own_diff]].filter(([, , diff]) => diff);
  if (!tabs.length) return card("Diff", note("The dataset holds no diff for this round."));
  const [chosen] = tabs.find(([name]) => name === query.diff) ?? tabs[0];
  // Without a whole diff, a carried-over defect may be located by the lines of an earlier head.
  const isLocated = (entry) =>
    entry.state === "Resolved" ? chosen === "whole" && fixes.some((fix) => fix.id === entry.id) : entry.state === "New" || round.whole_diff;
  const labelled = new Set();
  const lines = (file) => {
    const entries = round.entries.filter((entry) => samePath(entry.file, file.path) && isLocated(entry));
    return [
      file.path && element("div", { class: "file" }, file.path),
      file.remarks.map((text) => element("div", { class: "hunk" }, text)),
      file.hunks.map((hunk) => hunkLines(hunk, { entries, fixes, labelled })),
    ];
  };
  const button = ([name, label]) =>
    element("button", { type: "button", id: `diff-${name}`, "aria-pressed": String(name === chosen), onclick: (event) => choose(event.target, { diff: name }) }, label);
  const files = chosen === "own" ? ownFiles : parseDiff(round.whole_diff);
  return card("Diff",
    element("div", { class: "tabs" }, tabs.map(button)),
    element("div", { class: "diff", tabindex: 0, role: "region", "aria-label": "Diff" }, element("section", {}, files.map(lines))),
  );
}
