"""Which figures each table shows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from mcr.evaluation.oracles.human import whole_pr
from mcr.evaluation.oracles.human.grades import PARROT, WHOLE_PR
from mcr.evaluation.oracles.human.grading import MISSED
from mcr.evaluation.oracles.human.rules import RULES
from mcr.evaluation.oracles.human.scores import RunScore, Scores
from mcr.evaluation.oracles.human.slices import Figures
from mcr.evaluation.scoring.ranking import rank_cell, run_marks
from mcr.evaluation.scoring.samples import Share, in_order, share_cell
from mcr.evaluation.scoring.tables import (
    Cell,
    FigureTable,
    Row,
    Where,
    count_cell,
    counted,
    dollars,
    fixed,
    rate_cell,
    whole,
)
from mcr.records.labels import CATEGORY_NAMES, VISIBILITY_NAMES, State
from mcr.settings.parts import names_a_baseline

# A figure's link uses these words to ask the page's list for the tasks behind it.
CARRIED, CAUGHT, NEVER_CAUGHT = "carried over", "caught", "never caught"
UNCONFIRMED, KNOWN_FALSE, DUPLICATES = "unconfirmed findings", "known false findings", "duplicates"
FALSE_POSITIVES, NO_HITS = "findings counted as FP", "findings that are no hit"
PROBLEM_COUNTS = {"unconfirmed": "unconfirmed problems", "false_alarms": "false alarms"}
ON_CONTROLS, FAILED, UNSCORED, WITH_NOTES = "findings on controls", "a failed review", "no score", "notes"
WHOLE_PR_COUNTS = {
    "caught": "defects caught",
    "precision": "problems that caught nothing",
    "early": "defects caught early",
    "comments_per_pr": "comments",
    "repeats": "repeated comments",
    "stale": "stale findings",
    "late": "late problems",
    "fixes_noticed": "fixes noticed",
    "false_fixes": "false fixes",
}
MOST_REPOSITORIES = 12  # Beyond that, their figures are only in the JSON and the CSV file.
Link = Callable[..., Where | None]


def link_to(run: RunScore) -> Link:
    return lambda **filters: {"reviewer": run.reviewer, "scope": "counted", **filters}


def parrot_label(scores: Scores) -> str:
    return "parrot (judged)" if scores.baselines.parrot_source == "run" else "parrot (estimated)"


def unlisted_parrot(scores: Scores) -> RunScore | None:
    parrot = scores.baselines.parrot
    listed = parrot and scores.baselines.parrot_source == "run" and parrot.reviewer in (r.reviewer for r in scores.runs)
    return None if listed else parrot


def is_baseline(run: RunScore) -> bool:
    return names_a_baseline(run.reviewer)


def run_rows(
    scores: Scores, cells: Callable[[RunScore, Link], Iterable[Cell]], *, with_parrot: bool = False
) -> list[Row]:
    rows = [Row(run.reviewer, list(cells(run, link_to(run))), is_baseline(run)) for run in scores.runs]
    if with_parrot and (parrot := unlisted_parrot(scores)):
        rows.append(Row(parrot_label(scores), list(cells(parrot, lambda **_: None)), is_baseline=True))
    return rows


def _f_cell(figures: Figures | None, where: Where | None) -> Cell:
    if not figures:
        return Cell("-")
    counts = f"{whole(figures.tp)} hits, {whole(figures.fp)} other findings, {whole(figures.fn)} missed"
    return rate_cell(figures.f_beta, where, figures.intervals["f_beta"], counts)


def leaderboards(scores: Scores) -> list[FigureTable]:
    """The leaderboard that ranks comes first."""
    tables = [_over_whole_pulls(scores), _by_round(scores)]
    return tables if scores.ranked_by == WHOLE_PR else tables[::-1]


def _marks(run: RunScore, scores: Scores) -> list[str]:
    histories = [each.history for each in scores.runs if not is_baseline(each)] or ["people"]
    marks = run_marks(run, run.history, ["people"] if is_baseline(run) else histories, unsandboxed=run.unsandboxed)
    return marks + [
        f"{counted(count, 'task')} {what}" for what in ("failed", "unscored") if (count := getattr(run, what))
    ]


def _outranks_a_close_one(run: RunScore, scores: Scores) -> bool:
    """Is it ahead of one reviewer beyond noise, and yet within noise of one that is further behind?"""
    behind = [each.reviewer in run.tied_with for each in scores.runs if (each.rank or 0) > (run.rank or math.inf)]
    return behind != sorted(behind, reverse=True)


def _with_ranks(scores: Scores, table: FigureTable) -> FigureTable:
    rows = [
        replace(row, cells=[rank_cell(run), *row.cells], marks=_marks(run, scores))
        for row, run in zip(table.rows, scores.runs, strict=False)
    ]
    rows += [replace(row, cells=[Cell("-"), *row.cells]) for row in table.rows[len(rows) :]]
    note = table.note
    if any(run.tied_with for run in scores.runs):
        note += " A range after a rank gives the places that noise allows."
    if any(_outranks_a_close_one(run, scores) for run in scores.runs):
        note += " Noise is worked out for each pair, so a large gap can be less certain than a small one."
    ranks = [run.rank for run in scores.runs if run.rank and not is_baseline(run)]
    if scores.ranked_by == WHOLE_PR and len(set(ranks)) < len(ranks):
        note += " Equal figures share a rank, and are ordered by fewer comments."
    if any("parrot" in row.name and row.is_baseline for row in rows):
        note += " The parrot reads no code: it repeats the last round's comments."
    return replace(table, title="Leaderboard", headers=["Rank", *table.headers], rows=rows, note=note)


def _whole_pr_cell(figures: whole_pr.WholePr | None, link: Link, name: str, beta: float) -> Cell:
    """The cell links to the tasks that hold what it counts."""
    if not figures or (value := getattr(figures, name)) is None:
        return Cell("-")
    shown = WHOLE_PR_COUNTS.get(name)
    if not whole_pr.measures(beta)[name].is_rate:
        return Cell(fixed(value, 2), link(scope="all", show=shown) if value else None)
    where = link(scope="all", show=shown) if value or name == "precision" else None
    detail = f"{whole(figures.tp)} of {whole(figures.tp + figures.fn)} defects" * (name == "caught")
    return rate_cell(value, where if shown else link(), figures.intervals[name] if name == "f1" else None, detail)


def _whole_pr_table(scores: Scores, title: str, names: Sequence[str], note: str) -> FigureTable:
    """The table is empty where no run has whole-PR figures."""

    def cells(figures: whole_pr.WholePr | None, link: Link) -> list[Cell]:
        return [_whole_pr_cell(figures, link, name, scores.beta) for name in names]

    rows = run_rows(scores, lambda run, link: cells(run.whole_pr, link), with_parrot=True)
    if not any(run.whole_pr for run in scores.runs):
        rows = []
    elif (parrot := scores.baselines.parrot_whole_pr) and not {PARROT, parrot_label(scores)} & {
        row.name for row in rows
    }:
        rows.append(Row(parrot_label(scores), cells(parrot, lambda **_: None), is_baseline=True))
    return FigureTable(title, [whole_pr.measures(scores.beta)[name].label for name in names], rows, note)


def _over_whole_pulls(scores: Scores) -> FigureTable:
    note = (
        "Caught: the share of defects that it raised while they were in the code. Precision: the share of the "
        "distinct problems it raised that caught one; the others may still be real. "
        f"{scores.measure} joins the two, with its 95% interval. A repeat does not lower it, but counts as a comment."
    )
    histories = {run.history for run in scores.runs if not is_baseline(run)}
    if "people" in histories and len(histories) > 1:
        note += " A run that saw people's comments has fewer chances: what they have raised is no catch for it."
    table = _whole_pr_table(scores, "Over whole pull requests", ["caught", "comments_per_pr", "precision", "f1"], note)
    table = replace(table, gauged=table.headers[-1])
    if any(run.cost.per_pr for run in scores.runs):
        costs = [Cell(dollars(0 if run.cost.free else run.cost.per_pr)) for run in scores.runs] + [Cell("-")]
        rows = [replace(row, cells=[*row.cells, cell]) for row, cell in zip(table.rows, costs, strict=False)]
        table = replace(table, headers=[*table.headers, "Cost / PR"], rows=rows)
    return _with_ranks(scores, table) if scores.ranked_by == WHOLE_PR else table


def habits(scores: Scores) -> FigureTable:
    note = (
        "Early: of the defects that people noticed late, those that it raised sooner. Repeats: comments on a problem "
        "that it had raised before. Stale: findings that raise a fixed defect. Late: new problems on code that the "
        "round did not change. Fixes noticed: Resolved said in the round of the fix. False fixes: Resolved said of "
        "a defect that was still there."
    )
    if any(run.history != "own" and run.whole_pr and run.whole_pr.repeats for run in scores.runs):
        note += " Only under --history own is a reviewer shown what it has said, so only there can it avoid a repeat."
    names = ["early", "repeats", "stale", "late", "fixes_noticed", "false_fixes"]
    table = _whole_pr_table(scores, "Habits across rounds", names, note)
    has_later_rounds = any(len(run.slices.round) > 1 for run in scores.runs)
    return replace(table, rows=[row for row in table.rows if has_later_rounds and not row.is_baseline])


def caught_shares(run: RunScore, kind: str) -> dict[str, Share]:
    parts = run.whole_pr.slices[kind] if run.whole_pr else {}
    return {
        label: Share(rate=part.caught, interval=part.intervals["caught"], count=(part.caught or 0) * size, of=size)
        for label, part in parts.items()
        if (size := part.tp + part.fn if isinstance(part, whole_pr.PullFigures) else part.defects)
    }


def caught_by(scores: Scores, kind: str) -> FigureTable:
    """The share of defects caught, by their language, repository, severity, category or visibility."""

    def cells(run: RunScore, link: Link) -> Iterator[Cell]:
        own = caught_shares(run, kind)
        for label in labels:
            share = own.get(label, Share())
            yield share_cell(share, link(scope="all", answer=CAUGHT if share.count else NEVER_CAUGHT, **{kind: label}))

    sizes = {label: share.of for run in reversed(scores.runs) for label, share in caught_shares(run, kind).items()}
    labels = in_order(sizes)
    names = VISIBILITY_NAMES if kind == "visibility" else CATEGORY_NAMES
    headers = [f"{names.get(label, label)} ({whole(sizes[label])})" for label in labels]
    too_many = kind == "repo" and len(labels) > MOST_REPOSITORIES
    rows = run_rows(scores, cells) if len(labels) > 1 and not too_many else []
    return FigureTable(
        f"Caught by {'repository' if kind == 'repo' else kind}", headers, rows, "Defects are in brackets.", shaded=True
    )


def _by_round(scores: Scores) -> FigureTable:
    is_pooled = scores.ranked_by not in (WHOLE_PR, scores.rule)  # The verdicts allow no whole-PR figure.

    def cells(run: RunScore, link: Link) -> list[Cell]:
        return [
            *[rate_cell(run.ranked_on, link())] * is_pooled,
            _f_cell(run, link()),
            rate_cell(run.precision, link(show=FALSE_POSITIVES)),
            rate_cell(run.recall, link(answer=MISSED)),
            count_cell(run.tp, link(answer="found")),
            count_cell(run.fp, link(show=FALSE_POSITIVES)),
            count_cell(run.fn, link(answer=MISSED)),
            *[count_cell(run.tasks, link(scope="all"))] * (not is_pooled),
            count_cell(run.unscored, link(scope="all", show=UNSCORED)),
            count_cell(run.failed, link(scope="all", show=FAILED)),
        ]

    headers = [scores.measure, "Precision", "Recall", "TP", "FP", "FN", "Unscored", "Failed"]
    headers = [f"Pooled {scores.measure}", *headers] if is_pooled else [*headers[:-2], "Tasks", *headers[-2:]]
    note = f"By the {scores.rule} rule. {RULES[scores.rule].meaning} Intervals are 95%."
    if any(run.history != "people" for run in scores.runs):
        note += " A run that saw no person's comments tends to score lower here, since the answer key carries them on."
    table = FigureTable("Round by round", headers, run_rows(scores, cells, with_parrot=True), note)
    return table if scores.ranked_by == WHOLE_PR else _with_ranks(scores, table)


def variants(scores: Scores) -> FigureTable:
    rows = [
        Row(
            run.reviewer,
            [
                Cell(name.replace("_", ", ")),
                _f_cell(figures, {"reviewer": run.reviewer}),
                *(rate_cell(rate, {"reviewer": run.reviewer}) for rate in (figures.precision, figures.recall)),
                count_cell(figures.scored),
            ],
        )
        for run in scores.runs
        for name, figures in run.variants.items()
    ]
    note = "Grounded figures ignore findings that match nothing, so junk costs nothing there. Macro: the mean of tasks."
    headers = ["Figure", scores.measure, "Precision", "Recall", "Tasks"]
    return FigureTable("Grounded and augmented", headers, rows, note, wordy=["Figure"])


def lifecycle(scores: Scores) -> FigureTable:
    def cells(run: RunScore, link: Link) -> list[Cell]:
        return [
            share_cell(run.discovery.recall, link(state=State.NEW)),
            _brief(run.discovery.precision, link(show=NO_HITS)),
            _brief(run.tracking.recall, link(state=CARRIED)),
            share_cell(run.tracking.state_accuracy, link(state=CARRIED, answer="found")),
            _brief(run.tracking.tracked, link(state=CARRIED, answer="right state")),
            rate_cell(run.state_accuracy, link(answer="found")),
        ]

    rows = []
    if any(run.tracking.recall.of for run in scores.runs):
        rows = run_rows(scores, cells, with_parrot=True)
    if resolved := scores.baselines.always_resolved:
        blank, accuracy = Cell("-"), share_cell(resolved, {"state": CARRIED})
        rows.append(Row("always Resolved", [blank, blank, blank, accuracy, blank, blank], is_baseline=True))
    carried = [f"Carried: {figure}" for figure in ("recall", "state accuracy", "tracked")]
    return FigureTable(
        "Discovery and tracking",
        ["New: recall", "New: precision", *carried, "All: state accuracy"],
        rows,
        "A new defect must be found in the code. One that is carried over can be read from earlier comments, as the "
        "parrot does. Tracked: found and in the right state. The last column is MCR-Bench's figure.",
    )


def _brief(share: Share, where: Where | None) -> Cell:
    return share_cell(share.replace(interval=None), where)


def by_slice(scores: Scores, kind: str, *, states: bool = False) -> FigureTable:
    """Slices of the tasks give F, or with `states` the state accuracy. Slices of the defects give recall."""
    of_tasks = kind in ("language", "round")
    sizes: Counter[str] = Counter()
    for run in scores.runs:
        sizes |= {label: part.scored if of_tasks else part.of for label, part in getattr(run.slices, kind).items()}
    labels = in_order(sizes)

    def cell(part: Figures | Share | None, where: Where | None) -> Cell:
        if isinstance(part, Share):
            return share_cell(part, where)
        return rate_cell(part.state_accuracy, where) if part and states else _f_cell(part, where)

    def cells(run: RunScore, link: Link) -> list[Cell]:
        return [cell(getattr(run.slices, kind).get(label), link(**{kind: label})) for label in labels]

    rows = run_rows(scores, cells, with_parrot=True) if len(labels) > 1 else []
    measure = "State accuracy" if states else scores.measure if of_tasks else "Recall"
    headers = [f"{CATEGORY_NAMES.get(label, label)} ({whole(sizes[label])})" for label in labels]
    note = "Tasks are in brackets." if of_tasks else "Defects are in brackets, counted in each of their rounds."
    return FigureTable(f"{measure} by {kind}", headers, rows, note, shaded=True)


def problems(scores: Scores) -> FigureTable:
    def cells(whole: whole_pr.WholePr, link: Link) -> list[Cell]:
        return [
            count_cell(whole.tp, link(scope="all", show=WHOLE_PR_COUNTS["caught"])),
            *(
                count_cell(getattr(whole, name), link(scope="all", show=shown))
                for name, shown in PROBLEM_COUNTS.items()
            ),
            count_cell(whole.fp - whole.unconfirmed - whole.false_alarms),
        ]

    rows = [
        Row(run.reviewer, cells(run.whole_pr, link_to(run)), is_baseline(run)) for run in scores.runs if run.whole_pr
    ]
    note = (
        "A problem is all that a reviewer said about one thing on a pull request. An unconfirmed one matches no "
        "known defect, and may still be real. A false alarm is known to be wrong."
    )
    headers = ["Caught a defect", "Unconfirmed", "False alarms", "Duplicate or mistimed"]
    return FigureTable("Problems raised", headers, rows, note)


def noise(scores: Scores) -> FigureTable:
    def cells(run: RunScore, link: Link) -> list[Cell]:
        return [
            Cell(fixed(run.noise.findings_per_pr, 2), link()),
            count_cell(run.noise.false_alarms - run.noise.known_false, link(show=UNCONFIRMED)),
            count_cell(run.noise.known_false, link(show=KNOWN_FALSE)),
            count_cell(run.noise.duplicates, link(show=DUPLICATES)),
            Cell(fixed(run.noise.signal_to_noise, 2), link()),
            Cell(fixed(run.noise.findings_per_hit, 2), link()),
        ]

    headers = ["Findings / PR", "Unconfirmed", "Known false", "Duplicates", "Signal / noise", "Findings / hit"]
    note = (
        "Each finding is counted in each round. An unconfirmed one matches nothing in that round's answer key: "
        "it may be a defect that people raised later, or a real problem that nobody raised. To say Open or Resolved "
        "counts as a finding here, so these figures favour the parrot and count against an early find."
    )
    return FigureTable("Noise", headers, run_rows(scores, cells), note)


def controls(scores: Scores) -> FigureTable:
    rows = [
        Row(run.reviewer, [share_cell(run.controls.flagged, where), count_cell(run.controls.findings, where)])
        for run in scores.runs
        if run.controls and (where := link_to(run)(show=ON_CONTROLS))
    ]
    note = "Controls are commits with no known defect. Findings on them lower whole-PR precision, and no rule's rates."
    return FigureTable("False alarms on controls", ["Share flagged", "Findings"], rows, note)


def cost(scores: Scores) -> FigureTable:
    def cells(run: RunScore, link: Link) -> list[Cell]:
        money, seconds = run.cost.per_review, run.cost.seconds
        spread = (money.median, money.p95) if money else (None, None)
        sums = *spread, run.cost.per_pr, run.cost.per_hit, run.cost.per_day
        times = [f"{time:.1f} s" for time in (seconds.median, seconds.p95)] if seconds else ["-", "-"]
        return [Cell(text, None if text == "-" else link()) for text in (*map(dollars, sums), *times)]

    return FigureTable(
        "Cost and latency",
        ["Review: median", "Review: p95", "Per PR", "Per hit", "Per day", "Latency: median", "Latency: p95"],
        run_rows(scores, cells),
        f"In US dollars, without the judge. A day is {scores.prs_per_day:g} pull requests. A dash: not known. "
        "Hits are counted round by round, so a repeat is one more.",
    ).without_empty_columns()


def repeats(scores: Scores) -> FigureTable:
    rows = [
        Row(run.reviewer, [Cell(" / ".join(map(fixed, run.repeats.f_beta))), Cell(fixed(run.repeats.deviation))])
        for run in scores.runs
        if run.repeats
    ]
    note = "These are counted round by round. Other figures are means over the repeats."
    return FigureTable("Repeats", [f"{scores.measure} of each", "Standard deviation"], rows, note)


def judges(scores: Scores) -> FigureTable:
    by_judge = {scores.judge or "": scores.runs, **scores.other_judges}
    named = [{run.reviewer: run for run in runs} for runs in by_judge.values()]
    is_whole = scores.ranked_by == WHOLE_PR and all(run.whole_pr for runs in named for run in runs.values())

    def cell(run: RunScore) -> Cell:
        return _whole_pr_cell(run.whole_pr, lambda **_: None, "f1", scores.beta) if is_whole else _f_cell(run, None)

    rows = [Row(name, [cell(runs[name]) for runs in named]) for name in named[0] if scores.other_judges]
    note = " ".join(
        f"{' and '.join(pair.judges)}: kappa {fixed(pair.kappa, 2)}, with {pair.disagreements} disagreements in "
        f"{pair.pairs} pairs of a finding and a defect; Kendall's tau of the rankings {fixed(pair.tau, 2)}."
        for pair in scores.judge_agreement
    )
    return FigureTable(f"{'Whole-PR ' * is_whole}{scores.measure} under each judge", list(by_judge), rows, note)


def remarks(scores: Scores) -> FigureTable:
    """Why tasks are unscored or failed, and what reviewers noted."""

    def rows_of(run: RunScore, prefix: str, counts: dict[str, int], show: str | None) -> list[Row]:
        where = {"reviewer": run.reviewer, "show": show} if show else None
        return [Row(run.reviewer, [count_cell(tasks, where), Cell(prefix + text)]) for text, tasks in counts.items()]

    rows = []
    for run in scores.runs:
        unscored = f"unscored under {run.judge}: " if scores.other_judges else "unscored: "
        rows += rows_of(run, unscored, run.unscored_reasons, UNSCORED)
        rows += rows_of(run, "failed: ", run.failed_reasons, FAILED) + rows_of(run, "", run.notes, WITH_NOTES)
    for run in chain(*scores.other_judges.values()):
        rows += rows_of(run, f"unscored under {run.judge}: ", run.unscored_reasons, None)
    note = "An unscored task is left out of the rates. A failed review counts, and found nothing."
    return FigureTable("Unscored, failed and noted", ["Tasks", "What"], rows, note, wordy=["What"])
