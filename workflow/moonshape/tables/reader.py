"""The one reader of the user's tables: CSV, TSV, Parquet and xlsx, as people save them."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from moonshape.base.errors import InputError, some, suggestion
from moonshape.config.section import Section

MAX_ROWS = 1_000_000
MAX_CELLS = 250_000_000
HEADER_SEARCH = 50  # rows that may stand above the header
SEPARATORS = ",;\t|"
MISSING = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "<NA>", "NULL", "null"}
DECIMAL = re.compile(r"-?\d+[.,](?:0{1,2}|0{4,})|-?\d(?:[.,]\d+)?[eE]\+\d\d")  # not 1,000 or 1.000
SPREADSHEET_ERROR = re.compile(r"#(?:REF!|DIV/0!|VALUE!|NAME\?|NUM!|NULL!)")
INVISIBLE = " \0\t\r\n\xa0\u200b\ufeff"
MALFORMED = ["\ud800"]  # no UTF-8 file holds this
UNNAMED = "unnamed"  # a first column without a header, as pandas and R write their index

Rows = Iterator[Sequence[Any]]
Names = Mapping[str, Sequence[str]]  # our name for a column -> the headers that stand for it, best first


def read_table(path: Path, names: Names, required: Sequence[str], columns: Section) -> pd.DataFrame:
    """Every cell as text, "" if missing, indexed by row number. The columns in `names` get our names.

    `attrs["headers"]` keeps what the user called them.
    """
    chosen = columns.model_dump(exclude_none=True)
    names = {**names, **{name: [header] for name, header in chosen.items()}}
    try:
        return _read(path, names, [*required, *chosen])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', xlsx or Parquet.") from None
    except MemoryError:
        raise
    except Exception as error:  # damage surfaces in csv, zipfile, openpyxl or pyarrow, under many types
        raise InputError(f"{path} cannot be read as a table ({error}).") from error


def _read(path: Path, names: Names, required: Sequence[str]) -> pd.DataFrame:
    nearest: list[str] = []
    for rows in _readings(path):
        with closing(rows):  # type: ignore[type-var]
            numbered = enumerate(([*map(_text, row)] for row in rows), 1)
            for _, header in islice(numbered, HEADER_SEARCH):
                if (found := _find(header, names)).keys() >= set(required):
                    return _table(header, found, numbered)
                nearest = max(nearest, header, key=lambda row: (len(_find(row, names)), len(set(row))))
    if not any(nearest):
        raise InputError("the table is empty.")
    missing = next(name for name in required if name not in _find(nearest, names))
    raise InputError(
        f"no column is called '{names[missing][0]}' among {some(nearest, 12)}. "
        f"{suggestion(names[missing][0], nearest)} Name yours under `columns: {{{missing}: ...}}`."
    )


def _find(header: list[str], names: Names) -> dict[str, int]:
    """Where our columns stand. A header serves one of them, and those with one spelling choose first."""
    free = {_key(text): index for index, text in enumerate(header)}
    found = {}
    for name in sorted(names, key=lambda name: len(names[name]) > 1):
        for key in islice((key for key in map(_key, names[name]) if key in free), 1):
            found[name] = free.pop(key)
    return found


def _table(header: list[str], found: dict[str, int], rows: Iterator[tuple[int, list[str]]]) -> pd.DataFrame:
    width = len(header)
    numbers: list[int] = []
    cells: list[str] = []
    for number, row in rows:
        if not any(row) or row == header:
            continue
        if row == MALFORMED:
            raise InputError(f"row {number} has a quotation mark that does not close at the end of a cell.")
        if any(row[width:]):
            raise InputError(
                f"row {number} has more cells than the header. Quote text that holds the separator."
            )
        numbers.append(number)
        cells += row[:width] + [""] * (width - len(row))
        _check_size(len(numbers), width)
    if not numbers:
        raise InputError("the table has no rows below its header.")
    values = np.array(cells, object).reshape(-1, width)

    ours = {index: name for name, index in found.items()}
    titles = [
        ours.get(index) or (f"{text} (2)" if text in found else text)  # `columns` chose another in its place
        for index, text in enumerate(header)
    ]
    titles[0] = titles[0] or UNNAMED
    for index in (index for index, title in enumerate(titles) if not title and values[:, index].any()):
        raise InputError(f"column {index + 1} has values but no header.")
    keys = Counter(map(_key, header))
    repeated = [header[index] for index in ours if keys[_key(header[index])] > 1]
    if repeated := repeated or [title for title, count in Counter(titles).items() if title and count > 1]:
        raise InputError(f"more than one column is called {some(repeated)}.")
    table = pd.DataFrame(values, numbers, titles, dtype=object, copy=False).drop(columns="", errors="ignore")
    table.attrs["headers"] = {name: header[index] for name, index in found.items()}
    return table


def _check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise InputError(f"the table passes the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells.")


def _key(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())


def _text(cell: object) -> str:
    return "" if cell is None else _clean(str(cell))


@lru_cache(maxsize=100_000)  # also lets equal cells share their memory
def _clean(text: str) -> str:
    text = text.strip(INVISIBLE)
    if SPREADSHEET_ERROR.fullmatch(text):
        raise InputError(f"a cell holds the spreadsheet error {text}. Mend its formula.")
    if (
        DECIMAL.fullmatch(text)
        and (number := float(text.replace(",", "."))).is_integer()
        and abs(number) < 1e9
    ):
        return str(int(number))  # a blank turns a column's 1 into 1.0, and numpy.savetxt into 1.000e+00
    return "" if text in MISSING else text


def _readings(path: Path) -> Iterator[Rows]:
    """Each way to read the file: by separator, or by sheet. The one that shows our columns is right."""
    match path.suffix.lower():
        case ".parquet" | ".pq":
            yield _parquet_rows(path)
        case ".xlsx" | ".xlsm":
            from openpyxl import load_workbook

            with closing(load_workbook(path, read_only=True, data_only=True)) as book:
                for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                    sheet.reset_dimensions()  # some programs declare a wrong size
                    yield sheet.iter_rows(values_only=True)
        case ".csv" | ".tsv" | ".tab" | ".txt":
            yield from (_text_rows(path, separator) for separator in SEPARATORS)
        case _:
            raise InputError("a table is a .csv, .tsv, .parquet or .xlsx file. Save it as one of these.")


def _text_rows(path: Path, separator: str) -> Rows:
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
        while True:
            try:
                yield from reader
                return
            except csv.Error:  # harmless in a title, or under the wrong separator
                yield MALFORMED


def _parquet_rows(path: Path) -> Rows:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        _check_size(file.metadata.num_rows, len(names))
        yield names
        for batch in file.iter_batches(1000, columns=names):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def check_filled(path: Path, cells: pd.Series) -> None:
    if len(blank := cells.index[cells == ""]):
        raise InputError(f"{path}: '{cells.name}' is blank, or a word such as NA, in row {some(blank)}.")


def check_one_spelling(path: Path, cells: pd.Series, place: str = "row") -> None:
    """Refuse names that differ only in case or Unicode form. Single letters may, as in handwriting."""
    seen: dict[str, str] = {}
    for row, text in cells.drop_duplicates().items():
        plain = unicodedata.normalize("NFKC", text)
        other = seen.setdefault(plain.casefold() if len(plain) > 1 else plain, text)
        if other != text:
            raise InputError(
                f"{path}: '{cells.name}' has {other!a} and, in {place} {row}, {text!a}. Use one."
            )
