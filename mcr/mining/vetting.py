"""From SZZ's pairs to bugs: first the checks that cost nothing, then the annotator."""

from collections.abc import Iterator, Sequence
from functools import partial

from mcr.calls.models import Model
from mcr.calls.session import Calls
from mcr.diffs import format_diff, parse_diff
from mcr.mining.annotators import STAGE, Evidence, Judged, ask_model
from mcr.mining.history import Commit, History
from mcr.mining.offline import offline_opinion
from mcr.mining.pairs import Pair
from mcr.mining.tasks import fits
from mcr.settings import Settings

DUPLICATE = "duplicate"
_MOST_FIX_CHARACTERS = 30_000


def is_too_old(commit: Commit, settings: Settings) -> bool:
    return bool(settings.mine_since and commit.time.date() < settings.mine_since)


def vet(history: History, pairs: list[Pair], settings: Settings, model: Model | None, calls: Calls) -> list[Judged]:
    """One result for each pair, in their order. With no model, the offline rules decide."""
    commits = dict.fromkeys(pair.commit.sha for pair in pairs)
    large = {sha for sha, diff in history.diffs(commits, "-U1") if not fits(diff, settings.max_lines)}
    judged, open_pairs = [], []
    for pair in pairs:
        tests = {
            "unreadable": pair.commit.sha in history.unreadable,
            "merge_commit": pair.commit.is_merge,
            "too_old": is_too_old(pair.commit, settings),
            "commit_too_large": pair.commit.sha in large,
        }
        if reason := next((reason for reason, failed in tests.items() if failed), None):
            judged.append(Judged(pair, reason))
        else:
            open_pairs.append(pair)
    evidence = partial(_evidence, history, open_pairs)
    if model:
        judged += calls.map(partial(ask_model, model), evidence, label=STAGE, total=len(open_pairs))
    else:
        judged += (Judged.by(item.pair, offline_opinion(item)) for item in evidence())
    by_shas = {(result.pair.fix.sha, result.pair.commit.sha): result for result in judged}
    return list(_without_repeats([by_shas[pair.fix.sha, pair.commit.sha] for pair in pairs]))


def _evidence(history: History, pairs: Sequence[Pair]) -> Iterator[Evidence]:
    # Git abbreviates blob ids by the size of the clone, which must not change a prompt.
    commit_diffs = history.diffs((pair.commit.sha for pair in pairs), "--full-index")
    for pair, (_, diff), fix in zip(pairs, commit_diffs, fix_diffs(history, pairs), strict=True):
        yield Evidence(pair, diff, fix)


def fix_diffs(history: History, pairs: Sequence[Pair]) -> Iterator[str]:
    """The blamed files come first, so that a cut takes tests and docs."""
    for pair, (_, diff) in zip(pairs, history.diffs(pair.fix.sha for pair in pairs), strict=True):
        blamed = {suspect.place.version.path for suspect in pair.suspects}
        text = format_diff(sorted(parse_diff(diff), key=lambda file: (file.previous_path or file.path) not in blamed))
        yield text if len(text) <= _MOST_FIX_CHARACTERS else f"{text[:_MOST_FIX_CHARACTERS]}\n[cut here]\n"


def _without_repeats(judged: list[Judged]) -> Iterator[Judged]:
    """A fix that was cherry-picked, or made twice, blames the same lines again."""
    first: dict[tuple[str, str], str] = {}
    for result in judged:
        fix = result.pair.fix.sha
        lines = result.pair.commit.sha, str(result.pair.location)
        if not result.reason and first.setdefault(lines, fix) != fix:
            yield Judged(result.pair, DUPLICATE, f"the same lines as {first[lines]}")
        else:
            yield result
