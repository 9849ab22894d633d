"""Each labeller's steps, stored so that any can be undone and redone, also after a restart."""

import time

from mcr.labels.corrections.decisions import Decision
from mcr.records.base import Sparse
from mcr.records.hashing import digest
from mcr.storage.workspace import Workspace


class AuditStep(Sparse):
    pr: str
    name: str  # This names the item.
    before: tuple[Decision, ...]  # The step replaced or withdrew these decisions.
    after: tuple[Decision, ...]
    # For each defect that the step touches, this is a hash of its hand edits at the time.
    hand_edits: dict[str, str] = {}
    undone: bool = False

    @property
    def subjects(self) -> set[str]:
        return {each.subject for each in (*self.before, *self.after)}

    @property
    def defect_ids(self) -> set[str]:
        return self.subjects | {each.into for each in (*self.before, *self.after) if each.into}


class Steps:
    """The steps are kept in the order in which they were last done or undone."""

    def __init__(self, workspace: Workspace, dataset_name: str, labeller: str, settles: bool) -> None:
        self._table = workspace.table("audit_steps", AuditStep)
        self._prefix = f"{dataset_name}/{digest(labeller, settles)}/"
        self._index = {address: (step.pr, step.name, step.undone) for address, step in self._table.items(self._prefix)}

    def _addresses(self, undone: bool, pr: str, name: str) -> list[str]:
        return [address for address, entry in self._index.items() if entry == (pr, name, undone)]

    def items(self, *, undone: bool) -> list[tuple[str, str]]:
        """The pull request and the name of each step's item, the latest first."""
        return [(pr, name) for pr, name, is_undone in reversed(self._index.values()) if is_undone == undone]

    def last(self, pr: str, name: str, *, undone: bool) -> AuditStep | None:
        addresses = self._addresses(undone, pr, name)
        return self._table.get(addresses[-1]) if addresses else None

    def add(self, step: AuditStep) -> None:
        """After a new step, what was undone on the item can no longer be redone."""
        self._append(step, self._addresses(True, step.pr, step.name))

    def turn(self, step: AuditStep) -> None:
        """Mark an item's last step as undone, or its last undone one as done."""
        self._append(step.replace(undone=not step.undone), self._addresses(step.undone, step.pr, step.name)[-1:])

    def _append(self, step: AuditStep, replaced: list[str]) -> None:
        # The clock keeps two servers of one labeller apart, but it can stand still or go back.
        latest = int(next(reversed(self._index), "0").removeprefix(self._prefix))
        address = f"{self._prefix}{max(time.time_ns(), latest + 1):020}"
        self._table.put(address, step)
        self._index[address] = step.pr, step.name, step.undone
        for each in replaced:
            self._table.delete(each)
            del self._index[each]
