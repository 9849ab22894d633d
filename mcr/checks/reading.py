"""Reading rows for a check, which goes on past a broken one."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import ValidationError
from pydantic_core import from_json

from mcr.checks.structure import round_in_id
from mcr.files import explain, read_numbered
from mcr.records.base import Record
from mcr.records.tasks import DatasetRow


class _Attempt(Record):
    """Stands in for a record in `read_numbered`, and keeps the refusal in place of raising it."""

    row: DatasetRow | None = None
    task_id: str | None = None
    refusal: str = ""

    @classmethod
    def model_validate_json(cls, json_data: str | bytes | bytearray, **_: Any) -> Self:
        try:
            row = DatasetRow.model_validate_json(json_data)
        except ValidationError as error:
            if "\0" in (text := json_data if isinstance(json_data, str) else json_data.decode(errors="replace")):
                raise  # UTF-16: no line of the file can be read
            return cls(task_id=_task_id(text), refusal=explain(error).replace("line 1 column", "column"))
        official_round = None if "round" in row.model_fields_set else round_in_id(row)
        return cls(row=row if official_round is None else row.replace(round=official_round))


def _task_id(text: str) -> str | None:
    try:
        return str(from_json(text, allow_partial=True)["task_id"])
    except (ValueError, LookupError, TypeError):
        return None


class Broken(NamedTuple):
    place: str
    task_id: str | None
    cause: str


class Placed(NamedTuple):
    place: str
    row: DatasetRow


def read_pulls(files: list[Path]) -> Iterator[list[Placed] | Broken]:
    """Each pull request once all its rows are read. A first pass counts them, so they need not be in order."""
    unread = Counter(line.row.pr for path in files for _, line in read_numbered(path, _Attempt) if line.row)
    waiting: dict[str, list[Placed]] = defaultdict(list)
    for path in files:
        for number, line in read_numbered(path, _Attempt):
            if line.row is None:
                yield Broken(f"{path}:{number}", line.task_id, line.refusal)
                continue
            waiting[line.row.pr].append(Placed(f"{path}:{number}", line.row))
            if len(waiting[line.row.pr]) == unread[line.row.pr]:
                yield sorted(waiting.pop(line.row.pr), key=lambda placed: placed.row.round)
