"""What became of each finding and defect in one review, before any rule counts it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from mcr.evaluation.scoring.matching import Pairs, assign
from mcr.records.hashing import digest
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review, Verdict
from mcr.records.tasks import AnswerKey, Defect

Kind = Literal["hit", "duplicate", "disputed", "known false", "valid", "unmatched"]


@lru_cache(maxsize=4096)
def _shared(value: tuple[Any, ...], convert: Callable[[Any], Any] | None = None) -> Any:
    """One copy for all equal values. Every task's outcome is held at once, and most are made of the same few parts."""
    return convert(value) if convert else value


class Target(NamedTuple):
    """A defect of the key, as far as scores need it."""

    defect_id: str
    state: State
    severity: str
    category: str
    contributors: tuple[str, ...]
    is_new: bool

    @classmethod
    def of(cls, defect: Defect) -> "Target":
        labels = defect.severity or "unlabelled", defect.taxonomy or "unlabelled"
        return cls(defect.defect_id, defect.state, *labels, defect.contributors, defect.state == State.NEW)


class Key(NamedTuple):
    """Entries are named by their content keys. A verdict may also know entries of other versions."""

    targets: tuple[Target, ...]
    target_keys: Sequence[str]
    defects: frozenset[str]  # with those that are no targets
    disputed: frozenset[str]
    known_false: frozenset[str]

    @classmethod
    def of(cls, key: AnswerKey, without: str | None = None) -> "Key":
        """`without` a reviewer, it is as it would be had that one's findings never been pooled."""
        defects = [(defect, defect.content_key) for defect in key.defects]
        kept = [(defect, content) for defect, content in defects if set(defect.contributors) != {without}]
        return cls(
            targets=tuple(_shared(Target.of(defect)) for defect, _ in kept),
            target_keys=[content for _, content in kept],
            defects=frozenset(content for _, content in defects),
            disputed=frozenset(entry.content_key for entry in key.disputed),
            known_false=frozenset(entry.content_key for entry in key.known_false),
        )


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
    pairs: Mapping[int, int]  # target: finding, one to one
    answers: Mapping[int, State]  # target: the state that its finding gave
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
        (finding, place): matches[text][target]
        for finding, text in enumerate(texts)
        for place, target in enumerate(key.target_keys)
        if target in matches[text]
    }
    pairs = assign(
        edges,
        lambda place: texts[place] + digest(findings[place]),
        lambda place: key.target_keys[place] + key.targets[place].defect_id,
    )
    valid = {texts[ruling.finding]: ruling.valid for ruling in verdict.rulings if findings}
    kinds = _kinds(key, texts, matches, valid, set(pairs.values()), {finding for finding, _ in edges})
    answers = {target: claimed_state(findings[finding]) for target, finding in pairs.items()}
    return Outcome(
        targets=key.targets,
        kinds=_shared(kinds),
        edges=_shared(tuple(edges)),
        pairs=_shared(tuple(pairs.items()), dict),
        answers=_shared(tuple(answers.items()), dict),
        right_states=sum(key.targets[target].state == answer for target, answer in answers.items()),
        unruled=sum(
            kind == "unmatched" and text not in valid and key.defects.isdisjoint(matches[text])
            for kind, text in zip(kinds, texts, strict=True)
        ),
        failed=review.status == "failed",
        expense=Expense(usage.input_tokens + usage.output_tokens, usage.cost, usage.seconds) if usage else None,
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
