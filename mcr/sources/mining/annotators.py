"""From SZZ's pairs to bugs: first the checks that cost nothing, then the annotator, then `mcr check`."""

from collections.abc import Iterator
from functools import partial

from mcr.labels.checks.stage import check_pull
from mcr.models.caller import Caller
from mcr.models.models import Model
from mcr.models.questions import CallError, Overflow, Question
from mcr.models.session import Calls
from mcr.prompts import render
from mcr.settings import Settings
from mcr.sources.mining.history import History
from mcr.sources.mining.offline import offline_opinion
from mcr.sources.mining.outcomes import DUPLICATE, KEPT, UNJUDGED, Judged, Opinion
from mcr.sources.mining.pairs import Pair
from mcr.sources.mining.tasks import commit_row, fits, fix_diffs

STAGE = TEMPLATE = "mine"

_Evidence = tuple[Pair, str, str]  # with the diffs of its commit and its fix


def annotate(
    history: History, pairs: list[Pair], settings: Settings, model: Model | None, calls: Calls
) -> list[Judged]:
    """One result for each pair, in their order. With no model, the offline rules decide."""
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
    evidence = _evidence(history, open_pairs)
    if model:
        judged += calls.map(partial(_ask_model, model), evidence, label=STAGE, total=len(open_pairs))
    else:
        judged += (_checked(pair, offline_opinion(pair, commit_diff), commit_diff) for pair, commit_diff, _ in evidence)
    by_shas = {(result.pair.fix.sha, result.pair.commit.sha): result for result in judged}
    return list(_without_repeats([by_shas[pair.fix.sha, pair.commit.sha] for pair in pairs]))


def _evidence(history: History, pairs: list[Pair]) -> Iterator[_Evidence]:
    # Git abbreviates blob ids by the size of the clone, which must not change a prompt.
    commit_diffs = (diff for _, diff in history.diffs((pair.commit.sha for pair in pairs), "--full-index"))
    return zip(pairs, commit_diffs, fix_diffs(history, pairs), strict=True)


async def _ask_model(model: Model, evidence: _Evidence, caller: Caller) -> Judged:
    pair, commit_diff, fix_diff = evidence
    prompt = render(TEMPLATE, pair=pair, commit_diff=commit_diff, fix_diff=fix_diff)
    try:
        answer = await caller.ask(model, Question(STAGE, prompt, Opinion, check=_says_what_is_wrong))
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
