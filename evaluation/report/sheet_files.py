"""Writing a public table as CSV, as Parquet or as a DataFrame."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mcr.storage.files import atomic_write

if TYPE_CHECKING:
    from pandas import DataFrame

Line = dict[str, Any]
Columns = dict[str, type]
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_LINES_IN_A_GROUP = 10_000  # A Parquet file is written in groups of this many lines, so memory holds no more at once.


@dataclass(frozen=True)
class Sheet:
    columns: Columns
    lines: Callable[[], Iterable[Line]]  # A column that a line lacks is empty.
    origin: Mapping[str, object]  # Each row says where it comes from, since rows get copied on their own.

    def rows(self) -> Iterator[list[Any]]:
        return ([*map({**line, **self.origin}.get, self.columns)] for line in self.lines())


def write_csv(path: Path, sheet: Sheet) -> None:
    with atomic_write(path) as file:
        writer = csv.writer(file)
        writer.writerow(sheet.columns)
        writer.writerows(map(_as_text, sheet.rows()))


def _as_text(cells: Iterable[object]) -> list[object]:
    """A spreadsheet would run text that starts like a formula."""
    return [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells]


def _arrow_tables(sheet: Sheet) -> Iterator[Any]:
    """An empty one comes first, so that a sheet with no rows keeps its columns and their types."""
    import pyarrow as pa

    types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_(), date: pa.date32()}
    schema, rows = pa.schema({name: types[kind] for name, kind in sheet.columns.items()}), sheet.rows()
    yield schema.empty_table()
    while group := list(islice(rows, _LINES_IN_A_GROUP)):
        yield pa.table([*zip(*group, strict=True)], schema=schema)


def write_parquet(path: Path, sheet: Sheet) -> None:
    """It is not compressed, so that `mcr remove` can find a pull request in a copy under any name."""
    from pyarrow.parquet import ParquetWriter

    tables = _arrow_tables(sheet)
    with atomic_write(path) as file, ParquetWriter(file.buffer, next(tables).schema, compression="none") as writer:
        for table in tables:
            writer.write_table(table)


def data_frame(sheet: Sheet) -> "DataFrame":
    """As `pandas.read_parquet` gives it, except that dates can be compared with text such as "2025-06-01"."""
    import pyarrow as pa

    frame: DataFrame = pa.concat_tables(_arrow_tables(sheet)).to_pandas(date_as_object=False)
    return frame
