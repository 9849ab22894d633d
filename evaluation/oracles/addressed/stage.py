"""`mcr evaluate --oracle addressed`."""

from collections.abc import Iterator
from itertools import chain, islice

from mcr.display.summary import Summary
from mcr.errors import McrError, unknown
from mcr.evaluation.judges.model import parts, shown
from mcr.evaluation.judges.offline import OFFLINE
from mcr.evaluation.oracles import ORACLES
from mcr.evaluation.oracles.addressed.heads import Heads
from mcr.evaluation.oracles.addressed.judging import STAGE, Assessment, Outcomes, assess
from mcr.evaluation.oracles.addressed.scores import AddressedRun, Scorer
from mcr.evaluation.oracles.addressed.summary import FLOOR, AddressedSummary
from mcr.evaluation.oracles.rates import ranked
from mcr.evaluation.oracles.reviews import requests
from mcr.evaluation.oracles.standings import OracleStanding, StandingRow
from mcr.evaluation.runs.results import Identity, Results
from mcr.evaluation.scoring.samples import Share
from mcr.models.models import Model, resolve_model
from mcr.models.session import Calls
from mcr.prompts import template_hash
from mcr.settings import Settings
from mcr.storage.files import record_writer
from mcr.storage.store import Table

MEASURES = "The share of findings that a later round of the pull request changed as they asked."


def evaluate(settings: Settings, calls: Calls) -> Summary:
    heads = Heads(settings)
    if not (heads.reviewers or heads.bot_files):
        raise McrError(
            f"{settings.dir} holds no stored review, and no crawled pull request with a bot's finding; "
            "give a --reviewer, or run `mcr crawl --bot-reviews` on a repository that a bot reviews"
        )
    judge, model = _choose_judge(heads)
    outcomes = Outcomes(settings.workspace, judge)
    if model:
        # Two commands with one judge would each pay for the same rulings.
        with settings.workspace.locks("addressed oracle with", [judge.name]):
            for decided in calls.map(assess, _assessments(model, heads, outcomes), label=STAGE):
                outcomes.save(decided)
    _judges(settings).put(f"{heads.dataset_name}/{judge.name}", judge)
    file = settings.dir / "oracles" / "addressed" / heads.dataset_name / "findings.jsonl"
    with record_writer(file) as writer:
        runs = _runs(heads, scorer := Scorer(outcomes, settings.seed, writer.write))
    return AddressedSummary(
        dataset=heads.dataset.label if heads.dataset else None,
        dataset_hash=heads.dataset.manifest.hash if heads.dataset else None,
        judge=judge.name,
        offline=model is None,
        runs=runs,
        floor=scorer.floor(),
        findings_file=str(file),
        spend=calls.spend(STAGE),
    )


def standing(settings: Settings) -> OracleStanding | None:
    """Under the judge that the settings name if it has run, else under a model rather than `offline`."""
    heads = Heads(settings)
    if not (judges := list(_judges(settings).values(f"{heads.dataset_name}/"))):
        return None
    judge = min(judges, key=lambda judge: (judge.name not in settings.judge, judge.name == OFFLINE))
    scorer = Scorer(Outcomes(settings.workspace, judge), settings.seed)
    controls = heads.stored.controls if heads.stored else set()
    rows = []
    for run in _runs(heads, scorer):
        own = Share(rate=run.addressed_rate, interval=run.interval, of=run.findings)
        rows.append(StandingRow.of(run.reviewer, run.on_shared_tasks or own, is_control=run.reviewer in controls))
    rows.append(StandingRow.of(FLOOR, scorer.floor(), is_control=True))
    return OracleStanding(oracle="addressed", measures=MEASURES, offline=judge.name == OFFLINE, rows=rows)


def _runs(heads: Heads, scorer: Scorer) -> tuple[AddressedRun, ...]:
    """Bots reviewed different pull requests, so they follow the stored runs, each on its own rate."""
    stored = scorer.runs(heads.of_tasks(), heads.reviewers, bots=False)
    bots = scorer.runs(heads.of_bots(), (), bots=True)
    return *ranked(stored), *sorted(bots, key=lambda run: (not run.findings, -(run.addressed_rate or 0), run.reviewer))


def _judges(settings: Settings) -> Table[Identity]:
    return settings.workspace.table(ORACLES["addressed"].table, Identity)


def _choose_judge(heads: Heads) -> tuple[Identity, Model | None]:
    """The one that is named, or else the only one that has run for this oracle, or for the answer key."""
    settings = heads.settings
    earlier = list(_judges(settings).values(f"{heads.dataset_name}/"))
    if heads.dataset and not earlier:
        earlier = Results(settings.workspace, heads.dataset).judges()
    names = set(settings.judge) or {judge.name for judge in earlier}
    if len(names) != 1:
        raise McrError("the addressed oracle takes one judge: --judge offline or --judge openai/NAME")
    if (name := names.pop()) == OFFLINE:
        return Identity(name=OFFLINE), None
    if not name.startswith("openai/"):
        raise McrError(unknown("judge", name, [OFFLINE, "openai/NAME"]))
    model = resolve_model(settings, "judge", name)
    return Identity(name=name, model=model.name, prompt_hash=template_hash("addressed"), settings=model.shaping), model


def _assessments(model: Model, heads: Heads, outcomes: Outcomes) -> Iterator[Assessment]:
    """One for each review with findings still to judge, so that no reviewer's findings colour another's."""
    for head in (head for head in chain(heads.of_tasks(), heads.of_bots()) if not head.left_out):
        asked: set[str] = set()
        for _, review in head.reviews:
            waiting = {
                key: shown(finding)
                for finding in requests(review)
                if (key := outcomes.key(head.later, finding)) not in asked
                and outcomes.get(head.later, finding).addressed is None
            }
            asked.update(waiting)
            remaining = iter(waiting.items())
            for part in parts(waiting.values()):
                yield Assessment(model, head.later.diffs, dict(islice(remaining, len(part))))
