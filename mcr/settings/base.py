import os
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Self, cast

from pydantic import BeforeValidator, ConfigDict, model_validator

from mcr.errors import unknown
from mcr.records.base import Record


def _one_or_many(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


def _separated(value: Any) -> Any:
    values = _one_or_many(value)
    if isinstance(values, list | tuple) and all(isinstance(part, str) for part in values):
        return tuple(dict.fromkeys(word for part in values for word in re.split(r"[\s,;]+", part) if word))
    return values


def _day(typed: Any) -> Any:
    """Pydantic alone would read `2025` as seconds since 1970."""
    if isinstance(typed, str | int) and not re.fullmatch(r"\d{4}-\d\d-\d\d", str(typed)):
        raise ValueError(f"{typed!r} is not a day; write it as YYYY-MM-DD")
    return typed


Day = Annotated[date | None, BeforeValidator(_day)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]  # These values may hold spaces or commas.
Words = Annotated[tuple[str, ...], BeforeValidator(_separated)]  # Giving `a,b` is the same as giving both.
AnyCase = BeforeValidator(lambda value: value.strip().lower().replace("_", "-") if isinstance(value, str) else value)


def at_home(path: object) -> Path:
    """No shell expands a `~` in mcr.toml, or after `--flag=`."""
    return Path(os.path.expanduser(str(path)))  # noqa: PTH111, which would raise for an unknown user


def setting_name(spelling: str) -> str:
    return spelling.strip().lower().replace("-", "_")


def flag_name(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


class Section(Record):
    """A group of settings. A field with a description is also a flag; the description is its help."""

    model_config = ConfigDict(populate_by_name=True, allow_inf_nan=False)

    @classmethod
    def of(cls, settings: "Section") -> Self:
        """Takes this section's fields out of wider settings."""
        values = {name: getattr(settings, name) for name in cls.model_fields}
        return cast(Self, cls.model_construct(settings.model_fields_set & values.keys(), **values))

    def model_post_init(self, context: Any) -> None:
        self.__dict__.update({name: at_home(value) for name, value in self if isinstance(value, Path)})

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = {name.rstrip("_"): name for name in cls.model_fields}
        for spelling in given:
            if setting_name(spelling).rstrip("_") not in known:
                raise ValueError(unknown("setting", spelling, known))
        return {known[setting_name(spelling).rstrip("_")]: value for spelling, value in given.items()}
