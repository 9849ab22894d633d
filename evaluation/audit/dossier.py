"""One pull request as it lies before a labeller."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from mcr.audit.decisions import Decision, settled
from mcr.audit.pool import Pooled
from mcr.audit.subjects import Origin, Subject, subjects_of, title_from
from mcr.audit.tracks import Sparse
from mcr.evaluation.audit.claims import Claim
from mcr.records.base import Record
from mcr.records.tasks import DatasetRow


class Papers(Sparse):
    """What does not change during an audit."""

    rows: list[DatasetRow]  # uncorrected
    pool: list[Pooled]
    claims: list[Claim]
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
class Dossier:
    papers: Papers
    decisions: dict[str, list[Decision]]  # everyone's, by subject
    labeller: str
    settles: bool

    @property
    def pr(self) -> str:
        return self.papers.rows[0].pr

    @cached_property
    def subjects(self) -> dict[str, Subject]:
        everyone = (decision for given in self.decisions.values() for decision in given)
        return subjects_of(self.papers.rows, self.papers.pool, everyone)

    @cached_property
    def claims(self) -> dict[str, Claim]:
        return {claim.name: claim for claim in self.papers.claims}

    def own(self, subject: str) -> Decision | None:
        given = self.decisions.get(subject, [])
        return next((each for each in given if (each.labeller, each.settles) == (self.labeller, self.settles)), None)

    def others(self, subject: str) -> list[Decision]:
        """Only whoever settles sees them."""
        own = self.own(subject)
        return [each for each in self.decisions.get(subject, []) if self.settles and each is not own]

    def _is_shown(self, *subjects: str) -> bool:
        independent = ([each for each in self.decisions.get(name, []) if not each.settles] for name in subjects)
        return not self.settles or any(given and not settled(given) for given in independent)

    def items(self) -> list[Item]:
        defects = [self._defect_item(name, subject) for name, subject in self.subjects.items() if self._is_shown(name)]
        claims = (claim for claim in self.papers.claims if self._is_shown(*map(claim.subject, claim.entries)))
        return [*defects, *map(self._claim_item, claims)]

    def _defect_item(self, name: str, subject: Subject) -> Item:
        own = self.own(name)
        defect = (own.track if own and own.track else subject.track).first
        return Item(
            pr=self.pr,
            name=name,
            origin=subject.origin,
            title=title_from(defect.title or defect.description),
            doubtful=name in self.papers.doubts,
            outcome=own and ("edit" if own.edited else own.outcome),
        )

    def _claim_item(self, claim: Claim) -> Item:
        own = [self.own(claim.subject(entry)) for entry in claim.entries]
        return Item(
            pr=self.pr,
            name=claim.name,
            origin="finding",
            title=title_from(claim.finding.title or claim.finding.description),
            doubtful=claim.judges_differ,
            outcome=min(each.outcome for each in own if each) if all(own) else None,
        )
