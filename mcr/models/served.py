"""Which exact models have answered in a workspace, in each stage and for each name that was asked for."""

from datetime import UTC, datetime

from mcr.models.replies import Reply
from mcr.records.base import Record, Time
from mcr.storage.workspace import Workspace


class ServedModel(Record):
    stage: str
    model: str  # This is the name that was asked for.
    served_by: str


class _Sighting(ServedModel):
    first_seen: Time


class ServedModels:
    def __init__(self, workspace: Workspace) -> None:
        self._table = workspace.table("served_models", _Sighting)
        self._noted: set[str] = set()

    def note(self, reply: Reply) -> None:
        if reply.served_by and (address := f"{reply.stage}/{reply.model}/{reply.served_by}") not in self._noted:
            self._noted.add(address)
            if not self._table.get(address):
                fields = reply.model_dump(include=set(ServedModel.model_fields))
                self._table.put(address, _Sighting(**fields, first_seen=datetime.now(UTC)))

    def all(self) -> list[ServedModel]:
        """The newest comes last."""
        return [ServedModel(**dict(each)) for each in sorted(self._table.values(), key=lambda each: each.first_seen)]
