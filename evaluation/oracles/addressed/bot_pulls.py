"""The whole-PR measures of the bots in a crawl, on those of its pull requests that are in the built dataset."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from mcr.building.rounds.pushes import Pushes
from mcr.evaluation.judges.jobs import JudgeJob, ReviewedRound, judge_locks, run_jobs
from mcr.evaluation.judges.model import ModelJudge
from mcr.evaluation.judges.offline import OFFLINE, OfflineJudge
from mcr.evaluation.judges.protocol import Judge
from mcr.evaluation.oracles.addressed.bot_reviews import bot_comments
from mcr.evaluation.oracles.addressed.heads import Heads
from mcr.evaluation.oracles.addressed.settings import AddressedSettings, judges_table
from mcr.evaluation.oracles.human import whole_pr
from mcr.evaluation.oracles.human.problems import JudgedReview, PostedComment
from mcr.evaluation.runs.results import Identity, Results, Run
from mcr.evaluation.scoring.outcome_table import OutcomeTable, RunOutcomes, TaskInfo
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.tables import Cell, FigureTable, Row, fixed
from mcr.labels.lives import WholeKey
from mcr.models.models import Model
from mcr.models.session import Calls
from mcr.records.pulls import PullRequest
from mcr.records.reviews import Finding, Review
from mcr.storage.files import read_json
from mcr.storage.store import Table

_SHOWN = ("caught", "comments_per_pr", "precision", "early", "repeats", "stale", "late")


class _BotPull(NamedTuple):
    """One bot on one pull request, round by round."""

    bot: str
    key: WholeKey
    reviews: list[Review]
    posted: list[list[PostedComment]]


def _by_round(pull: PullRequest, key: WholeKey, named: Collection[str]) -> Iterator[_BotPull]:
    pushes, comments = Pushes(pull), (*pull.inline_comments, *pull.reviews, *pull.conversation)
    said: dict[str, list[list[tuple[Finding, PostedComment]]]] = defaultdict(lambda: [[] for _ in key.rows])
    for bot, head, written_at, finding in bot_comments(pull, named):
        pushed_at = pushes.arrival(head or "") or written_at
        on_head = [at for at, row in enumerate(key.rows) if row.head_sha == head]
        later = [at for at, row in enumerate(key.rows) if row.pushed_at and row.pushed_at >= pushed_at]
        before = frozenset(each.id for each in comments if each.created_at < written_at)
        said[bot][[*on_head, *later, -1][0]].append((finding, PostedComment(before, on_earlier_head=not on_head)))
    for bot, rounds in said.items():
        reviews = [Review(findings=[finding for finding, _ in given]) for given in rounds]
        yield _BotPull(bot, key, reviews, [[posted for _, posted in given] for given in rounds])


def judge_bots(heads: Heads, settings: AddressedSettings, name: str, model: Model | None, calls: Calls) -> bool:
    """Gives whether the judge could be asked. Call it before the oracle notes that this judge has run here."""
    judge, may_ask = _judge(heads, settings, name, model)
    if may_ask and heads.dataset and heads.bot_files:
        results = Results(settings.workspace, heads.dataset)
        jobs = (
            (None, JudgeJob.of(results, judge, ReviewedRound(Run(reviewer=Identity(name=bot)), key, at, reviews)))
            for bots in _pulls(heads, results)
            for at in range(len(bots[0].reviews))
            for bot, key, reviews, _ in bots
        )
        with judge_locks(settings.workspace, [name]):
            deque(run_jobs(jobs, results, calls), maxlen=0)
    return may_ask


def bot_figures(heads: Heads, name: str) -> dict[str, whole_pr.WholePr]:
    """Reads the stored verdicts. Each bot is scored on the pull requests on which it commented."""
    if not (heads.dataset and heads.bot_files):
        return {}
    stored = _judge_versions(heads).get(f"{heads.dataset_name}/{name}")
    judge = OfflineJudge().identity if name == OFFLINE else stored or Identity(name=name)
    table = _table(heads, Results(heads.settings.workspace, heads.dataset), judge)
    return {run.name: whole_pr.WholePr.of(Sample(table, run)) for run in table.runs}


def with_bots(table: OutcomeTable, figures: Mapping[str, whole_pr.WholePr]) -> OutcomeTable:
    """The addressed oracle's table, with these figures beside its own."""
    measures = whole_pr.measures(1)
    rows = [
        Row(bot, [Cell(str(whole.prs)), *(_cell(getattr(whole, name), measures[name].is_rate) for name in _SHOWN)])
        for bot, whole in figures.items()
    ]
    note = (
        "On the pull requests that have an answer key and on which the bot commented. People seldom raise again what "
        "a bot has raised, so caught and precision err low."
    )
    shown = FigureTable(
        "Bots over whole pull requests", ["PRs", *(measures[name].label for name in _SHOWN)], rows, note
    )
    runs = [replace(run, further={"whole_pr": figures[run.name]}) if run.name in figures else run for run in table.runs]
    return replace(table, runs=runs, further_tables=[shown])


def _cell(figure: float | None, is_rate: bool) -> Cell:
    return Cell(fixed(figure, 3 if is_rate else 2))


def _judge_versions(heads: Heads) -> Table[Identity]:
    return heads.settings.workspace.table("bot_judges", Identity)


def _judge(heads: Heads, settings: AddressedSettings, name: str, model: Model | None) -> tuple[Judge, bool]:
    """Returns the judge, and whether it may be asked.

    A judge that ran with an earlier prompt, or with none, waits for --redo.
    """
    if not model:
        return OfflineJudge(), True
    judge, address = ModelJudge(name, model), f"{heads.dataset_name}/{name}"
    versions = _judge_versions(heads)
    stored = versions.get(address)
    if judges_table(settings).get(address) and not (stored or settings.redo):
        return judge, False
    identity = judge.identity.matching_version([stored] if stored else [], redo=settings.redo)
    versions.put(address, identity)
    judge = replace(judge, stored=identity)
    return judge, not judge.has_earlier_prompt


def _pulls(heads: Heads, results: Results) -> Iterator[list[_BotPull]]:
    settings, files, leaking = heads.settings, set(heads.bot_files), set(results.dataset.leaking.values())
    for rows in results.dataset.pulls(settings.selection):
        path = settings.workspace.pull_file(rows[0].repo or "", rows[0].pr_number or 0)
        if path in files and rows[0].pr not in leaking:
            yield list(_by_round(read_json(path, PullRequest), WholeKey(rows), settings.bots))


def _table(heads: Heads, results: Results, judge: Identity) -> OutcomeTable:
    runs: dict[str, RunOutcomes] = {}
    tasks: list[TaskInfo] = []
    for bots in _pulls(heads, results):
        tasks += map(TaskInfo.of, bots[0].key.rows)
        for bot, key, reviews, posted in bots:
            run = runs.setdefault(bot, RunOutcomes(bot, judge.name))
            verdicts = [results.verdict(judge, row.task_id, one) for row, one in zip(key.rows, reviews, strict=True)]
            rounds = list(map(JudgedReview, reviews, verdicts, posted))
            if whole_pr.lacks_verdicts(key, rounds):
                run.unscored |= {row.task_id: "not judged" for row in key.rows}
            else:
                whole_pr.add_pull(run, key, [rounds])
    measures = whole_pr.measures(heads.settings.beta)
    return OutcomeTable("human review", whole_pr.MEANING, measures, tasks, [*runs.values()], counts=whole_pr.COUNTS)
