"""One pull request as one labeller sees it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from mcr.evaluation.audit.findings import JudgedFinding
from mcr.evaluation.audit.pairs import FindingPair
from mcr.labels.corrections.decided import Decided
from mcr.labels.corrections.decisions import Decision, merged_into, settled
from mcr.labels.corrections.subjects import Origin, Subject, subjects_of, title_from
from mcr.labels.corrections.tracks import Track
from mcr.labels.lives import WholeKey
from mcr.records.base import Record, Sparse
from mcr.records.tasks import DatasetRow


class PullData(Sparse):
    """What does not change during an audit."""

    rows: list[DatasetRow]  # These rows hold no corrections.
    findings: dict[str, JudgedFinding]  # Each finding is under its name.
    doubts: dict[str, list[str]]  # This is what `mcr check` says of each defect.


class QueueItem(Record):
    pr: str
    name: str
    origin: Origin | Literal["finding"]
    title: str
    doubtful: bool
    outcome: str | None  # This is the labeller's own outcome.
    settled: bool  # Someone decided it under --settle, and that answer holds.

    @property
    def rank(self) -> int:
        return 0 if self.origin == "disputed" else 1 if self.doubtful else 2 if self.origin == "queued" else 3


@dataclass(frozen=True)
class PullAudit:
    pr: str
    data: PullData
    everyones: Decided
    labeller: str
    settles: bool

    @property
    def rows(self) -> list[DatasetRow]:
        """Returns the annotator's rows, with the hand edits applied."""
        return self.everyones.undecided

    @cached_property
    def known(self) -> Decided:
        """The answer key as far as this labeller may know it. Only whoever settles knows the others' decisions."""
        own = [each for each in self.everyones.decisions if self.settles or self._is_own(each)]
        return replace(self.everyones, decisions=own)

    @cached_property
    def _by_subject(self) -> dict[str, list[Decision]]:
        by_subject = defaultdict(list)
        for decision in self.everyones.decisions:
            by_subject[decision.subject].append(decision)
        return by_subject

    def given(self, subject: str) -> list[Decision]:
        return self._by_subject.get(subject, [])

    def _is_own(self, decision: Decision) -> bool:
        return (decision.labeller, decision.settles) == (self.labeller, self.settles)

    def own(self, subject: str) -> Decision | None:
        return next(filter(self._is_own, self.given(subject)), None)

    def others(self, subject: str) -> list[Decision]:
        """Returns the other labellers' decisions, which only a labeller who settles may see."""
        return [each for each in self.given(subject) if self.settles and not self._is_own(each)]

    def settlements(self, *subjects: str) -> list[Decision]:
        """A labeller learns of settlements only after giving an answer, so that the answer stays independent."""
        answered = (name for name in subjects if self.settles or self.own(name))
        return [each for name in answered for each in self.given(name) if each.settles]

    @cached_property
    def subjects(self) -> dict[str, Subject]:
        """A defect that a labeller added is a subject only for that labeller, and for whoever settles."""
        shown = (each for each in self.known.decisions if not self.everyones.edits.overrules(each))
        return subjects_of(self.rows, self.everyones.pool, sorted(shown, key=lambda each: not self._is_own(each)))

    def is_overruled(self, subject: str) -> bool:
        """Was the defect edited by hand after this labeller decided on it?"""
        own = self.own(subject)
        return bool(own and self.everyones.edits.overrules(own))

    def track(self, subject: str) -> Track:
        """Returns the defect's track with this labeller's edits applied."""
        own, track = self.own(subject), self.subjects[subject].track
        edited = own and own.track and not self.is_overruled(subject) and own.track.fitted(self.rows)
        return edited.with_visibility_of(track) if edited else track

    def merge_targets(self) -> list[str]:
        """The defects that are in the answer key as far as this labeller knows."""
        final = self.known.settled
        return [
            name
            for name, subject in self.subjects.items()
            if (
                final[name].outcome == "accept"
                if name in final
                else subject.origin in ("defects", "disputed", "pooled")
            )
        ]

    def duplicates(self, name: str) -> list[str]:
        final = self.known.settled
        return [other for other, each in final.items() if each.into and other != name == merged_into(other, final)]

    @cached_property
    def findings(self) -> dict[str, list[FindingPair]]:
        """Pairs each finding with the defects of all rounds, since it may describe one that a person raised in
        another.
        """
        if not self.data.findings:
            return {}
        key, annotated = WholeKey(self.known.rows), {life.defect_id: life for life in WholeKey(self.rows).lives}
        found: dict[str, list[FindingPair]] = defaultdict(list)
        for at, row in enumerate(self.rows):
            of_round = [judged for judged in self.data.findings.values() if judged.task_id == row.task_id]
            for content_hash, alike in key.lives_by_hash[at].items() if of_round else ():
                names = tuple(name for life in alike for name in (life.defect_id, *self.duplicates(life.defect_id)))
                shown = {
                    content_hash,
                    *(annotated[name].entries[at].content_hash for name in names if name in annotated),
                }
                for judged in of_round:
                    found[judged.name].append(FindingPair(judged, at, alike[0], names, frozenset(shown)))
        return dict(found)

    def own_ruling(self, pair: FindingPair) -> bool | None:
        outcomes = {own.outcome for subject in pair.subjects if (own := self.own(subject))}
        return "accept" in outcomes if outcomes else None

    def subjects_behind(self, name: str) -> list[str]:
        """Returns what an item's decisions are filed under.

        A finding may have decisions on defects that have since gone.
        """
        judged = self.data.findings.get(name)
        return [each for each in self._by_subject if each.startswith(judged.subject())] if judged else [name]

    @cached_property
    def items(self) -> list[QueueItem]:
        defects = (self._defect_item(name) for name in self.subjects if self._is_shown(name))
        return [*defects, *(self._finding_item(name) for name in self.findings if self._is_shown(name))]

    def _is_shown(self, name: str) -> bool:
        """A settled item stays in the settlers' queue, even when the labellers come to agree.

        An added defect is there too, since no second labeller has seen it and two may have added the same one.
        """
        if not self.settles or (name in self.subjects and self.subjects[name].origin == "added"):
            return True
        decided = filter(None, map(self.given, self.subjects_behind(name)))
        return any(any(each.settles for each in given) or not settled(given) for given in decided)

    def _defect_item(self, name: str) -> QueueItem:
        own, defect = self.own(name), self.track(name).first
        return QueueItem(
            pr=self.pr,
            name=name,
            origin=self.subjects[name].origin,
            title=title_from(defect.title or defect.description),
            doubtful=name in self.data.doubts,
            outcome=own and ("edit" if own.edited else own.outcome),
            settled=bool(self.settlements(name)),
        )

    def _finding_item(self, name: str) -> QueueItem:
        finding, pairs = self.data.findings[name].finding, self.findings[name]
        rulings = {self.own_ruling(pair) for pair in pairs if pair.needs_ruling or self.own_ruling(pair) is not None}
        return QueueItem(
            pr=self.pr,
            name=name,
            origin="finding",
            title=title_from(finding.title or finding.description),
            doubtful=any(len(pair.votes) > 1 for pair in pairs),
            outcome=None if None in rulings or not rulings else "accept" if True in rulings else "reject",
            settled=bool(self.settlements(*self.subjects_behind(name))),
        )
