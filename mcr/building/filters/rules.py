"""Which pull requests make a benchmark."""

import sys
from collections.abc import Collection

from mcr.building.rounds.heads import round_heads, was_revised
from mcr.building.rounds.pushes import Pushes
from mcr.building.rounds.rows import round_rows
from mcr.changes.file_kinds import language_of_diff
from mcr.changes.languages import NO_LANGUAGE
from mcr.records.base import FORMAT_VERSION
from mcr.records.pulls import PullRequest, Rejection
from mcr.records.tasks import PullHistory
from mcr.settings.building import FilterSettings

# These are in the order of the funnel.
REASONS = {
    "unreadable": "could not be read",
    "unmerged": "not merged",
    "no_code": "no code",
    "too_large": "too many changed lines",
    "too_many_commits": "too many commits at the first review",
    "no_human_review": "no review by a person",
    "no_revision": "no revision after review",
    "cut_short": "GitHub gave only part of it",
    "diff_missing": "a round's diff is gone",
    "later_blamed": "blamed for a later bug",
}


def main_language(pull: PullRequest) -> str | None:
    final = pull.diffs.get(pull.head_sha)
    return language_of_diff(final.files) if final else None


def reasons_before_diffs(pull: PullRequest, settings: FilterSettings, published: Collection[str] = ()) -> list[str]:
    """The filters that need no patch, so that a crawl can stop early."""
    heads = round_heads(pull, settings.bots, published)
    unreviewed = settings.require_reviewer and heads[0].opened_at is None
    failed = {
        "unmerged": settings.require_merged and not pull.merged,
        "no_code": settings.require_code and pull.head_sha in pull.diffs and main_language(pull) is None,
        "too_large": pull.changed_lines > settings.max_lines,
        "too_many_commits": len(Pushes(pull).ancestry(heads[0].sha)) > settings.max_initial_commits,
        "no_human_review": unreviewed,
        "no_revision": settings.require_revision and not unreviewed and not was_revised(pull, heads),
        "cut_short": bool(pull.cut_short),
    }
    return [reason for reason, applies in failed.items() if applies]


def keep_or_reject(
    pull: PullRequest, settings: FilterSettings, published: Collection[str] = ()
) -> PullHistory | Rejection:
    """The heads that were `published` as rounds stay rounds."""
    if reasons := reasons_before_diffs(pull, settings, published):
        return Rejection(pr=pull.pr_id, reasons=tuple(reasons), detail=", ".join(pull.cut_short) or None)
    heads = round_heads(pull, settings.bots, published)
    if gone := [head.sha for head in heads if head.sha not in pull.diffs]:
        detail = f"no diff for {', '.join(gone)}, as when a reviewed head was force-pushed away"
        return Rejection(pr=pull.pr_id, reasons=("diff_missing",), detail=detail)
    if cut := [head.sha for head in heads if pull.diffs[head.sha].cut_short]:
        return Rejection(pr=pull.pr_id, reasons=("cut_short",), detail=f"the diff of {', '.join(cut)}")
    language = main_language(pull) or NO_LANGUAGE
    return PullHistory(
        format_version=FORMAT_VERSION,
        pr=pull.pr_id,
        repo=pull.repo,
        pr_number=pull.number,
        language=language,
        license=pull.license,
        rounds=tuple(round_rows(pull, heads, language, settings.bots, settings.undated_text == "show")),
    )


def whole_history(pull: PullRequest, bots: tuple[str, ...] = (), published: Collection[str] = ()) -> PullHistory | None:
    """The rounds with all their text, whatever the filters would say. They are for an annotator, never a reviewer."""
    lenient = FilterSettings(
        require_merged=False,
        require_code=False,
        require_revision=False,
        max_lines=sys.maxsize,
        max_initial_commits=sys.maxsize,
        bots=bots,
        undated_text="show",
    )
    return history if isinstance(history := keep_or_reject(pull, lenient, published), PullHistory) else None
