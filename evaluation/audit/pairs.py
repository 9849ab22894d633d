"""A finding beside each defect of its pull request, and the stored rulings that scores read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mcr.evaluation.audit.findings import JudgedFinding
from mcr.evaluation.runs.results import PairLabel, Results
from mcr.labels.corrections.decisions import PAIR, Decision, Decisions
from mcr.labels.lives import Life, WholeKey
from mcr.records.hashing import digest
from mcr.records.labels import State
from mcr.records.tasks import Defect


@dataclass(frozen=True)
class FindingPair:
    judged: JudgedFinding
    at: int  # This is the index of the finding's round.
    life: Life
    names: tuple[str, ...]  # These are the defect's own id, and the ids of its duplicates and exact copies.
    shown: frozenset[str]  # These are the content hashes of the wordings that this labeller may know of.

    @property
    def entry(self) -> Defect:
        return self.life.entries[self.at]

    @property
    def subjects(self) -> list[str]:
        return [self.judged.subject(name) for name in self.names]

    def vote(self, judge: str) -> tuple[bool, str]:
        """Says whether the judge matched the two, and why, unless the reason may quote another labeller's words."""
        matches = self.judged.matches[judge]
        if known := self.shown & self.judged.judged[judge]:
            reasons = [matches[each] for each in sorted(known) if each in matches]
            return bool(reasons), next(iter(reasons), "")
        return self.judged.published.get(self.life.defect_id) in matches, ""

    def was_compared(self, judge: str) -> bool:
        return bool({*self.shown, self.judged.published.get(self.life.defect_id)} & self.judged.judged[judge])

    @property
    def votes(self) -> set[bool]:
        return {self.vote(judge)[0] for judge in self.judged.matches}

    @property
    def needs_ruling(self) -> bool:
        """A defect that this round does not list, and that no judge matched, does not reopen a decided finding."""
        is_listed = self.at >= self.life.raised and (self.at in self.life.in_code or self.at in self.life.fixes)
        return is_listed or True in self.votes


def store_rulings(
    results: Results, judged: JudgedFinding, final: dict[str, Decision | None], key: Sequence[Defect]
) -> None:
    """`final` gives, by defect id, the decision that now holds, if any.

    The answer key has the defects' present words.
    """
    for label in results.stored_pair_labels(judged.task_id):
        if label.finding.content_hash == judged.finding.content_hash and label.defect.defect_id in final:
            results.forget_pair_label(label)
    entries = {entry.defect_id: entry for entry in key}
    for name, decision in final.items():
        if decision:
            defect = entries.get(name) or Defect(defect_id=name, title=name, state=State.NEW)
            same = decision.outcome == "accept"
            results.save_pair_label(PairLabel(task_id=judged.task_id, finding=judged.finding, defect=defect, same=same))


def refile_by_id(
    decisions: Decisions, results: Results, keys: Sequence[WholeKey], findings: Iterable[JudgedFinding]
) -> None:
    """Files old decisions on pairs under the defect's id.

    An earlier release filed them by the defect's words, which may be those of any of these answer keys.
    """
    given = decisions.of(keys[0].rows[0].pr)
    earlier = [each for each in given if each.subject.startswith(PAIR) and "/" not in each.subject]
    subjects = {}
    for judged in findings if earlier else ():
        labelled = (label.defect for label in results.stored_pair_labels(judged.task_id))
        words = [(entry.defect_id, entry.content_hash) for entry in labelled]
        words += [(life.defect_id, entry.content_hash) for key in keys for life in key.lives for entry in life.entries]
        for name, content_hash in words:
            is_current = judged.published.get(name) == content_hash
            subject = PAIR + digest(judged.task_id, judged.finding.content_hash, content_hash)
            subjects[subject] = is_current, judged.subject(name)
    # Where a pair was ruled on under two wordings, the ruling on today's is saved last.
    for decision in sorted((each for each in earlier if each.subject in subjects), key=lambda it: subjects[it.subject]):
        decisions.save(decision.replace(subject=subjects[decision.subject][1]))
        decisions.withdraw(decision.pr, decision.subject, decision.labeller, decision.settles)
