from datetime import MAXYEAR, MINYEAR, UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict

FORMAT_VERSION = 1


def _readable(version: int) -> int:
    if version > FORMAT_VERSION:
        raise ValueError(f"format {version} was written by a newer mcr (this one reads {FORMAT_VERSION}); upgrade mcr")
    return version


def _in_utc(time: datetime) -> datetime:
    if time.utcoffset() and time.year in (MINYEAR, MAXYEAR):
        raise ValueError("the year is out of range")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


FormatVersion = Annotated[int, AfterValidator(_readable)]
Time = Annotated[datetime, AfterValidator(_in_utc)]


class Record(BaseModel):
    # Deferred, so that a command pays only for the records that it uses.
    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def to_json(self, indent: int | None = None) -> str:
        return self.model_dump_json(indent=indent)


class Sparse(Record):
    """Writes only the keys that were set, so that a record comes out as it went in."""

    def to_json(self, indent: int | None = None) -> str:
        return self.model_dump_json(indent=indent, exclude_unset=True)
