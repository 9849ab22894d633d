"""Reading rows for a check, which goes on past a broken one."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import ValidationError
from pydantic_core import from_json

from mcr.labels.checks.structure import round_in_id
from mcr.records.base import Record
from mcr.records.tasks import DatasetRow
from mcr.storage.files import explain, read_numbered


class RowLine(NamedTuple):
    place: str
    task_id: str | None
    row: DatasetRow | None
    cause: str = ""  # This says why the line is not a row.


class _Unparsed(Record):
    """Lets `read_numbered` give a line as it is."""

    content: bytes

    @classmethod
    def model_validate_json(cls, json_data: str | bytes | bytearray, **_: Any) -> Self:
        unparsed = cls(content=json_data)
        if b"\0" in unparsed.content:
            # The file is UTF-16, so no line can be read, and the refusal is passed on.
            DatasetRow.model_validate_json(json_data)
        return unparsed


def _lines(files: list[Path]) -> Iterator[RowLine]:
    for path in files:
        for number, line in read_numbered(path, _Unparsed):
            try:
                row = DatasetRow.model_validate_json(line.content)
            except ValidationError as error:
                cause = explain(error).replace("line 1 column", "column")
                yield RowLine(f"{path}:{number}", _task_id(line.content), None, cause)
                continue
            if "round" not in row.model_fields_set and (named := round_in_id(row)) is not None:
                row = row.replace(round=named)
            yield RowLine(f"{path}:{number}", row.task_id, row)


def _task_id(content: bytes) -> str | None:
    try:
        return str(from_json(content.decode(errors="replace"), allow_partial=True)["task_id"])
    except (ValueError, LookupError, TypeError):
        return None


def read_pulls(files: list[Path]) -> Iterator[list[RowLine]]:
    """Each pull request's lines by round, and each broken line alone. A first pass counts, so any order will do."""
    expected = Counter(line.row.pr for line in _lines(files) if line.row)
    waiting: dict[str, list[RowLine]] = defaultdict(list)
    for line in _lines(files):
        if line.row is None:
            yield [line]
            continue
        waiting[line.row.pr].append(line)
        if len(waiting[line.row.pr]) == expected[line.row.pr]:
            yield sorted(waiting.pop(line.row.pr), key=lambda each: each.row.round if each.row else 0)
