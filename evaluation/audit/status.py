"""How far an audit has come, and how far its labellers agree."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, groupby

from mcr.datasets.versions import locate, open_dataset
from mcr.display.summary import Summary, paragraphs, table
from mcr.labels.corrections.corrections import Corrections, publish_corrections
from mcr.labels.corrections.decisions import ADDED, PAIR, Decision, tally
from mcr.records.base import Record
from mcr.storage.workspace import Workspace


class LabellerAgreement(Record):
    labellers: tuple[str, str]
    question: str
    subjects: int
    agreed: int
    kappa: float | None  # Kappa is undefined where both always gave one and the same answer.


class AuditSummary(Summary):
    dataset: str  # This is the dataset's latest version.
    published: bool  # This command published a version.
    unpublished: int  # The next version would change this many pull requests.
    withheld: bool = False  # The other labellers' decisions and the agreement with them are left out.
    unchecked_additions: int = 0  # Of several labellers, only the one who added each of these defects has seen it.
    labellers: dict[str, int]  # This counts each labeller's decisions.
    outcomes: dict[str, int]
    agreement: tuple[LabellerAgreement, ...]

    def markdown(self) -> str:
        kappas = [(" and ".join(a.labellers), a.question, a.subjects, a.agreed, a.kappa) for a in self.agreement]
        published = f"Published {self.dataset}. `mcr judge` compares only what changed."
        settle = "Where labellers differ nothing changes; a third settles it with `mcr audit --settle`."
        unchecked = (
            f"Added defects that no second person has seen: {self.unchecked_additions}. "
            "Confirm, merge or reject them with `mcr audit --settle`."
        )
        blind = "`mcr audit --publish` applies all that the labellers do not differ on."
        waiting = f"Pull requests with unpublished corrections: {self.unpublished}. `mcr audit --publish` applies them."
        return paragraphs(
            published if self.published else f"Audit of {self.dataset}",
            table(["Labeller", "Decisions"], self.labellers.items()) if self.labellers else "No decisions yet.",
            table(["Outcome", "Count"], self.outcomes.items()) if self.outcomes else None,
            table(["Labellers", "Question", "Both decided", "Agreed", "Kappa"], kappas) if kappas else None,
            "These are your own decisions. `mcr audit --status` adds the others', and kappa."
            if self.withheld
            else None,
            settle if "labellers differ" in self.outcomes else None,
            unchecked if self.unchecked_additions else None,
            # Whether a decision leaves something to publish depends on what the other labellers said.
            blind if self.withheld else waiting if self.unpublished else "Nothing is left to publish.",
        )


def audit_status(
    workspace: Workspace, wanted: str | None, *, publish: bool = False, labeller: str | None = None
) -> AuditSummary:
    """A `labeller` is told of no other's decisions, since a count that moves would give an answer away."""
    name, _ = locate(workspace, wanted)
    before, corrections = open_dataset(workspace, name), Corrections(workspace, name)
    dataset = publish_corrections(workspace, name) if publish else before
    everyones = corrections.decisions.of()
    decisions = [each for each in everyones if labeller is None or (each.labeller == labeller and not each.settles)]
    return AuditSummary(
        dataset=dataset.label,
        published=dataset.manifest.hash != before.manifest.hash,
        unpublished=sum(corrections.corrected(rows[0].pr, rows) != rows for rows in dataset.pulls()),
        withheld=len(decisions) < len(everyones),
        unchecked_additions=_unchecked_additions(decisions),
        labellers=Counter(decision.labeller for decision in decisions),
        outcomes=tally(decisions),
        agreement=tuple(_agreements(decisions)),
    )


def _unchecked_additions(decisions: list[Decision]) -> int:
    if len({each.labeller for each in decisions}) < 2:
        return 0
    added = [each for each in decisions if each.subject.startswith(ADDED)]
    seen_by = Counter((each.pr, each.subject) for each in added)
    return sum(seen_by[each.pr, each.subject] == 1 and each.outcome == "accept" and not each.settles for each in added)


def _agreements(given: Iterable[Decision]) -> Iterator[LabellerAgreement]:
    """Cohen's kappa between each two labellers, on what both decided without seeing the other's answer."""
    answers: dict[tuple[tuple[str, str], str], list[tuple[str, str]]] = defaultdict(list)
    for _, decisions in groupby(given, key=lambda each: (each.pr, each.subject)):
        # Whoever adds a defect always accepts it, so that answer is not independent.
        independent = [each for each in decisions if not each.settles and not each.subject.startswith(ADDED)]
        for one, other in combinations(independent, 2):
            ours, theirs = _answers(one), _answers(other)
            for question in ours.keys() & theirs.keys():
                answers[(one.labeller, other.labeller), question].append((ours[question], theirs[question]))
    for (labellers, question), pairs in sorted(answers.items()):
        agreed = sum(one == other for one, other in pairs)
        yield LabellerAgreement(
            labellers=labellers, question=question, subjects=len(pairs), agreed=agreed, kappa=_kappa(pairs)
        )


def _answers(decision: Decision) -> dict[str, str]:
    answers: dict[str, str] = {"verdict" if decision.subject.startswith(PAIR) else "defect": decision.outcome}
    if decision.outcome == "accept" and (track := decision.track):
        states = " ".join(entry.state for entry in track.rounds.values() if entry)
        answers |= {"category": str(track.first.taxonomy), "severity": str(track.first.severity), "states": states}
        answers |= {"visibility": track.first.visibility} if track.first.visibility else {}
    return answers


def _kappa(pairs: list[tuple[str, str]]) -> float | None:
    if len({answer for pair in pairs for answer in pair}) < 2:
        return None
    from sklearn.metrics import cohen_kappa_score

    return float(cohen_kappa_score(*zip(*pairs, strict=True)))
