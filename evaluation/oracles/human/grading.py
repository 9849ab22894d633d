"""What became of each finding and defect in one review, as rows of the outcome table. No rule has counted them yet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mcr.evaluation.oracles.human.matching import Pairs, assign
from mcr.evaluation.scoring.outcome_table import OutcomeRow
from mcr.records.hashing import digest
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review, Verdict
from mcr.records.tasks import AnswerKey, Defect

FindingKind = Literal["hit", "duplicate", "disputed", "known false", "valid", "unmatched"]

# These are the subjects of the rows. Findings on a control commit have their own, since they are outside every other
# rate.
FINDING, DEFECT, CONTROL, CONTROL_FINDING = "finding", "defect", "control", "control finding"
# A defect is found by the finding that it is paired with. It is only matched if that finding is another's hit.
FOUND, MATCHED, MISSED = "found", "matched", "missed"
# These are the marks of a finding.
UNRULED = "unruled"  # It matches nothing, and the judge has not said whether it is valid.
NO_DEFECTS = "no defects"  # The finding's task has no defects.


class Targets(NamedTuple):
    """An answer key, with its entries named by their content. A verdict may also know entries of other versions."""

    counted: Sequence[Defect]
    contents: Sequence[str]  # This is the content hash of each defect that is counted.
    defects: frozenset[str]  # This includes the defects that are not counted.
    disputed: frozenset[str]
    known_false: frozenset[str]
    control: bool

    @classmethod
    def of(cls, key: AnswerKey, without: str | None = None) -> "Targets":
        """If `without` names a reviewer, the answer key is as if that reviewer's findings had never been pooled."""
        defects = [(defect, defect.content_hash) for defect in key.defects]
        kept = [(defect, content) for defect, content in defects if set(defect.contributors) != {without}]
        return cls(
            counted=[defect for defect, _ in kept],
            contents=[content for _, content in kept],
            defects=frozenset(content for _, content in defects),
            disputed=frozenset(entry.content_hash for entry in key.disputed),
            known_false=frozenset(entry.content_hash for entry in key.known_false),
            control=key.control,
        )


@dataclass(frozen=True, slots=True)
class Grade:
    """The grade of one review. Findings and defects are named by their indexes."""

    targets: Targets
    kinds: Sequence[FindingKind]  # This and the next two have one item for each finding.
    claims: Sequence[State]
    rules: Sequence[str | None]
    edges: Pairs  # These are all the matches between a finding and a defect.
    pairs: Mapping[int, int]  # This maps each defect to its finding, one to one.
    unruled: set[int]

    def rows(self) -> Iterator[OutcomeRow]:
        """The findings in their order, and then the defects in theirs."""
        defects, control = self.targets.counted, self.targets.control
        matches: dict[int, tuple[str, ...]] = {}
        for finding, place in self.edges:
            matches[finding] = (*matches.get(finding, ()), defects[place].defect_id)
        for place, (kind, claim) in enumerate(zip(self.kinds, self.claims, strict=True)):
            marks = frozenset([UNRULED] * (place in self.unruled) + [NO_DEFECTS] * (not defects))
            subject = CONTROL_FINDING if control else FINDING
            yield OutcomeRow(
                subject, kind, str(place), matches.get(place, ()), marks, answer=claim, rule=self.rules[place]
            )
        if control:
            yield OutcomeRow(CONTROL, "flagged" if self.kinds else "quiet")
            return
        matched = {place for _, place in self.edges}
        for place, defect in enumerate(defects):
            yield OutcomeRow(
                DEFECT,
                FOUND if place in self.pairs else MATCHED if place in matched else MISSED,
                defect.defect_id,
                state=defect.state,
                answer=self.claims[self.pairs[place]] if place in self.pairs else None,
                severity=defect.severity or "unlabelled",
                category=defect.taxonomy or "unlabelled",
            )


def grade(key: Targets, review: Review, verdict: Verdict) -> Grade:
    findings = review.findings if review.status == "ok" else ()
    texts = [finding.content_hash for finding in findings]
    matches = _matches_by_text(key, texts, verdict)
    edges = {
        (finding, place): matches[text][target]
        for finding, text in enumerate(texts)
        for place, target in enumerate(key.contents)
        if target in matches[text]
    }
    pairs = assign(
        edges,
        lambda place: texts[place] + digest(findings[place]),
        lambda place: key.contents[place] + key.counted[place].defect_id,
    )
    valid = {texts[ruling.finding]: ruling.valid for ruling in verdict.rulings if findings}
    kinds = _kinds(key, texts, matches, valid, set(pairs.values()), {finding for finding, _ in edges})
    unruled = {
        place
        for place, text in enumerate(texts)
        if kinds[place] == "unmatched" and text not in valid and key.defects.isdisjoint(matches[text])
    }
    claims, rules = [claimed_state(finding) for finding in findings], [finding.rule for finding in findings]
    return Grade(key, kinds, claims, rules, tuple(edges), pairs, unruled)


def claimed_state(finding: Finding) -> State:
    """A finding that gives no state reports a new problem."""
    return finding.state or State.NEW


def _matches_by_text(key: Targets, texts: Sequence[str], verdict: Verdict) -> dict[str, dict[str, float]]:
    """Maps each finding to its entries and their confidence.

    Copies of a finding share their matches, whichever copy the judge named.
    """
    matches: dict[str, dict[str, float]] = {text: {} for text in texts}
    for match in verdict.matches if texts else ():
        known = matches[texts[match.finding]]
        known[match.defect] = max(known.get(match.defect, 0), min(match.confidence, 1))
    for text, known in matches.items() if key.known_false else ():
        false = {entry: known[entry] for entry in key.known_false if entry in known}
        others = [known[entry] for entry in key.defects | key.disputed if entry in known]
        # Such a finding repeats the known false remark, and only resembles a defect.
        if false and others and max(false.values()) > max(others):
            matches[text] = false
    return matches


def _kinds(
    key: Targets,
    texts: Sequence[str],
    matches: dict[str, dict[str, float]],
    valid: dict[str, bool],
    paired: set[int],
    matching: set[int],
) -> list[FindingKind]:
    seen: set[str] = set()
    kinds: list[FindingKind] = []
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
    return kinds
