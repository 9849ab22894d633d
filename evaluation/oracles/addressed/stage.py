"""`mcr evaluate --oracle addressed`."""

from collections.abc import Iterator
from itertools import islice

from mcr.datasets.versions import BUILT
from mcr.display.commands import suggested
from mcr.errors import McrError, unknown
from mcr.evaluation.judges.choice import refuse_released_models
from mcr.evaluation.judges.model import STAGE as MATCHING
from mcr.evaluation.judges.model import parts, text_for_judge
from mcr.evaluation.judges.offline import OFFLINE
from mcr.evaluation.oracles.addressed.bot_pulls import bot_figures, judge_bots, with_bots
from mcr.evaluation.oracles.addressed.heads import Heads, dataset_of
from mcr.evaluation.oracles.addressed.judging import STAGE, Assessment, Outcomes, assess
from mcr.evaluation.oracles.addressed.scores import FLOOR, Scorer
from mcr.evaluation.oracles.addressed.settings import AddressedSettings, judges_table
from mcr.evaluation.oracles.addressed.summary import AddressedRun, AddressedSummary
from mcr.evaluation.oracles.reviews import change_requests
from mcr.evaluation.runs.redo import EarlierPrompt
from mcr.evaluation.runs.results import Identity, Results
from mcr.evaluation.scoring.outcome_table import OutcomeTable
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.models.models import Model, is_model, model_forms, resolve_model
from mcr.models.session import Calls
from mcr.prompts import template_hash
from mcr.storage.files import record_writer

_ONE_JUDGE = "the addressed oracle takes one judge: --judge offline or --judge PROVIDER/NAME"


def evaluate(settings: AddressedSettings, calls: Calls) -> AddressedSummary:
    heads = Heads(settings)
    if not (heads.runs or heads.bot_files):
        raise McrError(
            f"{settings.dir} holds no stored review, and no crawled pull request with a bot's finding; "
            "give a --reviewer, or run `mcr crawl --bot-reviews --repo OWNER/NAME` on a repository that a bot reviews"
        )
    today, model = choose_judge(settings)
    stored = _stored_judges(settings, heads)
    versions = [each for each in stored.values() if each.name == today.name]
    judge = today.replace(own_prompt=()).matching_version(versions, redo=settings.redo)
    outcomes = Outcomes(settings.workspace, judge)
    if model and judge.prompt_hash != today.prompt_hash:
        if needed := sum(1 for _ in _assessments(model, heads, outcomes)):
            redo = calls.quote(lambda copy, counting: evaluate(settings.replace(dir=copy, redo=True), counting))
            raise EarlierPrompt(f"The judge {judge.name}", needed, redo)
    elif model:
        # Two commands with one judge would each pay for the same rulings.
        with settings.workspace.locks("addressed oracle with", [judge.name]):
            for decided in calls.map(assess, _assessments(model, heads, outcomes), label=STAGE):
                outcomes.save(decided)
    asked_about_bots = judge_bots(heads, settings, judge.name, model, calls)
    bots = bot_figures(heads, judge.name)
    needs_redo = not asked_about_bots and any(bot.unscored_prs for bot in bots.values())
    # A new version takes the judge's name only once it has ruled on everything, so that it hides no ruling.
    holder = stored.get(judge.name, judge)
    if holder.version == judge.version or not (model and any(_assessments(model, heads, outcomes))):
        holder = judge
    for name, version in (
        {f"{each.name}@{each.version}": each for each in (*versions, judge)} | {judge.name: holder}
    ).items():
        judges_table(settings).put(f"{heads.dataset_name}/{name}", version)
    file = settings.dir / "oracles" / "addressed" / heads.dataset_name / "findings.jsonl"
    with record_writer(file) as writer:
        scorer = Scorer(heads, judge, writer.write)
        ranking = Ranking(with_bots(scorer.table(), {} if needs_redo else bots))
    return AddressedSummary.of(
        ranking,
        runs=[
            AddressedRun.of(
                ranking,
                sample,
                is_bot=sample.name in scorer.bots,
                left_out=+scorer.left_out[sample.name],
            )
            for sample in ranking.samples
        ],
        floor=ranking.own[FLOOR].share(ranking.table.headline),
        findings_file=str(file),
        spend=calls.spend(STAGE, MATCHING),
        bots_need_redo=needs_redo,
    )


