"""A folder that Hugging Face's `datasets.load_dataset` opens, out and back in.

Every file has the one schema below, whatever its rows hold, so that any of them can be loaded together. What the
columns cannot say goes into the column `rest`, which is how a row comes back exactly as it was.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, reduce
from itertools import groupby
from operator import getitem
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from pydantic import ValidationError

from mcr.datasets.card import CARD, card
from mcr.datasets.coverage import Coverage
from mcr.datasets.dataset import Dataset, split_of
from mcr.datasets.manifest import Provenance
from mcr.display.summary import paragraphs, table
from mcr.errors import McrError, require_extra
from mcr.evaluation.formats.files import find_files
from mcr.evaluation.runs.privacy import public_provenance
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.records.tasks import DatasetRow
from mcr.storage.files import atomic_write, explain, read_json, write_json, write_text
from mcr.storage.workspace import Workspace

INDEX = "mcr.json"
FILES = "data/*/*.parquet"
_ROWS_IN_A_GROUP = 100  # The hub's viewer reads a group at a time, and a row holds whole diffs.

Shape = type | list[Any] | dict[str, Any]
Place = list[str | int]


def _texts(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), str)


_EVENT = (
    _texts("event_id event_type author author_role created_at body commit_sha commit_message patch parent_sha")
    | _texts("comment_id in_reply_to file_path diff_hunk review_id state")
    | dict.fromkeys(("round_id", "sequence", "line_start", "line_end"), int)
)
_DEFECT = _texts("defect_id title description taxonomy severity visibility state previous_state source fix_sha") | {
    "location": _texts("file lines"),
    "comment_ids": [int],
    "contributors": [str],
}
_ROW = {
    **_texts("task_id repo"),
    **{"pr_number": int, "round": int},
    **_texts("language head_sha base_sha pushed_at pr_title pr_description"),
    "events_up_to_round": [_EVENT],
    "code_diff": {"commits": [_texts("sha message")], "diff": str},
    **_texts("cumulative_diff annotator"),
    **{"reviewed": bool, "caveats": [str], "schema_version": int},
    "ground_truth": {
        **{name: [_DEFECT] for name in ("defects", "disputed", "known_false")},
        **{"defects_count": int, "discussion": [_EVENT], "control": bool},
    },
}
# Linked issues have no one shape, so they are JSON text. `position` keeps the order of the rows across the splits.
_COLUMNS = _ROW | _texts("linked_issues license") | {"position": int, "rest": str}


class _Index(Record):
    format_version: FormatVersion = FORMAT_VERSION
    provenance: Provenance
    files: tuple[str, ...]


def _arrow_type(shape: Shape) -> Any:
    import pyarrow as pa

    if isinstance(shape, dict):
        return pa.struct({name: _arrow_type(each) for name, each in shape.items()})
    if isinstance(shape, list):
        return pa.list_(_arrow_type(shape[0]))
    return {str: pa.string(), int: pa.int64(), bool: pa.bool_()}[shape]


def _fitted(value: Any, shape: Shape) -> Any:
    """Returns the part of a value that the shape has room for, without its nulls."""
    if isinstance(shape, dict):
        return {name: _fitted(value[name], each) for name, each in shape.items() if value.get(name) is not None}
    return [_fitted(each, shape[0]) for each in value] if isinstance(shape, list) else value


def _rest(shown: Any, true: Any, place: Place) -> Iterator[tuple[str, Place, Any]]:
    """Yields the changes that turn the columns back into the row: fields to add, and defaults that the row never
    spelt out.
    """
    if isinstance(shown, list):
        for at, pair in enumerate(zip(shown, true, strict=True)):
            yield from _rest(pair[0], pair[1], [*place, at])
    elif isinstance(shown, dict):
        yield from (("add", [*place, name], true[name]) for name in true if name not in shown)
        for name, value in shown.items():
            yield from _rest(value, true[name], [*place, name]) if name in true else [("drop", [*place, name], value)]


def _as_columns(row: DatasetRow) -> dict[str, Any]:
    whole, true = row.model_dump(mode="json"), row.model_dump(mode="json", exclude_unset=True)
    shown: dict[str, Any] = _fitted(whole, _ROW)
    issues = json.dumps(true.pop("linked_issues"), ensure_ascii=False) if "linked_issues" in true else None
    return shown | {"linked_issues": issues, "rest": json.dumps(list(_rest(shown, true, [])), ensure_ascii=False)}


def _as_row(columns: dict[str, Any]) -> DatasetRow:
    """A value that someone has edited in its column prevails over `rest`."""
    fields = _fitted(columns, _ROW)
    for step, (*parents, name), value in json.loads(columns["rest"]):
        parent = reduce(getitem, parents, fields)
        if step == "add":
            parent.setdefault(name, value)
        elif parent.get(name) == value:
            del parent[name]
    if columns["linked_issues"] is not None:
        fields["linked_issues"] = json.loads(columns["linked_issues"])
    return DatasetRow.model_validate(fields)


def check_target(folder: Path) -> None:
    require_extra("tables", "the huggingface format", "pyarrow")
    if (folder / CARD).exists() and not (folder / INDEX).exists():
        raise McrError(f"{folder / CARD} is not from an earlier export, and would be replaced; name another folder")


def write_folder(
    folder: Path, dataset: Dataset, rows: Iterable[DatasetRow], covers: Coverage, notes: Sequence[str]
) -> dict[str, int]:
    """`dataset` holds only what is exported. Gives the number of rows in each file."""
    made, counts = public_provenance(dataset.manifest.provenance), Counter[tuple[str, str]]()
    earlier = read_json(folder / INDEX, _Index).files if (folder / INDEX).exists() else ()
    splits = {pr: split_of(pr, entry, covers).replace("-", "_") for pr, entry in dataset.manifest.pulls.items()}
    licences = made.details.get("licenses") or {}

    def lines() -> Iterator[tuple[str, dict[str, Any]]]:
        for position, row in enumerate(rows):
            counts[part := (row.language, splits[row.pr])] += 1
            yield _file_name(*part), _as_columns(row) | {"license": licences.get(row.repo), "position": position}

    _write_files(folder, lines())
    files = {_file_name(*part): count for part, count in sorted(counts.items())}
    write_json(folder / INDEX, _Index(provenance=made, files=tuple(files)))
    described = Dataset(dataset.folder, dataset.manifest.replace(provenance=made))
    body = card(described, {}, _how_to_use(counts, covers, notes))
    write_text(folder / CARD, f"{_card_header(dataset.name, sorted(counts))}\n\n{body}\n")
    for stale in folder.glob(FILES):  # It would be uploaded with the others, perhaps with the names still in it.
        if stale.relative_to(folder).as_posix() in set(earlier) - files.keys():
            stale.unlink()
    return {str(folder / name): count for name, count in files.items()}


def _file_name(language: str, split: str) -> str:
    return f"data/{language}/{split}.parquet"


def _write_files(folder: Path, lines: Iterable[tuple[str, dict[str, Any]]]) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    schema, waiting = pa.schema(_arrow_type(_COLUMNS)), defaultdict[str, list[dict[str, Any]]](list)
    with ExitStack() as files:

        @cache
        def writer_of(name: str) -> Any:
            return files.enter_context(ParquetWriter(files.enter_context(atomic_write(folder / name)).buffer, schema))

        def flush(name: str) -> None:
            group = waiting.pop(name)
            try:
                writer_of(name).write_table(pa.Table.from_pylist(group, schema))
            except OverflowError:
                raise McrError(f"a task for {name} holds a number of over 64 bits; export as mcr-bench") from None

        for _, of_language in groupby(lines, lambda line: line[1]["language"]):
            for name, line in of_language:
                waiting[name].append(line)
                if len(waiting[name]) == _ROWS_IN_A_GROUP:
                    flush(name)
            for name in list(waiting):
                flush(name)


def _card_header(name: str, parts: Sequence[tuple[str, str]]) -> str:
    """It is YAML, in which a JSON value stays text. A split is listed only where it has rows, as `datasets` demands."""
    lines = ["---", f"pretty_name: {json.dumps(name)}", "license: other", "tags: [code, code-review]", "configs:"]
    for config in ("default", *dict.fromkeys(language for language, _ in parts)):
        own = [part for part in parts if config in ("default", part[0])]
        lines += [f"- config_name: {json.dumps(config)}", "  data_files:"]
        for split in sorted({split for _, split in own}):
            paths = [_file_name(*part) for part in own if part[1] == split]
            lines += [f"  - split: {split}", f"    path: {json.dumps(paths)}"]
    return "\n".join([*lines, "---"])


def _how_to_use(counts: Counter[tuple[str, str]], covers: Coverage, notes: Sequence[str]) -> str:
    languages = sorted({language for language, _ in counts})
    return paragraphs(
        "A multi-round code review benchmark. Each row is one round of a pull request, with its answer key in "
        "`ground_truth`. Show a reviewer neither that, nor `reviewed`, `pushed_at`, `caveats` or `rest`.",
        f"{covers.sentence} The splits are divided {covers.division}. "
        "The hash below is that of the whole version that these rows were exported from.",
        *notes,
        table(
            ["Configuration", "dev", "held_out"], ((at, counts[at, "dev"], counts[at, "held_out"]) for at in languages)
        ),
        "`datasets.load_dataset(PATH)` opens all the languages, and `load_dataset(PATH, CONFIGURATION)` one. "
        "To score reviewers on it, run `mcr import huggingface PATH`.",
    )


def read_provenance(path: Path) -> Provenance | None:
    """How the rows were first made, so that the caveats on their labels come with them."""
    return public_provenance(read_json(path / INDEX, _Index).provenance) if (path / INDEX).is_file() else None


def read_rows(path: Path, workspace: Workspace) -> Iterator[DatasetRow]:
    """Every file is checked before the first row is given. Memory holds only the order of the rows."""
    require_extra("tables", "the huggingface format", "pyarrow")
    files = find_files(path, FILES, "*.parquet")
    for name in read_json(path / INDEX, _Index).files if (path / INDEX).is_file() else ():
        if path / name not in files:
            raise McrError(f"{path / name} is missing, although {INDEX} lists it; download the whole folder")
    places: dict[str, str] = {}
    pulls: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    with TemporaryFile() as spool:
        for place, position, row in (each for file in files for each in _read(file)):
            if (first := places.setdefault(row.task_id, place)) != place:
                raise McrError(f"{place}: task {row.task_id!r} appears twice; the first is at {first}")
            pulls[row.pr].append((position, row.round, spool.tell()))
            spool.write(row.to_json().encode() + b"\n")
        for rounds in sorted(map(sorted, pulls.values())):
            for *_, offset in rounds:
                spool.seek(offset)
                yield DatasetRow.model_validate_json(spool.readline())


def _read(file: Path) -> Iterator[tuple[str, int, DatasetRow]]:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    number = 1
    try:
        with ParquetFile(file) as parquet:
            if missing := sorted(_COLUMNS.keys() - set(parquet.schema_arrow.names)):
                raise McrError(f"{file}:1: it has no column {missing[0]}, so mcr did not export it")
            for columns in (each for batch in parquet.iter_batches(_ROWS_IN_A_GROUP) for each in batch.to_pylist()):
                yield f"{file}:{number}", int(columns["position"]), _as_row(columns)
                number += 1
    except ValidationError as error:
        raise McrError(f"{file}:{number}: {explain(error)}") from None
    except (ArrowException, OSError) as error:
        advice = "if it is a Git LFS pointer, run `git lfs pull`"
        raise McrError(f"{file}:{number}: not a readable Parquet file ({error}); {advice}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise McrError(f"{file}:{number}: the row's columns do not fit the schema, or its column `rest`") from None
