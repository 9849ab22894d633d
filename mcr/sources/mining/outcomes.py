"""How each candidate ended, and the summary of a run."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, WithJsonSchema

from mcr.display.commands import suggested
from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain, table
from mcr.models.spend import Spend
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.records.labels import Category, Severity
from mcr.sources.mining.pairs import BugPair

KEPT, UNJUDGED, DUPLICATE, RESTORED = "kept", "unjudged", "duplicate", "restored"
OUTCOMES = {
    "ignored_commit": "the fix is listed in .git-blame-ignore-revs",
    "unreadable": "the repository lacks a file of the commit",
    "no_source_changed": "the fix changed only tests, docs, data or generated files",
    "fix_too_large": "the fix is over --max-fix-lines",
    "no_code_changed": "the fix changed only comments, imports, versions or layout, or added a file",
    "reapplied": "a revert whose change was later applied again as it was",
    "untraced": "no commit could be found that wrote the lines",
    "merge_commit": "the lines were written in a merge",
    RESTORED: "the blamed commit is a revert, which only brought old lines back",
    "too_old": "the blamed commit is from before --since",
    "commit_too_large": "the blamed commit is over --max-lines, or the model's context",
    UNJUDGED: "the annotator has not answered yet",
    "not_a_defect": "annotator: the fix mends no defect",
    "not_in_commit": "annotator: the blamed commit did not bring it in",
    "not_visible": "annotator: a reviewer could not have seen it",
    "fails_check": "the task would fail `mcr check`, as when its message gives the defect away",
    DUPLICATE: "an earlier fix blames the same lines, or the dataset has the commit from another repository",
    KEPT: "a defect in the dataset",
}


_BUG_CATEGORIES = [category for category in Category if category.startswith("F")]
_Words = Annotated[str, BeforeValidator(lambda given: given or "")]
_BLANK_IS_NONE = BeforeValidator(lambda given: given or None)


def _one_of(values: Iterable[str]) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "enum": list(map(str, values))})


class Opinion(BaseModel):
    reasoning: str
    real_defect: bool
    present_in_commit: bool
    visible_in_review: bool
    # A schema asks for all of these, but a model that rejects the pair may leave them out.
    title: _Words = ""
    description: _Words = ""
    taxonomy: Annotated[Category | None, _BLANK_IS_NONE, _one_of(_BUG_CATEGORIES)] = None
    severity: Annotated[Severity | None, _BLANK_IS_NONE, _one_of(Severity)] = None
    visibility: Literal["diff", "repository"] | None = None

    @property
    def outcome(self) -> str:
        if not self.real_defect:
            return "not_a_defect"
        if not self.present_in_commit:
            return "not_in_commit"
        return KEPT if self.visible_in_review else "not_visible"


class Judged(NamedTuple):
    pair: BugPair
    outcome: str
    detail: str | None = None
    opinion: Opinion | None = None


class FixCandidate(Record):
    """A fix with one commit that it blames, or alone if it blames none."""

    format_version: FormatVersion = FORMAT_VERSION
    fix_sha: str
    fix_title: str
    head_sha: str | None = None
    location: str | None = None
    outcome: str
    detail: str | None = None
    annotator: str | None = None


class MinedCounts(Record):
    repository: Path
    commits: int
    fixes: int
    candidates: int
    funnel: dict[str, int]  # These counts add up to `candidates`.
    defects: int
    tasks: int  # Controls are included.
    controls: int
    unjudged: int
    candidates_file: Path


def in_funnel_order(funnels: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """Adds the funnels up. An outcome that no candidate had is left out, unless it is the last."""
    total = sum(map(Counter, funnels), Counter[str]())
    return {outcome: total[outcome] for outcome in OUTCOMES if total[outcome] or outcome == KEPT}


class MineSummary(Summary, MinedCounts):
    """The counts are totals of the repositories that this run mined, and the paths are those of the first."""

    annotator: str
    by_repository: dict[str, MinedCounts]
    repositories: int = 0  # This counts those in the dataset.
    first_error: str | None = None
    dataset: str | None = None  # This is None where nothing was published.
    spend: Spend | None = None

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if self.unjudged else 0

    def markdown(self) -> str:
        steps = [(outcome, count, OUTCOMES[outcome]) for outcome, count in self.funnel.items()]
        several = len(self.by_repository) > 1
        parts = [
            (plain(repo), each.commits, each.fixes, each.defects, each.tasks)
            for repo, each in self.by_repository.items()
        ]
        files = ", ".join(plain(str(each.candidates_file)) for each in self.by_repository.values())
        return paragraphs(
            f"Mined {f'{len(parts)} repositories' if several else plain(str(self.repository))}. "
            f"Commits: {self.commits}. Fixes: {self.fixes}. Candidates: {self.candidates}.",
            table(["Repository", "Commits", "Fixes", "Defects", "Tasks"], parts) if several else None,
            table(["Outcome", "Candidates", "Meaning"], steps),
            f"Each candidate's outcome is in {files}.",
            self.spend.markdown() if self.spend else None,
            self._result(),
            f"{self.unjudged} candidates have no answer ({plain(self.first_error or '')}). Run the same command again."
            if self.exit_status
            else None,
        )

    def _result(self) -> str | None:
        if not self.dataset:
            advice = "" if self.fixes else " If your fixes are worded otherwise, give --fix-pattern."
            return None if self.unjudged else f"No bug was found, so no dataset was published.{advice}"
        name = self.dataset.partition("@")[0]
        return paragraphs(
            f"Published {self.dataset}. Defects: {self.defects}. Tasks: {self.tasks} (controls: {self.controls}).",
            f"Those counts are this run's. The dataset holds {self.repositories} repositories."
            if self.repositories > len(self.by_repository)
            else None,
            "Labelled offline, by rules that do not understand code, so expect wrong labels. "
            f"Use --model PROVIDER/NAME, or correct them with {suggested('audit', dataset=name)}."
            if self.annotator == "offline"
            else f"Model-labelled by {self.annotator}.",
            f"Next: {suggested('evaluate', dataset=name, reviewer='NAME', judge='NAME')}",
        )
