"""One labeller's sitting: the queue, and storing each decision as it is made."""

from collections import defaultdict
from pathlib import Path
from typing import Any, Literal

from mcr.audit.corrections import Corrections
from mcr.audit.decisions import ADDED, Decision
from mcr.audit.subjects import Edit
from mcr.audit.threads import cited, threads_of
from mcr.audit.tracks import Track
from mcr.checks.stage import check_pull
from mcr.datasets.dataset import Dataset
from mcr.errors import McrError
from mcr.evaluation.audit.claims import Claim, ClaimReader
from mcr.evaluation.audit.dossier import Dossier, Item, Papers
from mcr.evaluation.results import PairLabel, Results
from mcr.hashing import digest, seeded_fraction
from mcr.progress import progress
from mcr.records.base import Record
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect
from mcr.settings import Settings
from mcr.store import Table


class Action(Record):
    pr: str
    name: str = ""  # of the item; an addition has none yet
    verb: Literal["accept", "reject", "merge", "add", "adopt", "withdraw"]
    edit: Edit = Edit()
    into: str | None = None
    adopt: int = 0  # the place of another labeller's decision
    matches: tuple[int, ...] = ()  # the places of the entries that a finding describes


class Desk:
    def __init__(self, settings: Settings, dataset: Dataset, labeller: str, scratch: Path) -> None:
        """Each pull request's papers go to `scratch`, so any one is quick to fetch and few are in memory."""
        self.dataset, self.labeller, self.settles, self.workspace = (
            dataset,
            labeller,
            settings.settle,
            settings.workspace,
        )
        self._corrections, self._results = Corrections(self.workspace, dataset.name), Results(self.workspace, dataset)
        self._papers = Table(scratch / "papers.sqlite", "papers", Papers)
        self._items: dict[str, list[Item]] = {}
        reader = ClaimReader(self._results)
        for rows in progress(dataset.pulls(settings.selection), "audit", len(dataset.chosen(settings.selection))):
            papers = self._gather(rows, reader)
            self._papers.put(rows[0].pr, papers)
            self._items[rows[0].pr] = self._dossier(papers).items()
        self._seed = settings.seed

    def _gather(self, published: list[DatasetRow], reader: ClaimReader) -> Papers:
        rows = self._corrections.uncorrected(published)
        doubts: dict[str, list[str]] = defaultdict(list)
        for fault in check_pull(rows, self.dataset.manifest.provenance):
            if fault.defect:
                doubts[fault.defect.defect_id].append(f"Round {fault.row.round}: {fault.message}")
        pool = self._corrections.pool.of(rows[0].pr)
        return Papers(rows=rows, pool=pool, claims=reader.claims(published), doubts=doubts)

    def queue(self) -> list[Item]:
        """The disputed and doubtful first; then whole pull requests in a seeded order, so a part is a sample."""
        items = (item for of_pull in self._items.values() for item in of_pull)
        return sorted(items, key=lambda item: (item.rank, seeded_fraction("audit", self._seed, item.pr)))

    def dossier(self, pr: str) -> Dossier:
        if not (papers := self._papers.get(pr)):
            raise McrError(f"{pr} is not in this audit; reload the page")
        return self._dossier(papers)

    def _dossier(self, papers: Papers) -> Dossier:
        stored = self._corrections.decisions.by_subject(papers.rows[0].pr)
        return Dossier(papers, {subject: given for (_, subject), given in stored.items()}, self.labeller, self.settles)

    def act(self, action: Action) -> Dossier:
        dossier = self.dossier(action.pr)
        if action.verb == "add":
            self._add(dossier, action.edit)
        elif claim := dossier.claims.get(action.name):
            self._rule(dossier.pr, claim, action)
        elif action.name not in dossier.subjects:
            raise McrError(f"{action.pr} has no {action.name}; reload the page")
        elif action.verb == "withdraw":
            self._corrections.decisions.withdraw(action.pr, action.name, self.labeller, self.settles)
        else:
            self._decide(dossier, action)
        dossier = self._dossier(dossier.papers)
        self._items[action.pr] = dossier.items()
        return dossier

    def _save(self, pr: str, subject: str, **fields: Any) -> None:
        ours = {"pr": pr, "subject": subject, "labeller": self.labeller, "settles": self.settles}
        self._corrections.decisions.save(Decision(**fields | ours))

    def _add(self, dossier: Dossier, edit: Edit) -> None:
        rows, name = dossier.papers.rows, ADDED + digest(edit)[:8]
        blank = Track.of(Defect(defect_id=name, state=State.NEW, source="audit"), rows, [True] * len(rows))
        track = edit.applied(blank, rows)
        threads = cited(threads_of(rows), track.evidence)
        self._save(dossier.pr, name, outcome="accept", track=track, edited=True, threads=threads)

    def _decide(self, dossier: Dossier, action: Action) -> None:
        name, rows = action.name, dossier.papers.rows
        if action.verb == "adopt":
            if not 0 <= action.adopt < len(others := dossier.others(name)):
                raise McrError("there is no such answer to adopt")
            self._save(
                dossier.pr, name, **{key: value for key, value in others[action.adopt] if key not in ("pr", "subject")}
            )
            return
        given, own = dossier.subjects[name].track, dossier.own(name)
        track = action.edit.applied((own and own.track and own.track.fitted(rows)) or given, rows)
        self._save(
            dossier.pr,
            name,
            outcome=action.verb,
            track=None if action.verb == "reject" else track,
            edited=action.verb == "accept" and track != given,
            into=_checked_target(dossier, name, action.into) if action.verb == "merge" else None,
            threads=cited(threads_of(rows), track.evidence),
        )

    def _rule(self, pr: str, claim: Claim, action: Action) -> None:
        """Each pair is decided on its own, so the decisions hold when the key gains or loses an entry."""
        for place, entry in enumerate(claim.entries):
            if action.verb == "withdraw":
                self._corrections.decisions.withdraw(pr, claim.subject(entry), self.labeller, self.settles)
            else:
                self._save(pr, claim.subject(entry), outcome="accept" if place in action.matches else "reject")
        words = self._corrections.decisions.settled(pr)
        for entry in claim.entries:
            if word := words.get(claim.subject(entry)):
                same = word.outcome == "accept"
                self._results.save_pair_label(
                    PairLabel(task_id=claim.task_id, finding=claim.finding, defect=entry, same=same)
                )
            else:
                self._forget_pair_label(claim, entry)

    def _forget_pair_label(self, claim: Claim, entry: Defect) -> None:
        labels = self.workspace.table("pair_labels", PairLabel)
        for key, label in labels.items(f"{claim.task_id} "):
            if (label.finding.content_key, label.defect.content_key) == (claim.finding.content_key, entry.content_key):
                labels.delete(key)


def merge_targets(dossier: Dossier) -> list[str]:
    """The defects that are in the key as far as this labeller has decided."""
    return [
        name
        for name, subject in dossier.subjects.items()
        if (
            own.outcome == "accept"
            if (own := dossier.own(name))
            else subject.origin in ("defects", "disputed", "pooled")
        )
    ]


def _checked_target(dossier: Dossier, name: str, into: str | None) -> str:
    if into is None or into == name or into not in merge_targets(dossier):
        raise McrError("merge it into another defect, one that is neither rejected nor merged")
    return into
