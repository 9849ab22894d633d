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
from mcr.sources.mining.history import GitHistory
from mcr.sources.mining.offline import offline_opinion
from mcr.sources.mining.outcomes import DUPLICATE, KEPT, RESTORED, UNJUDGED, Judged, Opinion
from mcr.sources.mining.pairs import BugPair
from mcr.sources.mining.tasks import commit_row, fits, fix_diffs
from mcr.storage.workspace import Workspace

STAGE = TEMPLATE = "mine"
OFFLINE = "offline"

_Evidence = tuple[BugPair, str, str]  # A pair comes with the diffs of its commit and its fix.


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
    judged: list[Judged]  # There is one for each pair, in their order.
    unanswered: list[Judged]  # Such a pair keeps its earlier label, where it has one.
    prompt_hashes: dict[str, str]


def label_store(workspace: Workspace, model: dict[str, object] | None, redo: bool) -> LabelStore[MinedLabel]:
    prompts = {TEMPLATE: template_hash(TEMPLATE)} if model else {}
    return LabelStore(workspace, "mined_labels", MinedLabel, model, prompts, redo)


def subject_of(fix_sha: str, commit_sha: str, location: str) -> str:
    """The line numbers are left out, as a better blame may move them."""
    return f"{commit_sha}/{fix_sha}/{location.rpartition(':')[0] or location}"


def _subject(pair: BugPair) -> str:
    return subject_of(pair.fix.sha, pair.commit.sha, str(pair.location))


class PairAnnotator:
    """With no model, the offline rules decide."""

    def __init__(self, settings: MineSettings, model: Model | None, calls: Calls) -> None:
        self._settings, self._model, self._calls = settings, model, calls
        chosen = chosen_model(model.reply_settings) if model else None
        self._store = label_store(settings.workspace, chosen, settings.redo)

    def annotate(self, history: GitHistory, pairs: list[BugPair]) -> Labelled:
        store, judged, unanswered = self._store, list(self._not_to_ask(history, pairs)), []
        dropped = {result.pair for result in judged}
        open_pairs = [pair for pair in pairs if pair not in dropped]
        for result in self._opinions(history, [pair for pair in open_pairs if store.is_due(_subject(pair))]):
            if result.opinion or result.outcome == "fails_check":
                label = MinedLabel(outcome=result.outcome, detail=result.detail, opinion=result.opinion)
                store.put(_subject(result.pair), label)
            else:
                judged.append(result)
                unanswered += [result] if result.outcome == UNJUDGED else []
        labels = [(pair, stored) for pair in open_pairs if (stored := store.get(_subject(pair)))]
        judged += (Judged(pair, label.outcome, label.detail, label.opinion) for pair, label in labels)
        by_shas = {(result.pair.fix.sha, result.pair.commit.sha): result for result in judged}
        in_order = list(_without_repeats([by_shas[pair.fix.sha, pair.commit.sha] for pair in pairs]))
        return Labelled(in_order, unanswered, prompts_used(label.prompt_hashes for _, label in labels))

    def finish(self) -> None:
        """Every repository's pairs are answered. Until then, another `--redo` goes on where this one stopped."""
        self._store.finish()

    def _not_to_ask(self, history: GitHistory, pairs: list[BugPair]) -> Iterator[Judged]:
        commits = dict.fromkeys(pair.commit.sha for pair in pairs)
        large = {sha for sha, diff in history.diffs(commits, "-U1") if not fits(diff, self._settings.max_lines)}
        for pair in pairs:
            if pair.commit.sha in history.unreadable:
                yield Judged(pair, "unreadable")
            elif pair.commit.is_merge:
                yield Judged(pair, "merge_commit")
            elif pair.only_restored:
                yield Judged(pair, RESTORED)
            elif pair.commit.is_before(self._settings.since):
                yield Judged(pair, "too_old")
            elif pair.commit.sha in large:
                yield Judged(pair, "commit_too_large")

    def _opinions(self, history: GitHistory, pairs: list[BugPair]) -> Iterator[Judged]:
        evidence = _evidence(history, pairs)
        if self._model:
            ask = partial(_ask_model, self._model, self._store.attempt)
            return self._calls.map(ask, evidence, label=STAGE, total=len(pairs))
        return (_checked(pair, offline_opinion(history, pair, diff), diff) for pair, diff, _ in evidence)


def _evidence(history: GitHistory, pairs: list[BugPair]) -> Iterator[_Evidence]:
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
    parts = opinion.title.strip(), opinion.description.strip(), opinion.taxonomy, opinion.severity
    if opinion.outcome == KEPT and not all(parts):
        raise ValueError("a defect was kept, but not described")


def _checked(pair: BugPair, opinion: Opinion, commit_diff: str) -> Judged:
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
