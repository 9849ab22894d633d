"""Stored findings with what the judges made of them, each distinct one once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mcr.audit.decisions import PAIR
from mcr.checks.wording import likeness
from mcr.evaluation.judging.protocol import wording
from mcr.evaluation.results import Case, Identity, Results, Run, unjudged
from mcr.hashing import digest
from mcr.records.base import Record
from mcr.records.reviews import Finding
from mcr.records.tasks import DatasetRow, Defect


class Opinion(Record):
    judge: str
    matches: dict[str, str]  # the content key of each entry that it matched, and its reason


class Claim(Record):
    """A finding in one task. It does not say who wrote it."""

    task_id: str
    at: int  # the round's place in its pull request
    finding: Finding
    entries: tuple[Defect, ...]
    opinions: tuple[Opinion, ...]

    @property
    def name(self) -> str:
        return "FINDING-" + digest(self.task_id, self.finding.content_key)[:12]

    @property
    def judges_differ(self) -> bool:
        return len({frozenset(opinion.matches) for opinion in self.opinions}) > 1

    def subject(self, entry: Defect) -> str:
        return PAIR + digest(self.task_id, self.finding.content_key, entry.content_key)


@dataclass
class ClaimReader:
    results: Results
    runs: Sequence[Run] = field(init=False)
    judges: Sequence[Identity] = field(init=False)

    def __post_init__(self) -> None:
        self.runs, self.judges = real_runs(self.results), self.results.judges()

    def claims(self, rows: Sequence[DatasetRow]) -> list[Claim]:
        """In the order of a hash, which keeps no reviewer's findings together."""
        found = [claim for at, row in enumerate(rows) if row.ground_truth.entries() for claim in self._of(at, row)]
        return sorted(found, key=lambda claim: (claim.at, claim.name))

    def _of(self, at: int, row: DatasetRow) -> list[Claim]:
        case, entries = Case(row), {entry.content_key: entry for entry in row.ground_truth.entries()}
        reviews = (self.results.review(run, case, repeat) for run in self.runs for repeat in range(run.repeats))
        findings: dict[str, Finding] = {}
        matches: dict[str, dict[str, dict[str, str]]] = {}  # by finding, then judge, then entry
        for review in filter(None, reviews):
            for judge in self.judges:
                verdict = self.results.verdict(judge, row.task_id, review)
                for place, finding in enumerate(() if unjudged(row, review, verdict) else review.findings):
                    findings[finding.content_key] = finding
                    said = matches.setdefault(finding.content_key, {}).setdefault(judge.name, {})
                    said |= {m.defect: m.reason for m in verdict.matches if m.finding == place and m.defect in entries}
        return [
            Claim(
                task_id=row.task_id,
                at=at,
                finding=finding,
                entries=_likeliest_first(entries.values(), finding, matches[key].values()),
                opinions=tuple(Opinion(judge=judge, matches=said) for judge, said in matches[key].items()),
            )
            for key, finding in findings.items()
        ]


def _likeliest_first(entries: Iterable[Defect], finding: Finding, said: Iterable[dict[str, str]]) -> tuple[Defect, ...]:
    matched, text = {key for matches in said for key in matches}, wording(finding)
    return tuple(sorted(entries, key=lambda entry: (entry.content_key not in matched, -likeness(text, wording(entry)))))


def real_runs(results: Results, names: Sequence[str] = ()) -> list[Run]:
    """A baseline only repeats the threads or the key."""
    return [run for run in results.runs(names) if not (run.reads_key or run.name.startswith("baseline:"))]
