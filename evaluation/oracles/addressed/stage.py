"""`mcr evaluate --oracle addressed`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from mcr.calls.models import Model, resolve_model
from mcr.calls.session import Calls
from mcr.datasets.versions import BUILT
from mcr.errors import McrError, unknown
from mcr.evaluation.judging.model import parts, shown
from mcr.evaluation.judging.offline import OFFLINE
from mcr.evaluation.oracles.addressed.heads import Entrant, Heads, requests
from mcr.evaluation.oracles.addressed.judging import STAGE, Inquiry, Outcome, inquire
from mcr.evaluation.oracles.addressed.rates import Rate, Tally
from mcr.evaluation.oracles.addressed.sequels import Sequel
from mcr.evaluation.oracles.addressed.summary import FLOOR, AddressedSummary
from mcr.evaluation.oracles.standings import OracleStanding, StandingRow
from mcr.evaluation.results import Identity
from mcr.evaluation.reviewers import run_name
from mcr.files import record_writer
from mcr.hashing import digest
from mcr.prompts import render, template_hash
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.records.reviews import Finding
from mcr.settings import Settings
from mcr.store import Table

MEASURES = "The share of findings that a later round of the pull request changed as they asked."
# For a dry run, which has no review to measure yet.
TYPICAL_REVIEW_TOKENS = 400
TYPICAL_RULINGS_TOKENS = 200


class FindingOutcome(Outcome):
    format_version: FormatVersion = FORMAT_VERSION
    reviewer: str
    task_id: str
    finding: Finding


@dataclass(frozen=True)
class _Outcomes:
    """What one judge has decided. Each finding is stored alone, so one that recurs is never paid for again."""

    judge: Identity
    stored: Table[Outcome]

    @classmethod
    def of(cls, settings: Settings, judge: Identity) -> "_Outcomes":
        return cls(judge, settings.workspace.table("addressed_outcomes", Outcome))

    def key(self, sequel: Sequel, finding: Finding) -> str:
        return digest(self.judge.fingerprint, sequel.key, finding.content_key)

    def get(self, sequel: Sequel, finding: Finding) -> Outcome:
        if not sequel.changes:
            return Outcome(addressed=False, reason="Nothing changed afterwards.")
        if self.judge.name == OFFLINE:
            near = sequel.touches(finding.location)
            return Outcome(addressed=near, reason=f"Offline: {'a' if near else 'no'} later change within three lines.")
        return self.stored.get(self.key(sequel, finding)) or Outcome(addressed=None, reason="not judged yet")


def evaluate(settings: Settings, calls: Calls) -> AddressedSummary:
    heads = Heads.of(settings)
    if not (heads.runs or heads.bot_files or (settings.dry_run and settings.reviewer)):
        raise McrError(
            f"{settings.dir} holds no stored review, and no crawled pull request with a bot's finding; "
            "give a --reviewer, or run `mcr crawl --bot-reviews` on a repository that a bot reviews"
        )
    judge, model = _choose_judge(settings, heads)
    outcomes = _Outcomes.of(settings, judge)
    if model:
        _consult(model, heads, outcomes, calls)
    if settings.dry_run:
        tally, file = _tally(heads, outcomes), None
    else:
        _judges(settings).put(_prefix(heads) + judge.name, judge)
        file = Path(settings.dir, "oracles", "addressed", f"{_prefix(heads)}findings.jsonl")
        with record_writer(file) as writer:
            tally = _tally(heads, outcomes, writer.write)
    return AddressedSummary(
        dataset=heads.results.dataset.label if heads.results else None,
        judge=judge.name,
        offline=model is None,
        runs=tuple(tally.runs()),
        floor=tally.floor(),
        findings_file=str(file) if file else None,
        spend=calls.spend(STAGE),
        dry_run=settings.dry_run,
    )


def standing(settings: Settings) -> OracleStanding | None:
    """Under the judge that the settings name if it has run, else under a model rather than `offline`."""
    if next(_judges(settings).values(), None) is None:
        return None
    heads = Heads.of(settings)
    if not (judges := list(_judges(settings).values(_prefix(heads)))):
        return None
    judge = min(judges, key=lambda judge: (judge.name not in settings.judge, judge.name == OFFLINE))
    tally = _tally(heads, _Outcomes.of(settings, judge))
    controls = {FLOOR, *(run.name for run in heads.runs if run.reads_key)}
    rates = {
        run.reviewer: run.on_shared_tasks or Rate(rate=run.addressed_rate, interval=run.interval, count=run.findings)
        for run in tally.runs()
    } | {FLOOR: tally.floor()}
    rows = tuple(StandingRow(reviewer=name, is_control=name in controls, **dict(rate)) for name, rate in rates.items())
    return OracleStanding(oracle="addressed", measures=MEASURES, offline=judge.name == OFFLINE, rows=rows)


def _judges(settings: Settings) -> Table[Identity]:
    return settings.workspace.table("addressed_judges", Identity)


def _prefix(heads: Heads) -> str:
    return f"{heads.results.dataset.name if heads.results else BUILT}/"


def _choose_judge(settings: Settings, heads: Heads) -> tuple[Identity, Model | None]:
    names = set(settings.judge) or {judge.name for judge in _judges(settings).values(_prefix(heads))}
    if len(names) != 1:
        raise McrError("the addressed oracle takes one judge: --judge offline or --judge openai/NAME")
    if (name := names.pop()) == OFFLINE:
        return Identity(name=OFFLINE), None
    if not name.startswith("openai/"):
        raise McrError(unknown("judge", name, [OFFLINE, "openai/NAME"]))
    model = resolve_model(settings, "judge", name)
    return Identity(name=name, model=model.name, prompt_hash=template_hash("addressed"), settings=model.shaping), model


def _consult(model: Model, heads: Heads, outcomes: _Outcomes, calls: Calls) -> None:
    inquiries = partial(_inquiries, model, heads, outcomes)
    if total := sum(1 for _ in inquiries()):
        for decided in calls.map(inquire, inquiries, label=STAGE, total=total):
            for key, outcome in decided.items() if not heads.settings.dry_run else ():
                outcomes.stored.put(key, outcome)
    if heads.settings.dry_run:
        _expect_unreviewed(model, heads, calls)


def _inquiries(model: Model, heads: Heads, outcomes: _Outcomes) -> Iterator[Inquiry]:
    """One for each review with findings still to judge, so that no reviewer's findings colour another's."""
    for head in (head for head in heads if not head.left_out):
        asked: set[str] = set()
        for _, review in head.reviews:
            waiting = {
                key: shown(finding)
                for finding in requests(review)
                if (key := outcomes.key(head.sequel, finding)) not in asked
                and outcomes.get(head.sequel, finding).addressed is None
            }
            asked.update(waiting)
            remaining = iter(waiting.items())
            for part in parts(waiting.values()):
                yield Inquiry(model, head.sequel.changes, dict(islice(remaining, len(part))))


def _expect_unreviewed(model: Model, heads: Heads, calls: Calls) -> None:
    """A dry run stored no reviews, so the judge's calls on them can only be estimated."""
    settings = heads.settings
    new = {run_name(spec) for spec in settings.reviewer} - {run.name for run in heads.runs} - {"baseline:silent"}
    for head in (head for head in heads.tasks() if not head.left_out):
        count = len(new) * settings.repeats + sum(review.status == "unscored" for _, review in head.reviews)
        if count and head.sequel.changes:
            tokens = len(render("addressed", changes=head.sequel.changes, findings=[])) // 4 + TYPICAL_REVIEW_TOKENS
            output_tokens = count * TYPICAL_RULINGS_TOKENS
            calls.expect(STAGE, model, calls=count, input_tokens=count * tokens, output_tokens=output_tokens)


def _tally(heads: Heads, outcomes: _Outcomes, write: Callable[[Record], object] = lambda _: None) -> Tally:
    tally = Tally((Entrant(run.name) for run in heads.runs), heads.settings.seed)
    for head in heads:
        for entrant, review in head.reviews:
            if head.left_out:
                tally.leave_out(entrant, review, head.left_out)
                continue
            decided = [outcomes.get(head.sequel, finding) for finding in requests(review)]
            tally.add(head, entrant, review, decided)
            for finding, outcome in zip(requests(review), decided, strict=True):
                write(FindingOutcome(reviewer=entrant.name, task_id=head.id, finding=finding, **dict(outcome)))
    return tally
