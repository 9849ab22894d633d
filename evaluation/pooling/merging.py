"""Sorting one pull request's unmatched findings into problems."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, NamedTuple

from pydantic import BaseModel

from mcr.evaluation.judges.model import numbered_reference, text_for_judge
from mcr.evaluation.judges.offline import OfflineJudge, scores
from mcr.evaluation.pooling.gathering import Report
from mcr.labels.corrections.edits import proposed
from mcr.labels.corrections.pool import Pooled
from mcr.labels.corrections.subjects import title_from
from mcr.models.caller import Caller
from mcr.models.models import Model
from mcr.models.questions import CallError, Question
from mcr.prompts import render
from mcr.records.hashing import digest
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect, Location

STAGE = "pool merging"
FINDINGS_IN_A_CALL = 40
_LONGEST_TEXT = 1500  # This many characters are enough, since a finding names its problem at the start.


class _Group(BaseModel):
    findings: list[Annotated[int, numbered_reference("F")]]
    known: Annotated[int, numbered_reference("K")] | None
    title: str
    description: str


class Groups(BaseModel):
    groups: list[_Group]


@dataclass(frozen=True)
class Merging:
    rows: list[DatasetRow]
    defects: list[Defect]  # The answer key lists these in some round, or did before an audit. None of them is pooled.
    pool: list[Pooled]
    reports: list[Report]
    model: Model | None

    @property
    def pr(self) -> str:
        return self.rows[0].pr


class Progress(NamedTuple):
    """The problems to store, and why the step stopped short."""

    pool: list[Pooled]
    error: str | None = None


def credited(entry: Pooled, reports: Iterable[Report]) -> Pooled:
    findings, reviewers = set(entry.findings), set(entry.track.first.contributors)
    for report in reports:
        findings.add(report.finding.content_hash)
        reviewers |= report.reviewers
    return entry.replace(
        findings=tuple(sorted(findings)), track=entry.track.edited(contributors=tuple(sorted(reviewers)))
    )


async def merge(job: Merging, caller: Caller) -> Progress:
    """Each part of a long list meets the problems that the parts before it made."""
    pool = list(job.pool)
    for start in range(0, len(job.reports), FINDINGS_IN_A_CALL):
        reports = job.reports[start : start + FINDINGS_IN_A_CALL]
        known = [*(entry.track.first for entry in pool), *job.defects]
        try:
            groups = await _ask(job.model, known, reports, caller) if job.model else _by_words(known, reports)
        except CallError as error:
            return Progress(pool, str(error))
        pooled = len(pool)
        for group in groups:
            members = [reports[number - 1] for number in sorted(group.findings)]
            if group.known and group.known <= pooled:
                pool[group.known - 1] = credited(pool[group.known - 1], members)
            else:
                pool.append(_entry(job.rows, group, members, known[group.known - 1] if group.known else None))
    return Progress(pool)


def _entry(rows: list[DatasetRow], group: _Group, members: list[Report], same: Defect | None) -> Pooled:
    first = members[0]
    places = (each.finding.location for each in members if each.at == first.at and each.finding.location)
    place = next(places, None)
    defect = Defect(
        defect_id="POOL-" + digest(first.finding.content_hash)[:8],
        title=group.title,
        description=group.description,
        state=State.NEW,
        location=place and Location(file=place.file, lines=place.lines or "unknown"),
        source="pool",
    )
    entry = Pooled(pr=rows[0].pr, track=proposed(defect, rows, first.at), findings=(), status="queued")
    return credited(entry.replace(status="known", reason=f"The same as {same.defect_id}.") if same else entry, members)


async def _ask(model: Model, known: Sequence[Defect], reports: Sequence[Report], caller: Caller) -> list[_Group]:
    prompt = render(
        "pool_merge",
        known=[text_for_judge(defect)[:_LONGEST_TEXT] for defect in known],
        findings=[text_for_judge(report.finding)[:_LONGEST_TEXT] for report in reports],
    )
    question = Question(STAGE, prompt, Groups, check=partial(_check_groups, len(known), len(reports)))
    return (await caller.ask(model, question)).value.groups


def _check_groups(known: int, findings: int, answer: Groups) -> None:
    if sorted(number for group in answer.groups for number in group.findings) != list(range(1, findings + 1)):
        raise ValueError(f"each of F1 to F{findings} must be in exactly one group")
    for group in answer.groups:
        if group.known is not None and not 1 <= group.known <= known:
            raise ValueError(f"K{group.known} was not offered")
        if not (group.findings and (group.known or group.title.strip())):
            raise ValueError("a group has no finding or no title")


def _by_words(known: Sequence[Defect], reports: Sequence[Report]) -> list[_Group]:
    """Each finding joins the closest known problem or earlier group that is close enough, or else starts a group."""
    findings = [report.finding for report in reports]
    blank = Defect(defect_id="", state=State.NEW)
    own = [blank.replace(title=each.title, description=each.description, location=each.location) for each in findings]
    closeness = scores(findings, [*known, *own])
    groups: dict[int, _Group] = {}  # Each group is under its row of `closeness`.
    for place, finding in enumerate(findings):
        score, row = max(((closeness[row][place], row) for row in (*range(len(known)), *groups)), default=(0, 0))
        row = row if score >= OfflineJudge.further else len(known) + place
        title, same = finding.title or title_from(finding.description), row + 1 if row < len(known) else None
        group = groups.setdefault(row, _Group(findings=[], known=same, title=title, description=finding.description))
        group.findings.append(place + 1)
    return list(groups.values())
