"""Cohen's kappa between each two labellers, on what both decided without seeing the other's answer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from mcr.audit.decisions import ADDED, PAIR, Decision
from mcr.records.base import Record


class Agreement(Record):
    labellers: tuple[str, str]
    question: str
    subjects: int
    agreed: int
    kappa: float | None  # undefined where both always gave one and the same answer


def agreements(by_subject: Iterable[Sequence[Decision]]) -> list[Agreement]:
    answers: dict[tuple[tuple[str, str], str], list[tuple[str, str]]] = defaultdict(list)
    for decisions in by_subject:
        # Whoever adds a defect cannot but accept it, which is no independent answer.
        independent = [each for each in decisions if not each.settles and not each.subject.startswith(ADDED)]
        for one, other in combinations(independent, 2):
            theirs = dict(_answers(other))
            for question, answer in _answers(one):
                if question in theirs:
                    answers[(one.labeller, other.labeller), question].append((answer, theirs[question]))
    return [
        Agreement(
            labellers=labellers,
            question=question,
            subjects=len(pairs),
            agreed=sum(one == other for one, other in pairs),
            kappa=_kappa(pairs),
        )
        for (labellers, question), pairs in sorted(answers.items())
    ]


def _answers(decision: Decision) -> Iterator[tuple[str, str]]:
    yield "verdict" if decision.subject.startswith(PAIR) else "defect", decision.outcome
    if decision.outcome == "accept" and (track := decision.track):
        yield "category", str(track.first.taxonomy)
        yield "severity", str(track.first.severity)
        yield "states", " ".join(entry.state for entry in track.rounds.values() if entry)


def _kappa(pairs: list[tuple[str, str]]) -> float | None:
    if len({answer for pair in pairs for answer in pair}) < 2:
        return None
    from sklearn.metrics import cohen_kappa_score

    return float(cohen_kappa_score(*zip(*pairs, strict=True)))