def has_earlier_prompt(settings: AddressedSettings) -> bool:
    today, dataset = choose_judge(settings)[0], dataset_of(settings)
    stored = judges_table(settings).values(f"{dataset.name if dataset else BUILT}/")
    return not settings.redo and any(one.name == today.name and one.prompt_hash != today.prompt_hash for one in stored)


def _stored_judges(settings: ScoringSettings, heads: Heads) -> dict[str, Identity]:
    """Each judge is under its plain name, and each version under a name such as `NAME@v1`.

    The last release stored one judge, with no version.
    """
    prefix = f"{heads.dataset_name}/"
    stored = judges_table(settings).items(prefix)
    return {address.removeprefix(prefix): judge.replace(version=judge.version or "v1") for address, judge in stored}


def stored_outcomes(settings: ScoringSettings) -> OutcomeTable | None:
    """The outcomes are those of the judge that the settings name.

    If they name none, a model is preferred to `offline`.
    """
    heads = Heads(settings)
    if not (judges := _stored_judges(settings, heads)):
        return None
    if len(settings.judge) > 1:
        raise McrError(_ONE_JUDGE)
    name = settings.judge[0] if settings.judge else min((each.name for each in judges.values()), key=OFFLINE.__eq__)
    if name not in judges:
        evaluate = suggested("evaluate", oracle="addressed", judge=name)
        raise McrError(f"{unknown('judge', name, judges)} ({evaluate} runs a new one)")
    return with_bots(Scorer(heads, judges[name], lambda outcome: None).table(), bot_figures(heads, judges[name].name))


def choose_judge(settings: AddressedSettings) -> tuple[Identity, Model | None]:
    """Returns the judge that is named, or else the only one that has run for this oracle or for the answer key."""
    dataset = dataset_of(settings)
    earlier = list(judges_table(settings).values(f"{dataset.name if dataset else BUILT}/"))
    if dataset and not earlier:
        earlier = Results(settings.workspace, dataset).judges()
    refuse_released_models(() if settings.judge else earlier)
    names = set(settings.judge) or {judge.name for judge in earlier}
    if len(names) != 1:
        raise McrError(_ONE_JUDGE)
    if (name := names.pop()) == OFFLINE:
        return Identity(name=OFFLINE), None
    if not is_model(name):
        raise McrError(unknown("judge", name, [OFFLINE, *model_forms()]))
    model = resolve_model(settings, "judge", name)
    return Identity(
        name=name, model=model.name, prompt_hash=template_hash("addressed"), settings=model.reply_settings
    ), model


def _assessments(model: Model, heads: Heads, outcomes: Outcomes) -> Iterator[Assessment]:
    """Yields one assessment for each review with findings still to judge, so that no reviewer's findings influence
    another's.
    """
    for head in (head for head in heads if not head.left_out):
        asked: set[str] = set()
        for review in (review for _, repeats in head.reviews for review in repeats):
            for finding in change_requests(review):
                outcomes.subjects.note(head.task.pr, outcomes.address(head.later, finding))
            waiting = {
                address: text_for_judge(finding)
                for finding in change_requests(review)
                if (address := outcomes.address(head.later, finding)) not in asked
                and outcomes.get(head.later, finding).addressed is None
            }
            asked.update(waiting)
            remaining = iter(waiting.items())
            for part in parts(waiting.values()):
                yield Assessment(model, head.later.diffs, dict(islice(remaining, len(part))), head.task.pr)
