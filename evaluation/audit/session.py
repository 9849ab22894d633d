"""One labeller's session: the queue, and storing each decision as it is made."""

from collections import defaultdict
from pathlib import Path
from typing import Any, Literal

from mcr.datasets.dataset import Dataset
from mcr.display.progress import progress
from mcr.errors import McrError
from mcr.evaluation.audit.findings import JudgedFinding, judged_findings
from mcr.evaluation.audit.pull import Item, PullAudit, PullData
from mcr.evaluation.runs.results import PairLabel, Results
from mcr.labels.checks.stage import check_pull
from mcr.labels.corrections.corrections import Corrections
from mcr.labels.corrections.decisions import ADDED, Decision
from mcr.labels.corrections.edits import DefectEdit
from mcr.labels.corrections.tracks import Track
from mcr.labels.threads import cited, threads_by_id
from mcr.records.base import Record
from mcr.records.hashing import digest, seeded_fraction
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect
from mcr.settings import Settings
from mcr.storage.store import Table


class Action(Record):
    pr: str
    name: str = ""  # of the item; an addition has none yet
    verb: Literal["accept", "reject", "merge", "add", "adopt", "withdraw"]
    edit: DefectEdit = DefectEdit()
    into: str | None = None
    adopt: int = 0  # the place of another labeller's decision
    matches: tuple[int, ...] = ()  # the places of the entries that a finding describes


class Session:
    def __init__(self, settings: Settings, dataset: Dataset, labeller: str, scratch: Path) -> None:
        """Each pull request's data goes to `scratch`, so any one is quick to fetch and few are in memory."""
        self.settings, self.dataset, self.labeller = settings, dataset, labeller
        self._corrections = Corrections(settings.workspace, dataset.name)
        self._decisions, self._results = self._corrections.decisions, Results(settings.workspace, dataset)
        self._pulls = Table(scratch / "pulls.sqlite", "pulls", PullData)
        self._items: dict[str, list[Item]] = {}
        for rows in progress(dataset.pulls(settings.selection), "audit", len(dataset.chosen(settings.selection))):
            self._pulls.put(rows[0].pr, self._gather(rows))
            self._items[rows[0].pr] = self.pull(rows[0].pr).items()

    def _gather(self, published: list[DatasetRow]) -> PullData:
        rows = self._corrections.uncorrected(published)
        doubts: dict[str, list[str]] = defaultdict(list)
        for fault in check_pull(rows, self.dataset.manifest.provenance):
            if fault.defect:
                doubts[fault.defect.defect_id].append(f"Round {fault.row.round}: {fault.message}")
        findings = (each for at, row in enumerate(published) for each in judged_findings(self._results, at, row))
        pool = self._corrections.pool.of(rows[0].pr)
        return PullData(rows=rows, pool=pool, findings={each.name: each for each in findings}, doubts=doubts)

    def queue(self) -> list[Item]:
        """The disputed and doubtful first; then whole pull requests in a seeded order, so a part is a sample."""
        items = (item for of_pull in self._items.values() for item in of_pull)
        return sorted(items, key=lambda item: (item.rank, seeded_fraction("audit", self.settings.seed, item.pr)))

    def pull(self, pr: str) -> PullAudit:
        if not (data := self._pulls.get(pr)):
            raise McrError(f"{pr} is not in this audit; reload the page")
        decisions = {given[0].subject: given for given in self._decisions.by_subject(pr)}
        return PullAudit(pr, data, decisions, self.labeller, self.settings.settle)

    def act(self, action: Action) -> PullAudit:
        pull = self.pull(action.pr)
        if action.verb == "add":
            self._add(pull, action.edit)
        elif judged := pull.data.findings.get(action.name):
            self._decide_pairs(judged, action)
        elif action.name not in pull.subjects:
            raise McrError(f"{action.pr} has no {action.name}; reload the page")
        elif action.verb == "withdraw":
            self._decisions.withdraw(action.pr, action.name, self.labeller, self.settings.settle)
        elif action.verb == "adopt":
            if not 0 <= action.adopt < len(others := pull.others(action.name)):
                raise McrError("there is no such answer to adopt")
            self._decisions.save(others[action.adopt].replace(labeller=self.labeller, settles=True))
        else:
            self._decide(pull, action)
        pull = self.pull(action.pr)
        self._items[action.pr] = pull.items()
        return pull

    def _save(self, pr: str, subject: str, **fields: Any) -> None:
        decision = Decision(pr=pr, subject=subject, labeller=self.labeller, settles=self.settings.settle, **fields)
        self._decisions.save(decision)

    def _add(self, pull: PullAudit, edit: DefectEdit) -> None:
        rows, name = pull.data.rows, ADDED + digest(edit)[:8]
        blank = Track.of(Defect(defect_id=name, state=State.NEW, source="audit"), rows, [True] * len(rows))
        track = edit.applied(blank, rows)
        threads = cited(threads_by_id(rows), track.evidence)
        self._save(pull.pr, name, outcome="accept", track=track, edited=True, threads=threads)

    def _decide(self, pull: PullAudit, action: Action) -> None:
        if action.verb == "merge" and action.into not in set(pull.merge_targets()) - {action.name}:
            raise McrError("merge it into another defect, one that is neither rejected nor merged")
        # A defect without text cannot be accepted as it is, but it can be rejected or merged.
        track = pull.track(action.name)
        track = action.edit.applied(track, pull.data.rows) if action.verb == "accept" else track
        self._save(
            pull.pr,
            action.name,
            outcome=action.verb,
            track=None if action.verb == "reject" else track,
            edited=action.verb == "accept" and track != pull.subjects[action.name].track,
            into=action.into if action.verb == "merge" else None,
            threads=cited(threads_by_id(pull.data.rows), track.evidence),
        )

    def _decide_pairs(self, judged: JudgedFinding, action: Action) -> None:
        """Each pair is decided on its own, so the decisions hold when the key gains or loses an entry."""
        for place, entry in enumerate(judged.entries):
            subject = judged.subject(entry)
            if action.verb == "withdraw":
                self._decisions.withdraw(action.pr, subject, self.labeller, self.settings.settle)
            else:
                self._save(action.pr, subject, outcome="accept" if place in action.matches else "reject")
            decision = self._decisions.settled(action.pr).get(subject)
            same = bool(decision and decision.outcome == "accept")
            store = self._results.save_pair_label if decision else self._results.forget_pair_label
            store(PairLabel(task_id=judged.task_id, finding=judged.finding, defect=entry, same=same))
