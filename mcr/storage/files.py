"""Reading files with errors that name the place, and writing them whole."""

import io
import json
import os
import re
import shutil
import uuid
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

from pydantic import BaseModel, ValidationError

from mcr.errors import McrError
from mcr.records.base import Record
from mcr.records.hashing import digest

if TYPE_CHECKING:
    import jsonlines

MAX_RECORD_BYTES = 64 * 2**20  # The limit is for a JSON file, or for one line of a JSON Lines file.
_TOO_LARGE = f"larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB"
_JSON_TOKEN = re.compile(r"[^\s,:]")

M = TypeVar("M", bound=BaseModel)


def explain(error: ValidationError) -> str:
    """Returns the first problem, as `field.path: cause`."""
    problem = error.errors(include_url=False)[0]
    cause = problem["msg"].removeprefix("Value error, ")
    return f"{'.'.join(map(str, problem['loc']))}: {cause}" if problem["loc"] else cause


def read_text(path: Path, *, errors: str = "strict") -> str:
    """A whole file that a user brought, with or without a BOM and with any line endings."""
    size = path.stat().st_size or MAX_RECORD_BYTES  # A pipe or a device gives no size.
    try:
        with path.open(encoding="utf-8-sig", errors=errors) as file:
            text = file.read(size + 1) if size <= MAX_RECORD_BYTES else ""
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise McrError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
    if max(size, len(text)) > MAX_RECORD_BYTES:
        raise McrError(f"{path}:1: {_TOO_LARGE}")
    return text


def read_cells(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The filled cells of each line of a list, whether it was typed or saved from a spreadsheet."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        cells = (cell.strip().strip("\"'").strip() for cell in re.split(r"[,;\t]", re.sub(r"(^|\s)#.*", "", line)))
        if (filled := list(filter(None, cells))) and not line.lower().startswith("sep="):
            yield number, filled


def read_json(path: Path, model: type[M]) -> M:
    """One record from a JSON file. For a list or a mapping, pass a `RootModel`."""
    text = read_text(path)
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        raise McrError(f"{path}:{_line_of(error, text)}: {explain(error)}") from None


def _line_of(error: ValidationError, text: str) -> int:
    """Where the parser stopped, or else where the bad value starts."""
    problem = error.errors()[0]
    if problem["type"] == "json_invalid":
        return int(problem["msg"].rpartition(" line ")[2].split()[0]) or 1
    position = _skip(text, 0)
    for wanted in problem["loc"]:
        position = next((start for member, start in _members(text, position) if member == wanted), position)
    return text.count("\n", 0, position) + 1


def _skip(text: str, position: int) -> int:
    token = _JSON_TOKEN.search(text, position)
    return token.start() if token else position


def _members(text: str, start: int) -> Iterator[tuple[str | int, int]]:
    """Yields the names or indices of the object or array at `start`, each with the position of its value."""
    decode, position = json.JSONDecoder().raw_decode, _skip(text, start + 1)
    for index in count() if text[start] in "[{" else ():
        if text[position] in "]}":
            return
        member, end = decode(text, position) if text[start] == "{" else (index, position)
        yield member, (position := _skip(text, end))
        position = _skip(text, decode(text, position)[1])


def read_numbered(path: Path, model: type[M]) -> Iterator[tuple[int, M]]:
    """Stream a JSON Lines file as (line number, record)."""
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_BYTES + 1), b""), 1):
            if len(line) > MAX_RECORD_BYTES:
                raise McrError(f"{path}:{number}: {_TOO_LARGE}")
            if line := line.removeprefix(BOM_UTF8).strip():
                try:
                    yield number, model.model_validate_json(line)
                except ValidationError as error:
                    raise McrError(f"{path}:{number}: {_explain_line(error, line)}") from None


def _explain_line(error: ValidationError, line: bytes) -> str:
    if b"\0" in line or "invalid unicode code point" in explain(error):
        return "not UTF-8 text; save the file as UTF-8"
    if line.startswith((b"```", b"#", b"//")):
        return "JSON Lines allows no comment or code fence; delete this line"
    if b"}\r{" in line:
        return "its lines end in CR alone; save the file with LF or CRLF line endings"
    is_json_file = line == b"{" or line.startswith(b"[")
    return explain(error).replace("line 1 column", "column") + ("; write one object a line" if is_json_file else "")


def read_records(path: Path, model: type[M]) -> Iterator[M]:
    return (record for _, record in read_numbered(path, model))


@contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    """The system names no file when a disk is full, and otherwise only our temporary one."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


class _NamedFile(io.FileIO):
    """Several files are written at once, so each must name itself when its own write fails."""

    def __init__(self, partial: Path, path: Path) -> None:
        self._path = path
        with _blamed_on(path):
            super().__init__(partial, "w")

    def write(self, content: Any, /) -> int:
        with _blamed_on(self._path):
            return super().write(content)


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[TextIO]:
    """The file appears whole or not at all. Only a `durable` one waits for the disk, and so outlasts a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with io.TextIOWrapper(io.BufferedWriter(_NamedFile(partial, path)), encoding="utf-8", newline="") as file:
            yield file
            if durable:
                with _blamed_on(path):
                    file.flush()
                    os.fsync(file.fileno())
        with _blamed_on(path):
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str, *, durable: bool = True) -> None:
    with atomic_write(path, durable=durable) as file:
        file.write(text)


def copy_text(source: Path, target: Path) -> None:
    with source.open(encoding="utf-8", newline="") as original, atomic_write(target) as copy:
        shutil.copyfileobj(original, copy)


def write_json(path: Path, record: Record) -> None:
    write_text(path, record.to_json(indent=2) + "\n")


def _dump(record: Any) -> str:
    return record.to_json() if isinstance(record, Record) else json.dumps(record)


@contextmanager
def record_writer(path: Path) -> Iterator["jsonlines.Writer"]:
    import jsonlines

    with atomic_write(path) as file:
        yield jsonlines.Writer(file, dumps=_dump)


def write_records(path: Path, records: Iterable[Record]) -> None:
    with record_writer(path) as writer:
        writer.write_all(records)


@contextmanager
def record_writers() -> Iterator[Callable[[Path], "jsonlines.Writer"]]:
    """Gives each path's writer, opened on first use. An error on the way leaves none of the files."""
    with ExitStack() as files:
        yield cache(lambda path: files.enter_context(record_writer(path)))


def folder_name(name: str) -> str:
    """A name such as `PROVIDER/NAME` as one path part. Where more than `/` or `:` goes, a hash keeps it unique."""
    plain = name.replace("/", "__").replace(":", "_")
    safe = re.sub(r"[^\w.-]+", "-", plain)[:80].strip(".-")
    return safe if safe == plain else f"{safe}-{digest(name)[:8]}"
