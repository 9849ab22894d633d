"""From SZZ's pairs to bugs: first the checks that cost nothing, then the annotator, then `mcr check`."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from mcr.labels.checks.stage import check_pull
from mcr.labels.store import AttemptCaller, LabelStore, StoredLabel, chosen_model, prompts_used
from mcr.models.caller import Caller
from mcr.models.models import Model
from mcr.models.questions import CallError, Overflow, Question
from mcr.models.session import Calls
from mcr.prompts import render, template_hash
from mcr.settings.building import AnnotationSettings, FilterSettings
from mcr.settings.calls import CallSettings
from mcr.settings.github import CrawlSettings
from mcr.settings.mining import FixSettings, MiningSettings
from mcr.settings.redo import RedoSettings
from mcr.settings.selection import Selection
from mcr.settings.workspace import DatasetSettings
from mcr.sources.mining.history import History
from mcr.sources.mining.offline import offline_opinion
from mcr.sources.mining.outcomes import DUPLICATE, KEPT, UNJUDGED, Judged, Opinion
from mcr.sources.mining.pairs import Pair
from mcr.sources.mining.tasks import commit_row, fits, fix_diffs
from mcr.storage.workspace import Workspace

STAGE = TEMPLATE = "mine"
OFFLINE = "offline"

_Evidence = tuple[Pair, str, str]  # with the diffs of its commit and its fix


class MineSettings(
    DatasetSettings,
    Selection,
    AnnotationSettings,
    MiningSettings,
    FixSettings,
    FilterSettings,
    CrawlSettings,
    CallSettings,
    RedoSettings,
):
    pass


class MinedLabel(StoredLabel):
    outcome: str
    detail: str | None = None
    opinion: Opinion | None = None


class Labelled(NamedTuple):
    judged: list[Judged]  # one for each pair, in their order
    unanswered: list[Judged]  # such a pair keeps its earlier label, where it has one
    prompt_hashes: dict[str, str]


def label_store(workspace: Workspace, model: dict[str, object] | None, redo: bool) -> LabelStore[MinedLabel]:
    prompts = {TEMPLATE: template_hash(TEMPLATE)} if model else {}
    return LabelStore(workspace, "mined_labels", MinedLabel, model, prompts, redo)


def subject_of(fix_sha: str, commit_sha: str, location: str) -> str:
    """The line numbers are left out, as a better blame may move them."""
    return f"{commit_sha}/{fix_sha}/{location.rpartition(':')[0] or location}"


def _subject(pair: Pair) -> str:
    return subject_of(pair.fix.sha, pair.commit.sha, str(pair.location))


def annotate(
    history: History, pairs: list[Pair], settings: MineSettings, model: Model | None, calls: Calls
) -> Labelled:
    """With no model, the offline rules decide."""
    commits = dict.fromkeys(pair.commit.sha for pair in pairs)
    large = {sha for sha, diff in history.diffs(commits, "-U1") if not fits(diff, settings.max_lines)}
    judged, open_pairs = [], []
    for pair in pairs:
        if pair.commit.sha in history.unreadable:
            judged.append(Judged(pair, "unreadable"))
        elif pair.commit.is_merge:
            judged.append(Judged(pair, "merge_commit"))
        elif pair.commit.is_before(settings.since):
            judged.append(Judged(pair, "too_old"))
        elif pair.commit.sha in large:
            judged.append(Judged(pair, "commit_too_large"))
        else:
            open_pairs.append(pair)
    store = label_store(settings.workspace, chosen_model(model.reply_settings) if model else None, settings.redo)
    due, unanswered = [pair for pair in open_pairs if store.is_due(_subject(pair))], []
    for result in _opinions(history, due, model, store.attempt, calls):
        if result.opinion or result.outcome == "fails_check":
            store.put(
                _subject(result.pair), MinedLabel(outcome=result.outcome, detail=result.detail, opinion=result.opinion)
            )
        else:
            judged.append(result)
            unanswered += [result] if result.outcome == UNJUDGED else []
    if not unanswered:
        store.finish()
    labels = [(pair, label) for pair in open_pairs if (label := store.get(_subject(pair)))]
    judged += (Judged(pair, label.outcome, label.detail, label.opinion) for pair, label in labels)
    by_shas = {(result.pair.fix.sha, result.pair.commit.sha): result for result in judged}
    in_order = list(_without_repeats([by_shas[pair.fix.sha, pair.commit.sha] for pair in pairs]))
    return Labelled(in_order, unanswered, prompts_used(label.prompt_hashes for _, label in labels))


def _opinions(history: History, pairs: list[Pair], model: Model | None, attempt: int, calls: Calls) -> Iterator[Judged]:
    evidence = _evidence(history, pairs)
    if model:
        return calls.map(partial(_ask_model, model, attempt), evidence, label=STAGE, total=len(pairs))
    return (_checked(pair, offline_opinion(pair, commit_diff), commit_diff) for pair, commit_diff, _ in evidence)


def _evidence(history: History, pairs: list[Pair]) -> Iterator[_Evidence]:
    # Git abbreviates blob ids by the size of the clone, which must not change a prompt.
    commit_diffs = (diff for _, diff in history.diffs((pair.commit.sha for pair in pairs), "--full-index"))
    return zip(pairs, commit_diffs, fix_diffs(history, pairs), strict=True)


async def _ask_model(model: Model, attempt: int, evidence: _Evidence, caller: Caller) -> Judged:
    pair, commit_diff, fix_diff = evidence
    prompt = render(TEMPLATE, pair=pair, commit_diff=commit_diff, fix_diff=fix_diff)
    try:
        answer = await AttemptCaller(caller, attempt).ask(
            model, Question(STAGE, prompt, Opinion, check=_says_what_is_wrong)
        )
    except CallError as error:
        return Judged(pair, "commit_too_large" if isinstance(error, Overflow) else UNJUDGED, str(error))
    return _checked(pair, answer.value, commit_diff)


def _says_what_is_wrong(opinion: Opinion) -> None:
    if opinion.outcome == KEPT and not (opinion.title.strip() and opinion.description.strip()):
        raise ValueError("a defect was kept, but not described")


def _checked(pair: Pair, opinion: Opinion, commit_diff: str) -> Judged:
    """A commit's own message can give its defect away."""
    judged = Judged(pair, opinion.outcome, opinion.reasoning, opinion)
    if judged.outcome == KEPT:
        for fault in check_pull([commit_row("", pair.commit, commit_diff, [], [(judged, "")])], None):
            if fault.level == "error":
                return Judged(pair, "fails_check", f"{fault.kind}: {fault.message}")
    return judged


def _without_repeats(judged: list[Judged]) -> Iterator[Judged]:
    """A fix that was cherry-picked, or made twice, blames the same lines again."""
    first: dict[tuple[str, str], str] = {}
    for result in judged:
        fix = result.pair.fix.sha
        lines = result.pair.commit.sha, str(result.pair.location)
        if result.outcome == KEPT and first.setdefault(lines, fix) != fix:
            yield Judged(result.pair, DUPLICATE, f"the same lines as {first[lines]}")
        else:
            yield result
