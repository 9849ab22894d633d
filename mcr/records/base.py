from collections.abc import Mapping
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from difflib import get_close_matches
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict

from mcr.errors import BadField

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
    # Building is deferred, so that a command pays only for the records that it uses.
    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)

    @classmethod
    def _no_field(cls, name: str) -> str:
        """The right name may be one level down, as `file` is in a finding's `location`."""
        choices = {field: field for field in cls.model_fields}
        for field, info in cls.model_fields.items():
            if inner := _record_in(info.annotation):
                choices = {each: f"{field}={inner.__name__}({each}=...)" for each in inner.model_fields} | choices
        if close := get_close_matches(name.lower(), choices, n=1):
            return f"{cls.__name__} has no field {name!r}; did you mean {choices[close[0]]}?"
        return f"{cls.__name__} has no field {name!r}; choose from: {', '.join(cls.model_fields)}"

    def replace(self, **changes: Any) -> Self:
        for name in changes.keys() - self.__dict__.keys() - self.model_fields_set:
            raise BadField(self._no_field(name))
        return self.model_copy(update=changes)

    def to_json(self, indent: int | None = None) -> str:
        return self.model_dump_json(indent=indent)


class Public(Record):
    """A record that users' programs build. Its constructor refuses a name that it does not have."""

    if not TYPE_CHECKING:

        def __init__(self, /, **given: Any) -> None:
            super().__init__(**given)
            self._refuse_unknown(given)

        # With this mark pydantic does not call it when it reads JSON, so stored rows and replies may have further
        # fields.
        __init__.__pydantic_base_init__ = True

    @classmethod
    def _refuse_unknown(cls, given: Mapping[str, Any]) -> None:
        fields = cls.__pydantic_fields__
        for name, value in given.items():
            if name not in fields:
                raise BadField(cls._no_field(name))
            if type(value) is dict and (inner := _record_in(fields[name].annotation)):
                inner._refuse_unknown(value)


def _record_in(annotation: Any) -> type[Public] | None:
    """The public record of a field whose type is `SomeRecord` or `SomeRecord | None`."""
    options = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    return next((each for each in options if isinstance(each, type) and issubclass(each, Public)), None)


class Sparse(Record):
    """Writes only the fields that were set, so that a record comes out as it went in."""

    def to_json(self, indent: int | None = None) -> str:
        return self.model_dump_json(indent=indent, exclude_unset=True)
