"""How far an audit has come."""

from collections import Counter

from mcr.audit.agreement import Agreement, agreements
from mcr.audit.corrections import Corrections, publish_corrections
from mcr.datasets.versions import locate, open_dataset
from mcr.summary import Summary, paragraphs, table
from mcr.workspace import Workspace


class AuditSummary(Summary):
    dataset: str  # its latest version
    published: bool  # just now
    unpublished: int  # pull requests that the next version would change
    labellers: dict[str, int]  # decisions
    outcomes: dict[str, int]
    agreement: tuple[Agreement, ...]

    def markdown(self) -> str:
        kappas = [(" and ".join(a.labellers), a.question, a.subjects, a.agreed, a.kappa) for a in self.agreement]
        differences = self.outcomes.get("labellers differ")
        return paragraphs(
            f"Published {self.dataset}. `mcr judge` compares only what changed."
            if self.published
            else f"Audit of {self.dataset}",
            table(["Labeller", "Decisions"], self.labellers.items()) if self.labellers else "No decisions yet.",
            table(["Outcome", "Count"], self.outcomes.items()) if self.outcomes else None,
            table(["Labellers", "Question", "Both decided", "Agreed", "Kappa"], kappas) if kappas else None,
            "Where labellers differ nothing changes; a third settles it with `mcr audit --settle`."
            if differences
            else None,
            f"Pull requests with unpublished corrections: {self.unpublished}."
            + (" `mcr audit --publish` makes a version of them." if self.unpublished else ""),
        )


def audit_status(workspace: Workspace, wanted: str | None, *, publish: bool = False) -> AuditSummary:
    name, _ = locate(workspace, wanted)
    before, corrections = open_dataset(workspace, name), Corrections(workspace, name)
    dataset = publish_corrections(workspace, name) if publish else before
    decisions = corrections.decisions.by_subject()
    return AuditSummary(
        dataset=dataset.label,
        published=dataset.manifest.hash != before.manifest.hash,
        unpublished=sum(corrections.corrected(rows) != rows for rows in dataset.pulls()),
        labellers=Counter(decision.labeller for given in decisions for decision in given),
        outcomes=corrections.decisions.tally(),
        agreement=tuple(agreements(decisions)),
    )
