"""The whole-PR measures of the bots in a crawl, on those of its pull requests that are in the built dataset."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from mcr.building.rounds.pushes import Pushes
from mcr.evaluation.judges.jobs import JudgeJob, ReviewedRound, judge_locks, run_jobs
from mcr.evaluation.judges.model import ModelJudge
from mcr.evaluation.judges.offline import OfflineJudge
from mcr.evaluation.judges.protocol import Judge
from mcr.evaluation.oracles.addressed.bot_reviews import bot_comments
from mcr.evaluation.oracles.addressed.heads import Heads
from mcr.evaluation.oracles.addressed.settings import AddressedSettings, judges_table
from mcr.evaluation.oracles.human import whole_pr
from mcr.evaluation.oracles.human.problems import JudgedReview, Posted
from mcr.evaluation.runs.results import Identity, Results, Run
from mcr.evaluation.scoring.outcome_table import OutcomeTable, RunOutcomes, TaskInfo
from mcr.evaluation.scoring.samples import Sample
from mcr.labels.lives import WholeKey
from mcr.models.models import Model
from mcr.models.session import Calls
from mcr.records.pulls import PullRequest
from mcr.records.reviews import Finding, Review
from mcr.storage.files import read_json


class _BotPull(NamedTuple):
    """One bot on one pull request, round by round."""

    bot: str
    key: WholeKey
    reviews: list[Review]
    posted: list[list[Posted]]


def _by_round(pull: PullRequest, key: WholeKey, named: Collection[str]) -> Iterator[_BotPull]:
    pushes, comments = Pushes(pull), (*pull.inline_comments, *pull.reviews, *pull.conversation)
    said: dict[str, list[list[tuple[Finding, Posted]]]] = defaultdict(lambda: [[] for _ in key.rows])
    for bot, head, written_at, finding in bot_comments(pull, named):
        pushed_at = pushes.arrival(head or "") or written_at
        on_head = [at for at, row in enumerate(key.rows) if row.head_sha == head]
        later = [at for at, row in enumerate(key.rows) if row.pushed_at and row.pushed_at >= pushed_at]
        before = frozenset(each.id for each in comments if each.created_at < written_at)
        said[bot][[*on_head, *later, -1][0]].append((finding, Posted(before, on_earlier_head=not on_head)))
    for bot, rounds in said.items():
        reviews = [Review(findings=[finding for finding, _ in given]) for given in rounds]
        yield _BotPull(bot, key, reviews, [[posted for _, posted in given] for given in rounds])


class BotScores(NamedTuple):
    figures: dict[str, whole_pr.WholePr]  # by bot, of the pull requests on which it commented
    needs_redo: bool = False  # Verdicts are missing, and only --redo will pay for them.


def score_bots(heads: Heads, settings: AddressedSettings, name: str, model: Model | None, calls: Calls) -> BotScores:
    """Call this before the oracle notes its judge, which tells whether the judge has run here before."""
    judge, may_ask = _judge(heads, settings, name, model)
    if not (heads.dataset and heads.bot_files):
        return BotScores({})
    results = Results(settings.workspace, heads.dataset)
    if may_ask:
        jobs = (
            (None, JudgeJob.of(results, judge, ReviewedRound(Run(reviewer=Identity(name=bot)), key, at, reviews)))
            for bots in _pulls(heads, results)
            for at in range(len(bots[0].reviews))
            for bot, key, reviews, _ in bots
        )
        with judge_locks(settings.workspace, [name]):
            deque(run_jobs(jobs, results, calls), maxlen=0)
    table = _table(heads, results, judge.identity)
    if not may_ask and any(run.unscored for run in table.runs):
        return BotScores({}, needs_redo=True)
    return BotScores({run.name: whole_pr.WholePr.of(Sample(table, run)) for run in table.runs})


def _judge(heads: Heads, settings: AddressedSettings, name: str, model: Model | None) -> tuple[Judge, bool]:
    """The judge, and whether it may be asked. One that ran with an earlier prompt, or with none, waits for --redo."""
    if not model:
        return OfflineJudge(), True
    judge, address = ModelJudge(name, model), f"{heads.dataset_name}/{name}"
    versions = settings.workspace.table("bot_judges", Identity)
    stored = versions.get(address)
    if judges_table(settings).get(address) and not (stored or settings.redo):
        return judge, False
    identity = judge.identity.among([stored] if stored else [], redo=settings.redo)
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
