"""What became of each finding and defect in one review, before any rule counts it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mcr.evaluation.scoring.matching import Pairs, assign
from mcr.hashing import digest
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review, Verdict
from mcr.records.tasks import AnswerKey, Defect

Kind = Literal["hit", "duplicate", "disputed", "known false", "valid", "unmatched"]


class Target(NamedTuple):
    """A defect of the key, as far as scores need it."""

    defect_id: str
    content_key: str
    state: State
    severity: str
    category: str
    contributors: tuple[str, ...]
    is_new: bool

    @classmethod
    def of(cls, defect: Defect) -> "Target":
        labels = defect.severity or "unlabelled", defect.taxonomy or "unlabelled"
        is_new = defect.state == State.NEW
        return cls(defect.defect_id, defect.content_key, defect.state, *labels, defect.contributors, is_new)


class Key(NamedTuple):
    targets: tuple[Target, ...]
    defects: frozenset[str]  # content keys, like the next two; a verdict may also know entries of other versions
    disputed: frozenset[str]
    known_false: frozenset[str]

    @classmethod
    def of(cls, key: AnswerKey) -> "Key":
        targets = tuple(map(Target.of, key.defects))
        parts = targets, key.disputed, key.known_false
        return cls(targets, *(frozenset(entry.content_key for entry in part) for part in parts))

    def without(self, reviewer: str) -> "Key":
        """As it would be had this reviewer's findings never been pooled."""
        return self._replace(targets=tuple(target for target in self.targets if set(target.contributors) != {reviewer}))


class Expense(NamedTuple):
    """A review's usage, in a fifth of the memory."""

    tokens: int
    cost: float | None
    seconds: float | None


@dataclass(frozen=True, slots=True)
class Outcome:
    """Findings and targets are named by their places."""

    targets: tuple[Target, ...]
    kinds: tuple[Kind, ...]  # of each finding
    edges: Pairs  # every match between a finding and a target
    pairs: dict[int, int]  # target: finding, one to one
    answers: dict[int, State]  # target: the state that its finding gave
    right_states: int
    unruled: int  # unmatched findings on which the judge has not ruled
    failed: bool
    expense: Expense | None

    def count(self, *kinds: Kind) -> int:
        return sum(map(self.kinds.count, kinds))

    @property
    def matched(self) -> set[int]:
        """The targets that any finding matches, which can be more than were paired."""
        return {target for _, target in self.edges}


def grade(key: Key, review: Review, verdict: Verdict) -> Outcome:
    findings = review.findings if review.status == "ok" else ()
    texts = [finding.content_key for finding in findings]
    matches, usage = _matches_by_text(key, texts, verdict), review.usage
    edges = {
        (finding, place): matches[text][target.content_key]
        for finding, text in enumerate(texts)
        for place, target in enumerate(key.targets)
        if target.content_key in matches[text]
    }
    pairs = assign(
        edges,
        lambda place: texts[place] + digest(findings[place]),
        lambda place: key.targets[place].content_key + key.targets[place].defect_id,
    )
    valid = {texts[ruling.finding]: ruling.valid for ruling in verdict.rulings if findings}
    kinds = _kinds(key, texts, matches, valid, set(pairs.values()), {finding for finding, _ in edges})
    answers = {target: claimed_state(findings[finding]) for target, finding in pairs.items()}
    return Outcome(
        targets=key.targets,
        kinds=kinds,
        edges=tuple(edges),
        pairs=pairs,
        answers=answers,
        right_states=sum(key.targets[target].state == answer for target, answer in answers.items()),
        unruled=sum(
            kind == "unmatched" and text not in valid and key.defects.isdisjoint(matches[text])
            for kind, text in zip(kinds, texts, strict=True)
        ),
        failed=review.status == "failed",
        expense=usage and Expense(usage.input_tokens + usage.output_tokens, usage.cost, usage.seconds),
    )


def claimed_state(finding: Finding) -> State:
    """A finding that gives no state reports a new problem."""
    return finding.state or State.NEW


def _matches_by_text(key: Key, texts: Sequence[str], verdict: Verdict) -> dict[str, dict[str, float]]:
    """Finding, then entry, then confidence. Copies of a finding share their matches, whichever the judge named."""
    matches: dict[str, dict[str, float]] = {text: {} for text in texts}
    for match in verdict.matches if texts else ():
        known = matches[texts[match.finding]]
        known[match.defect] = max(known.get(match.defect, 0), min(match.confidence, 1))
    for text, known in matches.items() if key.known_false else ():
        false = {entry: known[entry] for entry in key.known_false if entry in known}
        others = [known[entry] for entry in key.defects | key.disputed if entry in known]
        if (
            false and others and max(false.values()) > max(others)
        ):  # it is the false remark, and only resembles a defect
            matches[text] = false
    return matches


def _kinds(
    key: Key,
    texts: Sequence[str],
    matches: dict[str, dict[str, float]],
    valid: dict[str, bool],
    paired: set[int],
    matching: set[int],
) -> tuple[Kind, ...]:
    seen: set[str] = set()
    kinds: list[Kind] = []
    for place, text in enumerate(texts):
        if place in paired:
            kinds.append("hit")
        elif place in matching or text in seen:
            kinds.append("duplicate")
        elif not key.disputed.isdisjoint(matches[text]):
            kinds.append("disputed")
        elif not key.known_false.isdisjoint(matches[text]):
            kinds.append("known false")
        else:
            kinds.append("valid" if valid.get(text) else "unmatched")
        seen.add(text)
    return tuple(kinds)
