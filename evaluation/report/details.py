"""What the page shows of each pull request: rounds, diffs, defects, findings and the judge's reasons."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mcr.evaluation.scoring.ledger import Ledger
from mcr.evaluation.scoring.outcomes import Kind, claimed_state
from mcr.evaluation.scoring.rules import RULES
from mcr.evaluation.scoring.sheets import Attempt, Grader
from mcr.progress import progress
from mcr.records.reviews import Usage
from mcr.records.tasks import DatasetRow, Defect, Event, Location
from mcr.settings import Settings

LONGEST_TEXT = 200_000  # characters of one diff, description or comment


@dataclass(frozen=True)
class EntryDetail:
    id: str
    standing: str  # defect, disputed or known false
    title: str
    description: str
    state: str
    severity: str | None
    category: str | None
    place: str
    file: str | None
    spans: list[tuple[int, int]]
    source: str | None


@dataclass(frozen=True)
class MatchDetail:
    defect: str
    confidence: float
    reason: str


@dataclass(frozen=True)
class FindingDetail:
    title: str
    description: str
    state: str
    state_reason: str
    place: str
    kind: Kind | None  # None while the task is unscored
    paired: str | None  # the defect that it is the hit for
    matches: list[MatchDetail]
    ruling: str | None


@dataclass(frozen=True)
class ReviewDetail:
    reviewer: str
    repeat: int
    status: str
    reason: str | None
    notes: Sequence[str]
    usage: Usage | None
    findings: list[FindingDetail]
    found: list[str]
    missed: list[str]


@dataclass(frozen=True)
class CommentDetail:
    author: str | None
    place: str
    body: str


@dataclass(frozen=True)
class RoundDetail:
    task_id: str
    round: int
    head_sha: str | None
    title: str
    description: str
    own_diff: str
    whole_diff: str
    caveats: Sequence[str]
    entries: list[EntryDetail]
    discussion: list[CommentDetail]
    reviews: list[ReviewDetail]


def pull_details(ledger: Ledger, settings: Settings) -> Iterator[tuple[str, list[RoundDetail]]]:
    dataset = ledger.results.dataset
    for rows in progress(dataset.pulls(settings.selection), "report", len(dataset.chosen(settings.selection))):
        yield rows[0].pr, [_round(row, ledger, settings) for row in rows]


def _cut(text: str | None) -> str:
    text = text or ""
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}\n[Cut here; the dataset holds the rest.]"


def _round(row: DatasetRow, ledger: Ledger, settings: Settings) -> RoundDetail:
    key, grader = row.ground_truth, Grader(ledger.results, row, settings)
    parts = {"defect": key.defects, "disputed": key.disputed, "known false": key.known_false}
    ids: dict[str, list[str]] = {}
    for entry in key.entries():
        ids.setdefault(entry.content_key, []).append(entry.defect_id)
    return RoundDetail(
        task_id=row.task_id,
        round=row.round,
        head_sha=row.head_sha,
        title=row.pr_title or "",
        description=_cut(row.pr_description),
        own_diff=_cut(row.code_diff.diff),
        whole_diff=_cut(row.cumulative_diff),
        caveats=row.caveats,
        entries=[_entry(entry, standing) for standing, entries in parts.items() for entry in entries],
        discussion=[_comment(event) for event in key.discussion if event.body],
        reviews=[
            _review(sheet.run.name, repeat, attempt, ids, settings)
            for sheet in ledger.sheets
            if row.task_id in sheet.outcomes or row.task_id in sheet.missing
            for repeat, attempt in enumerate(grader.attempts(sheet.run, sheet.judge), 1)
        ],
    )


def _entry(entry: Defect, standing: str) -> EntryDetail:
    location = entry.location or Location()
    return EntryDetail(
        id=entry.defect_id,
        standing=standing,
        title=entry.title,
        description=entry.description,
        state=entry.state,
        severity=entry.severity,
        category=entry.taxonomy,
        place=str(location) if location.file else "",
        file=location.file,
        spans=location.spans(),
        source=entry.source,
    )


def _comment(event: Event) -> CommentDetail:
    place = str(Location.at(event.file_path, event.line_start, event.line_end)) if event.file_path else ""
    return CommentDetail(event.author, place, _cut(event.body))


def _review(
    reviewer: str, repeat: int, attempt: Attempt, ids: dict[str, list[str]], settings: Settings
) -> ReviewDetail:
    review, outcome = attempt.review, attempt.outcome
    found = RULES[settings.rule].found(outcome) if outcome else ()
    targets = [target.defect_id for target in outcome.targets] if outcome else []
    return ReviewDetail(
        reviewer=reviewer,
        repeat=repeat,
        status="unscored" if attempt.unscored else review.status,
        reason="; ".join(filter(None, [review.reason, attempt.verdict.error, attempt.unscored])) or None,
        notes=review.notes,
        usage=review.usage,
        findings=list(_findings(attempt, ids)) if review.status == "ok" else [],
        found=[defect for place, defect in enumerate(targets) if place in found],
        missed=[defect for place, defect in enumerate(targets) if place not in found],
    )


def _findings(attempt: Attempt, ids: dict[str, list[str]]) -> Iterator[FindingDetail]:
    outcome = attempt.outcome
    paired = {place: outcome.targets[target].defect_id for target, place in outcome.pairs.items()} if outcome else {}
    rulings = {ruling.finding: ruling.reason for ruling in attempt.verdict.rulings}
    matches: dict[int, list[MatchDetail]] = defaultdict(list)
    for match in attempt.verdict.matches:
        matches[match.finding] += [MatchDetail(id, match.confidence, match.reason) for id in ids.get(match.defect, ())]
    for place, finding in enumerate(attempt.review.findings):
        yield FindingDetail(
            title=_cut(finding.title),
            description=_cut(finding.description),
            state=claimed_state(finding),
            state_reason=finding.reason,
            place=str(finding.location) if finding.location and finding.location.file else "",
            kind=outcome.kinds[place] if outcome else None,
            paired=paired.get(place),
            matches=matches[place],
            ruling=rulings.get(place),
        )
