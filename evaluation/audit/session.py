"""One labeller's session: the queue, and storing each step as it is made."""

from collections import defaultdict
from pathlib import Path

from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import row_files
from mcr.display.progress import progress
from mcr.errors import McrError
from mcr.evaluation.audit.actions import AuditAction, step_of
from mcr.evaluation.audit.findings import judged_findings
from mcr.evaluation.audit.pairs import refile_by_id, store_rulings
from mcr.evaluation.audit.pull import PullAudit, PullData, QueueItem
from mcr.evaluation.audit.steps import AuditStep, Steps
from mcr.evaluation.runs.results import Results
from mcr.labels.checks.stage import check_pull
from mcr.labels.corrections.corrections import Corrections
from mcr.labels.corrections.decisions import Decision, settled
from mcr.labels.lives import WholeKey
from mcr.records.hashing import digest, seeded_fraction
from mcr.records.tasks import DatasetRow
from mcr.settings.auditing import AuditSettings
from mcr.settings.selection import Selection
from mcr.settings.workspace import DatasetSettings
from mcr.storage.store import Table


class AuditPageSettings(AuditSettings, Selection, DatasetSettings):
    """What the audit page reads."""


class AuditSession:
    def __init__(self, settings: AuditPageSettings, dataset: Dataset, labeller: str, scratch: Path) -> None:
        """Each pull request's data goes to `scratch`, so any one is quick to fetch and few are in memory."""
        self.settings, self.dataset, self.labeller = settings, dataset, labeller
        self.results = Results(settings.workspace, dataset)
        self._files_seen = self._files()
        self._corrections = Corrections(settings.workspace, dataset.name)
        self._steps = Steps(settings.workspace, dataset.name, labeller, settings.settle)
        self._pulls = Table(scratch / "pulls.sqlite", "pulls", PullData)
        self._items: dict[str, list[QueueItem]] = {}
        for rows in progress(dataset.pulls(settings.selection), "audit", len(dataset.chosen(settings.selection))):
            self._pulls.put(rows[0].pr, data := self._gather(rows))
            self._view(rows[0].pr, data)

    def _gather(self, published: list[DatasetRow]) -> PullData:
        rows, key = self._corrections.uncorrected(published), WholeKey(published)
        doubts: dict[str, list[str]] = defaultdict(list)
        for fault in check_pull(rows, self.dataset.manifest.provenance):
            if fault.defect:
                doubts[fault.defect.defect_id].append(f"Round {fault.row.round}: {fault.message}")
        findings = {each.name: each for each in judged_findings(self.results, key)}
        refile_by_id(self._corrections.decisions, self.results, [WholeKey(rows), key], findings.values())
        return PullData(rows=rows, findings=findings, doubts=doubts)

    def _files(self) -> list[tuple[Path, int, int]]:
        found = ((path, path.stat()) for path in row_files(self.settings.workspace.datasets))
        return [(path, stat.st_mtime_ns, stat.st_size) for path, stat in found]

    def queue(self) -> list[QueueItem]:
        """Disputed and doubtful items come first.

        Whole pull requests follow in a seeded order, so any part is a sample.
        """
        items = (item for of_pull in self._items.values() for item in of_pull)
        return sorted(items, key=lambda item: (item.rank, seeded_fraction("audit", self.settings.seed, item.pr)))

    def pull(self, pr: str) -> PullAudit:
        """Applies the hand edits that were saved while the page was open, so that no decision is made without them."""
        if (files := self._files()) != self._files_seen:
            self._corrections = Corrections(self.settings.workspace, self.dataset.name)
            self._files_seen = files
        data = self._pulls.get(pr)
        if not (data and (pull := self._view(pr, data))):
            raise McrError(f"{pr} is not in this audit; reload the page")
        return pull

    def _view(self, pr: str, data: PullData) -> PullAudit | None:
        """Returns None for a pull request that was deleted by hand."""
        pull = PullAudit(pr, data, self._corrections.decided(pr, data.rows), self.labeller, self.settings.settle)
        if not pull.rows:
            self._items.pop(pr, None)
            return None
        self._items[pr] = pull.items
        return pull

    def act(self, action: AuditAction) -> tuple[PullAudit, str]:
        """Gives the pull request as it now is, and the name of the item."""
        pull = self.pull(action.pr)
        step = step_of(pull, action)
        if _says(step.before) == _says(step.after) and not pull.is_overruled(step.name):
            return pull, step.name
        self._steps.add(step.replace(hand_edits=_hand_edits(pull, step)))
        return self._replace(pull, step, step.before, step.after), step.name

    def turn(self, item: tuple[str, str] | None, *, redo: bool) -> tuple[PullAudit, str]:
        """Undo or redo the last step on this item, or else the last of all."""
        item = item or next((each for each in self._steps.items(undone=redo) if each[0] in self._items), None)
        if not item:
            raise McrError(f"Nothing to {'redo' if redo else 'undo'}.")
        pull, name = self.pull(item[0]), item[1]
        if step := self._steps.last(*item, undone=redo):
            is_outdated = step.hand_edits != _hand_edits(pull, step)
        else:  # An earlier release stored the decision, but not the step.
            step = step_of(pull, AuditAction(pr=pull.pr, name=name, verb="withdraw"))
            step = step.replace(before=(), after=step.before, hand_edits=_hand_edits(pull, step))
            is_outdated = pull.is_overruled(name)
        if is_outdated:
            raise McrError(
                f"{' or '.join(sorted(step.defect_ids))} of {pull.pr} was edited by hand after this step, so the step "
                f"cannot be {'redone' if redo else 'undone'}. The hand edit holds until you decide on the defect again."
            )
        self._steps.turn(step)
        return self._replace(pull, step, *((step.before, step.after) if redo else (step.after, step.before))), name

    def _replace(
        self, pull: PullAudit, step: AuditStep, old: tuple[Decision, ...], new: tuple[Decision, ...]
    ) -> PullAudit:
        """The new decisions are saved first, so that an interruption loses none."""
        decisions, kept = self._corrections.decisions, {(each.subject, each.labeller, each.settles) for each in new}
        for decision in new:
            decisions.save(decision)
        for filed_as in {(each.subject, each.labeller, each.settles) for each in old} - kept:
            decisions.withdraw(pull.pr, *filed_as)
        pull = self.pull(pull.pr)
        if judged := pull.data.findings.get(step.name):
            final = {subject.removeprefix(judged.subject()): settled(pull.given(subject)) for subject in step.subjects}
            entries = [pair.entry.replace(defect_id=pair.life.defect_id) for pair in pull.findings.get(step.name, ())]
            store_rulings(self.results, judged, final, entries)
        return pull


def _says(decisions: tuple[Decision, ...]) -> list[Decision]:
    return [decision.replace(made_at=None) for decision in decisions]


def _hand_edits(pull: PullAudit, step: AuditStep) -> dict[str, str]:
    edited = pull.everyones.edits.tracks
    return {name: digest(edited[name]) for name in step.defect_ids if name in edited}
