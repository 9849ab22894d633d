"""One pull request as one labeller sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from mcr.evaluation.audit.findings import JudgedFinding
from mcr.labels.corrections.decisions import Decision, settled
from mcr.labels.corrections.pool import Pooled
from mcr.labels.corrections.subjects import Origin, Subject, subjects_of, title_from
from mcr.labels.corrections.tracks import Track
from mcr.records.base import Record, Sparse
from mcr.records.tasks import DatasetRow


class PullData(Sparse):
    """What does not change during an audit."""

    rows: list[DatasetRow]  # uncorrected
    pool: list[Pooled]
    findings: dict[str, JudgedFinding]  # by name
    doubts: dict[str, list[str]]  # what `mcr check` says of each defect


class Item(Record):
    """A line of the queue."""

    pr: str
    name: str
    origin: Origin | Literal["finding"]
    title: str
    doubtful: bool
    outcome: str | None  # this labeller's own

    @property
    def rank(self) -> int:
        return 0 if self.origin == "disputed" else 1 if self.doubtful else 2 if self.origin == "queued" else 3


@dataclass(frozen=True)
class PullAudit:
    pr: str
    data: PullData
    decisions: dict[str, list[Decision]]  # everyone's, by subject
    labeller: str
    settles: bool

    @cached_property
    def subjects(self) -> dict[str, Subject]:
        everyone = (decision for given in self.decisions.values() for decision in given)
        return subjects_of(self.data.rows, self.data.pool, everyone)

    def own(self, subject: str) -> Decision | None:
        given = self.decisions.get(subject, [])
        return next((each for each in given if (each.labeller, each.settles) == (self.labeller, self.settles)), None)

    def others(self, subject: str) -> list[Decision]:
        """Only whoever settles sees them."""
        own = self.own(subject)
        return [each for each in self.decisions.get(subject, []) if self.settles and each is not own]

    def track(self, subject: str) -> Track:
        """With this labeller's edits."""
        own = self.own(subject)
        return (own and own.track and own.track.fitted(self.data.rows)) or self.subjects[subject].track

    def merge_targets(self) -> list[str]:
        """The defects that are in the key as far as this labeller has decided."""
        listed = {name for name, each in self.subjects.items() if each.origin in ("defects", "disputed", "pooled")}
        return [
            name for name in self.subjects if (own.outcome == "accept" if (own := self.own(name)) else name in listed)
        ]

    def items(self) -> list[Item]:
        defects = (name for name in self.subjects if self._is_shown(name))
        findings = (each for each in self.data.findings.values() if self._is_shown(*map(each.subject, each.key)))
        return [*map(self._defect_item, defects), *map(self._finding_item, findings)]

    def _is_shown(self, *subjects: str) -> bool:
        independent = ([each for each in self.decisions.get(name, []) if not each.settles] for name in subjects)
        return not self.settles or any(given and not settled(given) for given in independent)

    def _defect_item(self, name: str) -> Item:
        own, defect = self.own(name), self.track(name).first
        return Item(
            pr=self.pr,
            name=name,
            origin=self.subjects[name].origin,
            title=title_from(defect.title or defect.description),
            doubtful=name in self.data.doubts,
            outcome=own and ("edit" if own.edited else own.outcome),
        )

    def _finding_item(self, judged: JudgedFinding) -> Item:
        own = [self.own(judged.subject(entry)) for entry in judged.key]
        return Item(
            pr=self.pr,
            name=judged.name,
            origin="finding",
            title=title_from(judged.finding.title or judged.finding.description),
            doubtful=judged.judges_differ,
            outcome=min(each.outcome for each in own if each) if all(own) else None,
        )
