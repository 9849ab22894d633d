"""What the report shows above its pull requests. A new section is one more `ReportSection` in `_sections`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from mcr.display.summary import paragraphs, plain
from mcr.evaluation.oracles.human import views, whole_pr
from mcr.evaluation.oracles.human.grades import WHOLE_PR
from mcr.evaluation.oracles.human.grading import MISSED
from mcr.evaluation.oracles.human.scores import RunScore, Scores
from mcr.evaluation.oracles.human.trend import trend_tables
from mcr.evaluation.report import charts
from mcr.evaluation.report.drawing import Chart
from mcr.evaluation.report.oracles import oracle_tables
from mcr.evaluation.report.results import HUMAN, Reported
from mcr.evaluation.scoring.cut_off import cut_off_tables
from mcr.evaluation.scoring.leaderboard import Leaderboard
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.evaluation.scoring.tables import Cell, FigureTable, Row, count_cell, whole
from mcr.records.labels import State

MOST_COLUMNS = 10  # A printed page holds this many.


@dataclass(frozen=True)
class ReportSection:
    title: str
    parts: Sequence[FigureTable | Chart]
    side_by_side: bool = False

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")

    def as_shown(self) -> "ReportSection":
        """Empty parts are left out, and a table that is too wide goes on below."""
        parts: list[FigureTable | Chart] = []
        for part in self.parts:
            if isinstance(part, Chart):
                parts += [part] if part.series else []
            elif part.rows:
                parts += part.in_parts(MOST_COLUMNS)
        return replace(self, parts=parts)

    def reworded(self, reword: Callable[[str], str]) -> "ReportSection":
        def in_table(table: FigureTable) -> FigureTable:
            rows = [replace(row, cells=[replace(it, text=reword(it.text)) for it in row.cells]) for row in table.rows]
            return replace(table, rows=rows, note=reword(table.note))

        return replace(self, parts=[part if isinstance(part, Chart) else in_table(part) for part in self.parts])


@dataclass(frozen=True)
class Overview:
    dataset: str | None
    opening: str
    heading: str
    caveats: Sequence[str]
    sections: Sequence[ReportSection]

    @classmethod
    def of(cls, reported: Reported) -> "Overview":
        sections = [shown for section in _sections(reported) if (shown := section.as_shown()).parts]
        if reported.asked == HUMAN and (scores := reported.scores):
            return cls(scores.dataset, scores.opening, scores.heading, scores.caveats, sections)
        board = Leaderboard.of(reported.others[reported.asked])
        of_dataset = reported.rankings[HUMAN].table.caveats if reported.scores else ()
        notes = list(dict.fromkeys([*board.notes(), *of_dataset]))
        return cls(board.dataset, board.opening, board.heading, notes, sections)

    def reworded(self, reword: Callable[[str], str]) -> "Overview":
        sections = [section.reworded(reword) for section in self.sections]
        return replace(self, opening=reword(self.opening), caveats=list(map(reword, self.caveats)), sections=sections)

    def markdown(self) -> str:
        caveats = "\n".join(f"- {plain(caveat)}" for caveat in self.caveats)
        tables = (part.markdown() for each in self.sections for part in each.parts if isinstance(part, FigureTable))
        return paragraphs("# Code review scores", plain(self.opening), plain(self.heading), caveats, *tables) + "\n"


def _sections(reported: Reported) -> Iterator[ReportSection]:
    scores, rankings = reported.scores, reported.rankings
    for name, ranking in rankings.items():
        title = "Leaderboard" if name == reported.asked else ranking.table.oracle.capitalize()
        first, *others = _of_answer_key(scores, ranking) if scores and name == HUMAN else _of_oracle(ranking, reported)
        if name != reported.asked:  # Only the leading oracle's caveats stand at the top of the page.
            caveats = scores.caveats if scores and name == HUMAN else Leaderboard.of(ranking).notes()
            first = replace(first, note=" ".join([first.note, *caveats]))
        yield ReportSection(title, [first, *others])
    yield ReportSection("Oracles", oracle_tables(list(rankings.values())))
    if scores:
        yield from _on_answer_key(scores)


def _of_oracle(ranking: Ranking, reported: Reported) -> list[FigureTable | Chart]:
    """The page's list gives each task's figure under the leading oracle, for stored runs but not for bots."""
    is_listed = ranking is reported.others.get(reported.asked)
    listed = {run.reviewer for run in reported.answer_key.scores.runs} if is_listed and reported.answer_key else set()

    def linked(row: Row) -> Row:
        rank, figure, *others = row.cells
        return replace(row, cells=[rank, replace(figure, where={"reviewer": row.name}), *others])

    leaderboard, *slices = Leaderboard.of(ranking).tables()
    leaderboard = replace(leaderboard, rows=[linked(row) if row.name in listed else row for row in leaderboard.rows])
    return [leaderboard, charts.against_cost(ranking), *slices]


def _of_answer_key(scores: Scores, ranking: Ranking) -> list[FigureTable | Chart]:
    is_whole = scores.ranked_by == WHOLE_PR
    return [
        views.leaderboards(scores)[0],
        *cut_off_tables(scores.cut_off),
        charts.caught_against_comments(scores) if is_whole else charts.precision_against_recall(scores),
        views.habits(scores),
        views.variants(scores),
        charts.against_cost(ranking),
    ]


def _on_answer_key(scores: Scores) -> Iterator[ReportSection]:
    is_whole, other = scores.ranked_by == WHOLE_PR, views.leaderboards(scores)[1]
    caught = [views.caught_by(scores, kind) for kind in ("language", "repo", *whole_pr.DEFECT_SLICES)]
    yield ReportSection("Trend", [charts.over_versions(scores), *trend_tables(scores.trend, scores.measure)])
    yield ReportSection("What is caught", [*([] if is_whole else [other]), *caught, _finds(scores)])
    noise = [] if is_whole else [views.noise(scores)]
    yield ReportSection("Noise and cost", [views.problems(scores), *noise, views.controls(scores), views.cost(scores)])
    yield ReportSection("Rules and confidence", [*scores.filtering_tables(), charts.over_thresholds(scores)])
    multi_round = any(run.tracking.recall.of for run in scores.runs)
    adds_to_caught = multi_round or not any(table.rows for table in caught)
    by_round: list[FigureTable | Chart] = [
        *((other, charts.precision_against_recall(scores), views.noise(scores)) if is_whole else ()),
        views.lifecycle(scores),
        charts.by_round(scores),
        *(views.by_slice(scores, kind) for kind in ("language", "round")),
        *(views.by_slice(scores, kind, states=True) for kind in ("language", "round") if multi_round),
        *(views.by_slice(scores, kind) for kind in ("severity", "state", "category") if adds_to_caught),
    ]
    yield ReportSection("Round by round", by_round)
    yield ReportSection("States", [_confusion(run) for run in scores.runs], side_by_side=True)
    yield ReportSection("Agreement", [views.judges(scores), views.repeats(scores)])
    yield ReportSection("Method", [views.remarks(scores), _provenance(scores)])


def _provenance(scores: Scores) -> FigureTable:
    """Settings of models are left out: they can name private servers, and the report is for publishing."""
    manifest, made = scores.manifest, scores.manifest.dataset_provenance
    identities = [(run.name, "reviewer", run.reviewer, run.served_by) for run in manifest.reviewers]
    identities += [(judge.name, "judge", judge, ", ".join(judge.served_by)) for judge in manifest.judges]
    rows = [
        (
            scores.dataset,
            f"dataset, {made.origin}",
            made.annotator,
            ", ".join(made.served_by),
            None,
            scores.dataset_hash,
        ),
        *((name, role, one.model, served, one.prompt_hash, one.fingerprint) for name, role, one, served in identities),
        *((each.model, each.stage, each.model, each.served_by, None, None) for each in manifest.served),
    ]
    defaults = ScoringSettings().model_dump(mode="json", include=set(manifest.settings))
    chosen = ", ".join(f"{name} = {value}" for name, value in manifest.settings.items() if value != defaults[name])
    headers = ["Role", "Model", "Served as", "Prompt hash", "Fingerprint"]
    return FigureTable(
        "Provenance",
        headers,
        [Row(name, [Cell(text or "-") for text in texts]) for name, *texts in rows],
        f"Scored by mcr {manifest.tool_version}, with {chosen or 'the default settings'}.",
        first_header="Name",
        wordy=headers,
    )


def _confusion(run: RunScore) -> FigureTable:
    matrix, link = run.tracking.confusion, views.link_to(run)
    answers = [state for state in State if state != State.NOT_PRESENT or any(state in row for row in matrix.values())]
    rows = [
        Row(
            truth,
            [
                Cell(whole(count), link(state=truth, answer=answer) if count else None, count / sum(row.values()))
                for answer in (*answers, MISSED)
                for count in [row.get(answer, 0)]
            ],
        )
        for truth, row in matrix.items()
        if run.tracking.recall.of
    ]
    return FigureTable(f"States given by {run.reviewer}", [*answers, MISSED], rows, first_header="Truth", shaded=True)


def _finds(scores: Scores) -> FigureTable:
    if not (overlap := scores.overlap):
        return FigureTable("Together and alone", [], [])
    free = [run.reviewer for run in scores.runs if run.cost.free]
    is_whole = scores.ranked_by == WHOLE_PR
    found, defects = (views.CAUGHT, "defects") if is_whole else ("found", "new defects")
    rows = []
    for one in overlap.reviewers:
        team = next(pair for pair in overlap.pairs if one.reviewer in pair.reviewers)
        where = {"reviewer": one.reviewer} | (
            {"scope": "all"} if is_whole else {"scope": "counted", "state": State.NEW}
        )
        cells = [
            count_cell(one.found, where | {"answer": found}),
            count_cell(one.alone, where | {"answer": f"{found} alone"}),
            Cell(next(name for name in team.reviewers if name != one.reviewer)),
            count_cell(team.either),
        ]
        rows.append(Row(one.reviewer, cells + [count_cell(one.beyond_free)] * (overlap.for_free is not None)))
    headers = [f"{defects.capitalize()} {found}", "Found by it alone", "Best partner", "Found by the two"]
    note = f"Of {overlap.defects} {defects}, any reviewer found {overlap.by_any} and all found {overlap.by_all}."
    if overlap.for_free is not None:
        headers.append("Not found for free")
        note += f" {overlap.for_free} were found for free, by reviewers that cost nothing: {', '.join(free)}."
    return FigureTable("Together and alone", headers, rows, note, wordy=["Best partner"])
