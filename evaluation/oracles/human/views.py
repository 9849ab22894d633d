"""Which figures each table shows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from mcr.evaluation.oracles.human import whole_pr
from mcr.evaluation.oracles.human.grades import WHOLE_PR
from mcr.evaluation.oracles.human.grading import MISSED
from mcr.evaluation.oracles.human.rules import RULES
from mcr.evaluation.oracles.human.scores import RunScore, Scores
from mcr.evaluation.oracles.human.slices import Figures
from mcr.evaluation.scoring.samples import Share, in_order
from mcr.evaluation.scoring.tables import (
    Cell,
    FigureTable,
    Row,
    Where,
    count_cell,
    dollars,
    fixed,
    rank_cell,
    rate_cell,
    share_cell,
    whole,
)
from mcr.records.labels import CATEGORY_NAMES, State

CARRIED = "carried over"
Link = Callable[..., Where | None]


def link_to(run: RunScore) -> Link:
    return lambda **filters: {"reviewer": run.reviewer, "scope": "counted", **filters}


def parrot_label(scores: Scores) -> str:
    return "parrot baseline" + (" (from evidence)" if scores.baselines.parrot_source == "evidence" else " (judged)")


def unlisted_parrot(scores: Scores) -> RunScore | None:
    parrot = scores.baselines.parrot
    listed = parrot and scores.baselines.parrot_source == "run" and parrot.reviewer in (r.reviewer for r in scores.runs)
    return None if listed else parrot


def run_rows(
    scores: Scores, cells: Callable[[RunScore, Link], Iterable[Cell]], *, with_parrot: bool = False
) -> list[Row]:
    rows = [Row(run.reviewer, list(cells(run, link_to(run)))) for run in scores.runs]
    if with_parrot and (parrot := unlisted_parrot(scores)):
        rows.append(Row(parrot_label(scores), list(cells(parrot, lambda **_: None)), is_baseline=True))
    return rows


def _f_cell(figures: Figures | None, where: Where | None) -> Cell:
    if not figures:
        return Cell("-")
    counts = f"{whole(figures.tp)} hits, {whole(figures.fp)} false, {whole(figures.fn)} missed"
    return rate_cell(figures.f_beta, where, figures.intervals["f_beta"], counts)


def leaderboards(scores: Scores) -> list[FigureTable]:
    """The one that ranks comes first."""
    tables = [_over_whole_pulls(scores), _by_round(scores)]
    return tables if scores.ranked_by == WHOLE_PR else tables[::-1]


def _with_ranks(scores: Scores, table: FigureTable) -> FigureTable:
    ranks = [rank_cell(run) for run in scores.runs] + [Cell("-")]  # The last is for a parrot that is no run.
    rows = [replace(row, cells=[rank, *row.cells]) for row, rank in zip(table.rows, ranks, strict=False)]
    note = table.note
    if any(run.tied_with for run in scores.runs):
        note += " A range after a rank gives the places that noise allows."
    return FigureTable("Leaderboard", ["Rank", *table.headers], rows, note)


def _whole_pr_rows(scores: Scores, names: Sequence[str], with_intervals: Sequence[str] = ()) -> FigureTable:
    """An untitled table of these whole-PR measures. It is empty where there are none."""
    measures = whole_pr.measures(scores.beta)

    def cells(run: RunScore, link: Link) -> Iterator[Cell]:
        for name in names:
            value = getattr(run.whole_pr, name, None)
            interval = run.whole_pr.intervals[name] if run.whole_pr and name in with_intervals else None
            yield rate_cell(value, link(), interval) if measures[name].is_rate else Cell(fixed(value))

    rows = run_rows(scores, cells, with_parrot=True) if any(run.whole_pr for run in scores.runs) else []
    return FigureTable("", [measures[name].label for name in names], rows)


def _over_whole_pulls(scores: Scores) -> FigureTable:
    table = _whole_pr_rows(scores, ["f1", "caught", "comments_per_pr", "precision", "early"], ["f1"])
    table = replace(table, title="Over whole pull requests", note=f"{whole_pr.MEANING} Intervals are 95%.")
    return _with_ranks(scores, table) if scores.ranked_by == WHOLE_PR else table


def habits(scores: Scores) -> FigureTable:
    note = (
        "Repeats: comments on a problem that it had raised before. Stale: findings that raise a fixed defect. "
        "Late: new problems on code that the round did not change. False fixes: Resolved said of an unfixed defect."
    )
    table = _whole_pr_rows(scores, ["repeats", "stale", "late", "fixes_noticed", "false_fixes"])
    has_later_rounds = any(len(run.slices.round) > 1 for run in scores.runs)
    return replace(table, title="Habits across rounds", rows=table.rows if has_later_rounds else [], note=note)


def _by_round(scores: Scores) -> FigureTable:
    def cells(run: RunScore, link: Link) -> list[Cell]:
        return [
            _f_cell(run, link()),
            rate_cell(run.precision, link(show="false alarms")),
            rate_cell(run.recall, link(answer=MISSED)),
            count_cell(run.tp, link(answer="found")),
            count_cell(run.fp, link(show="false alarms")),
            count_cell(run.fn, link(answer=MISSED)),
            count_cell(run.tasks, link(scope="all")),
            count_cell(run.unscored, link(scope="all", show="unscored")),
            count_cell(run.failed, link(scope="all", show="failed")),
        ]

    headers = [scores.measure, "Precision", "Recall", "TP", "FP", "FN", "Tasks", "Unscored", "Failed"]
    note = f"By the {scores.rule} rule. {RULES[scores.rule].meaning} Intervals are 95%."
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
            _brief(run.discovery.precision, link(show="false alarms")),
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
    return FigureTable(f"{measure} by {kind}", headers, rows, note)


def noise(scores: Scores) -> FigureTable:
    def cells(run: RunScore, link: Link) -> list[Cell]:
        return [
            Cell(fixed(run.noise.findings_per_pr), link()),
            Cell(fixed(run.noise.false_alarms_per_pr), link(show="false alarms")),
            count_cell(run.noise.duplicates, link(show="duplicates")),
            count_cell(run.noise.known_false, link(show="known false")),
            Cell(fixed(run.noise.signal_to_noise), link()),
            Cell(fixed(run.noise.findings_per_hit), link()),
        ]

    headers = ["Findings / PR", "False alarms / PR", "Duplicates", "Known false", "Signal / noise", "Findings / hit"]
    note = "A false alarm matches no defect in the key. It may still be a real problem that the key lacks."
    return FigureTable("Noise", headers, run_rows(scores, cells), note)


def controls(scores: Scores) -> FigureTable:
    rows = [
        Row(run.reviewer, [share_cell(run.controls.flagged, where), count_cell(run.controls.findings, where)])
        for run in scores.runs
        if run.controls and (where := link_to(run)(show="controls"))
    ]
    note = "Controls are commits with no known defect. They are outside every other rate."
    return FigureTable("False alarms on controls", ["Share flagged", "Findings"], rows, note)


def cost(scores: Scores) -> FigureTable:
    def cells(run: RunScore, link: Link) -> list[Cell]:
        money, seconds = run.cost.per_review, run.cost.seconds
        spread = (money.median, money.p95) if money else (None, None)
        sums = *spread, run.cost.per_pr, run.cost.per_hit, run.cost.per_day
        times = [f"{time:.1f} s" for time in (seconds.median, seconds.p95)] if seconds else ["-", "-"]
        return [Cell(text, None if text == "-" else link()) for text in (*map(dollars, sums), *times)]

    measured = any(run.cost.per_review or run.cost.seconds for run in scores.runs)
    return FigureTable(
        "Cost and latency",
        ["Review: median", "Review: p95", "Per PR", "Per hit", "Per day", "Latency: median", "Latency: p95"],
        run_rows(scores, cells) if measured else [],
        f"In US dollars, without the judge. A day is {scores.prs_per_day:g} pull requests. A dash: not known.",
    )


def repeats(scores: Scores) -> FigureTable:
    rows = [
        Row(run.reviewer, [Cell(" / ".join(map(fixed, run.repeats.f_beta))), Cell(fixed(run.repeats.deviation))])
        for run in scores.runs
        if run.repeats
    ]
    note = "Other figures are means over the repeats."
    return FigureTable("Repeats", [f"{scores.measure} of each", "Standard deviation"], rows, note)


def judges(scores: Scores) -> FigureTable:
    by_judge = {scores.judge or "": scores.runs, **scores.other_judges}
    named = [{run.reviewer: run for run in runs} for runs in by_judge.values()]
    rows = [Row(name, [_f_cell(runs[name], None) for runs in named]) for name in named[0] if scores.other_judges]
    note = " ".join(
        f"{' and '.join(pair.judges)}: kappa {fixed(pair.kappa, 2)}, with {pair.disagreements} disagreements in "
        f"{pair.pairs} pairs of a finding and a defect; Kendall's tau of the rankings {fixed(pair.tau, 2)}."
        for pair in scores.judge_agreement
    )
    return FigureTable(f"{scores.measure} under each judge", list(by_judge), rows, note)


def remarks(scores: Scores) -> FigureTable:
    """Why tasks are unscored or failed, and what reviewers noted."""

    def rows_of(run: RunScore, prefix: str, counts: dict[str, int], show: str | None) -> list[Row]:
        where = {"reviewer": run.reviewer, "show": show} if show else None
        return [Row(run.reviewer, [count_cell(tasks, where), Cell(prefix + text)]) for text, tasks in counts.items()]

    rows = []
    for run in scores.runs:
        unscored = f"unscored under {run.judge}: " if scores.other_judges else "unscored: "
        rows += rows_of(run, unscored, run.unscored_reasons, "unscored")
        rows += rows_of(run, "failed: ", run.failed_reasons, "failed") + rows_of(run, "", run.notes, "with notes")
    for run in chain(*scores.other_judges.values()):
        rows += rows_of(run, f"unscored under {run.judge}: ", run.unscored_reasons, None)
    note = "An unscored task is left out of the rates. A failed review counts, and found nothing."
    return FigureTable("Unscored, failed and noted", ["Tasks", "What"], rows, note, wordy=["What"])
