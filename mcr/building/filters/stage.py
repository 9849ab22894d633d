"""The filter stage: every crawled pull request ends as kept, or rejected with its reasons."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from mcr.building.filters.published import Published, with_published_diffs, with_shown_text
from mcr.building.filters.rules import REASONS, keep_or_reject
from mcr.building.rounds.rows import SHOWN_UNDATED, WITHHELD
from mcr.changes.languages import LANGUAGES, NO_LANGUAGE, check_languages
from mcr.display.progress import progress
from mcr.display.summary import Summary, paragraphs, table
from mcr.errors import McrError
from mcr.records.base import FORMAT_VERSION, FormatVersion
from mcr.records.pulls import PullRequest, Rejection
from mcr.records.tasks import PullHistory
from mcr.settings.building import FilterSettings
from mcr.settings.mining import BlameFilterSettings
from mcr.settings.redo import RedoSettings
from mcr.settings.selection import Selection
from mcr.settings.workspace import WorkspaceSettings
from mcr.storage.files import read_json, read_records, record_writers, write_json, write_records


class FilterStageSettings(WorkspaceSettings, Selection, FilterSettings, BlameFilterSettings, RedoSettings):
    pass


class FilterFunnel(Summary):
    format_version: FormatVersion = FORMAT_VERSION
    pull_requests: int
    rejected: dict[str, int]  # Each is counted under its first reason, so that the counts add up.
    in_other_languages: int
    kept: int
    kept_by_language: dict[str, int]
    rounds: int
    undated_text_withheld: int = 0  # This counts rounds.
    undated_text_shown: int = 0
    settings: dict[str, Any]
    unfinished_crawls: tuple[str, ...] = ()  # The pull requests of these sources are not all there yet.

    def steps(self) -> dict[str, int]:
        steps = {"pull requests": self.pull_requests}
        steps |= {REASONS.get(reason, reason): count for reason, count in self.rejected.items()}
        return steps | ({"in other languages": self.in_other_languages} if self.in_other_languages else {})

    def markdown(self) -> str:
        (first, left), *drops = self.steps().items()
        rows = [(first, None, left), *((label, count, left := left - count) for label, count in drops)]
        languages = ", ".join(f"{language} {count}" for language, count in self.kept_by_language.items())
        kept = f"Kept {self.kept} pull requests with {self.rounds} rounds" + (f": {languages}." if languages else ".")
        return paragraphs(
            table(["Funnel", "Dropped", "Left"], rows),
            kept,
            f"{self.undated_text_withheld} rounds withhold a title, description or comment that may have been edited "
            "later, as the saved files cannot date it. If you know that none was, give --undated-text show."
            if self.undated_text_withheld
            else None,
            f"{self.undated_text_shown} rounds show text that cannot be dated, because you vouched for it or because "
            "they were published with it. --undated-text withhold hides it; those tasks then need new reviews."
            if self.undated_text_shown
            else None,
        )


def built_languages(settings: Selection) -> list[str]:
    """The languages that a building stage covers."""
    check_languages(settings.language, [NO_LANGUAGE])
    return sorted(settings.language or [*LANGUAGES, NO_LANGUAGE])


def filter_pulls(settings: FilterStageSettings, is_blamed: Callable[[PullRequest], bool] | None = None) -> FilterFunnel:
    workspace, languages = settings.workspace, built_languages(settings)
    if not workspace.crawled.is_dir():
        raise McrError(
            f"{workspace.root} holds no pull requests; run `mcr crawl --repo OWNER/NAME` or `mcr crawl --from PATH`"
        )
    rejected: Counter[str] = Counter()
    kept: Counter[str] = Counter()
    written: set[str] = set()
    rounds = elsewhere = withheld = shown = 0
    with workspace.lock("build"):
        with record_writers() as writer_of, TemporaryFile() as scratch:
            rejections = writer_of(workspace.rejected_file)
            for outcome in _outcomes(settings, Published(workspace, scratch), is_blamed):
                if isinstance(outcome, Rejection):
                    rejections.write(outcome)
                    rejected[outcome.reasons[0]] += 1
                elif (language := outcome.language) in languages:
                    writer_of(workspace.filtered_file(language)).write(outcome)
                    kept[language] += 1
                    written.add(outcome.pr)
                    rounds += len(outcome.rounds)
                    withheld += sum(WITHHELD in row.caveats for row in outcome.rounds)
                    shown += sum(not set(SHOWN_UNDATED).isdisjoint(row.caveats) for row in outcome.rounds)
                else:
                    elsewhere += 1
        for language in set(languages) - set(kept):
            workspace.filtered_file(language).unlink(missing_ok=True)
        for language in {*LANGUAGES, NO_LANGUAGE} - set(languages):
            _drop_moved(workspace.filtered_file(language), written)
        funnel = FilterFunnel(
            pull_requests=rejected.total() + kept.total() + elsewhere,
            rejected={reason: rejected[reason] for reason in (*REASONS, *rejected) if rejected[reason]},
            in_other_languages=elsewhere,
            kept=kept.total(),
            kept_by_language=dict(sorted(kept.items())),
            rounds=rounds,
            undated_text_withheld=withheld,
            undated_text_shown=shown,
            settings=settings.model_dump(mode="json", include={*FilterSettings.model_fields, "drop_blamed"}),
            unfinished_crawls=tuple(workspace.unfinished_crawls()),
        )
        write_json(workspace.funnel_file, funnel)
    return funnel


def _drop_moved(path: Path, moved: set[str]) -> None:
    """A pull request whose language has changed must not stay in the file of its former one."""
    if path.exists() and any(history.pr in moved for history in read_records(path, PullHistory)):
        write_records(path, (history for history in read_records(path, PullHistory) if history.pr not in moved))


def _outcomes(
    settings: FilterStageSettings, published: Published, is_blamed: Callable[[PullRequest], bool] | None
) -> Iterator[PullHistory | Rejection]:
    workspace, seen = settings.workspace, set()
    for path in progress(workspace.pull_files(), "filter"):
        pull = read_json(path, PullRequest)
        seen.add(pull.pr_id)
        forms = published.forms(pull.pr_id)
        rounds = forms[0] if forms and not settings.redo else ()
        outcome = keep_or_reject(pull, settings, [row.head_sha or "" for row in rounds])
        if isinstance(outcome, PullHistory):
            if settings.undated_text is None:
                outcome = with_shown_text(outcome, [row for form in forms for row in form], pull, settings.bots)
            outcome = with_published_diffs(outcome, rounds)
        blamed = is_blamed and isinstance(outcome, PullHistory) and is_blamed(pull)
        yield Rejection(pr=pull.pr_id, reasons=("later_blamed",)) if blamed else outcome
    for path in sorted(workspace.crawled.glob("*/skipped.jsonl")):
        for rejection in read_records(path, Rejection):
            if rejection.pr not in seen:
                seen.add(rejection.pr)
                yield rejection
