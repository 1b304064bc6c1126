"""The one reader of the user's tables, as people save them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from moonshape.base.errors import InputError
from moonshape.config.section import Section
from moonshape.formats.rows import MAX_ROWS
from moonshape.formats.splits import TRAIN
from moonshape.tables import file_types
from moonshape.tables.cell_values import TEXT, are_scores, clean, list_items, shown_as_values, without_missing
from moonshape.tables.checks import without_total
from moonshape.tables.columns import SPLITS
from moonshape.tables.file_types import MALFORMED, Columns, Rows, SizeCheck
from moonshape.tables.headers import UNNAMED, Names, find_columns, lacking_column, titles, with_chosen

MAX_CELLS = 250_000_000
ROWS_AT_ONCE, CELLS_AT_ONCE = 10_000, 1_000_000
HEADER_SEARCH = 50  # rows that may stand above the header
GROUPING = ("label", "attribute", "subpopulation", "cluster", "sample")  # here `[18, 30]` is a name
UNIT = r"|[-%$€£¥₹]|\(.*\)|\[.*\]"  # a row of these may stand below the header
SPREADSHEET_ERRORS = ["#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"]


def read_table(path: Path, names: Names, required: Sequence[str], columns: Section) -> pd.DataFrame:
    """Every cell as text, "" if missing, indexed by row number.

    The columns in `names` and in the user's `columns` get our names, and `attrs["headers"]` keeps the user's.
    Those of a list, as in `attribute: [site, sex]`, become `attribute:site` and `attribute:sex`.
    """
    names, chosen = with_chosen(names, columns.model_dump(exclude_none=True))
    table = read_cells(path, names, [name for name in [*required, *chosen] if name in names], MAX_ROWS)
    return blank_missing(without_total(table))


def blank_missing(table: pd.DataFrame) -> pd.DataFrame:
    """Words such as NA become "", unless their column shows that they are names."""
    values = {
        name: shown_as_values(cells) for name, cells in table.items() if name not in ("split", "cluster")
    }
    if values.get("label"):  # it might turn target rows into a class, so it must be on training rows too
        trained = table.label[table.split.str.casefold().map(SPLITS) == TRAIN] if "split" in table else []
        values["label"] &= set(trained)
    result = pd.DataFrame(
        {name: without_missing(cells, values.get(name, ())) for name, cells in table.items()}
    )
    result.attrs = table.attrs
    return result


def read_cells(
    path: Path, names: Names, required: Sequence[str], max_rows: int, scores: bool = False
) -> pd.DataFrame:
    """As `read_table`, but words such as NA stay. The header has all `required` columns, and one at least.

    With `scores`, columns that `are_scores` stay floats, but for the first and those in `names`.
    """
    check_size = partial(_check_size, max_rows=max_rows)
    with errors_of(path):
        try:
            if not file_types.is_table(path):
                raise InputError(
                    "a table is a .csv, .tsv, .jsonl, .parquet or .xlsx file. Save it as one of these."
                )
            if file_types.stem_and_type(path)[1] in file_types.PARQUET + file_types.JSON_LINES:
                return _typed_table(
                    file_types.typed_columns(path, check_size), names, required, scores, first=1
                )
            return _text_table(path, names, required, check_size)
        except FileNotFoundError:
            raise InputError("it does not exist.") from None
        except (InputError, MemoryError):
            raise
        except UnicodeDecodeError:
            raise InputError("it is not UTF-8 text. Save it as 'CSV UTF-8', xlsx or Parquet.") from None
        except Exception as error:  # damage surfaces in csv, zipfile, openpyxl or pyarrow, under many types
            raise InputError(f"it cannot be read as a table ({error}).") from error


@contextmanager
def errors_of(source: Path | str) -> Iterator[None]:
    """Put the file's name before the message of each InputError that lacks it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(str(source)):
            raise
        raise InputError(f"{source}: {error}") from error.__cause__


def frame_cells(
    frame: pd.DataFrame, names: Names, required: Sequence[str], ids: bool = False, scores: bool = False
) -> pd.DataFrame:
    """As `read_cells`, for a DataFrame. An index that only counts rows is a column only if it gives `ids`."""
    columns = list(frame.items())
    if frame.index.nlevels > 1 or find_columns([str(frame.index.name)], names):
        index = frame.index.to_frame(index=False)
        columns += list(index[[name for name in frame.index.names if name and name not in frame]].items())
    elif ids or not frame.index.equals(pd.RangeIndex(len(frame))):
        columns.insert(0, ("", frame.index.to_series()))
    return _typed_table(file_types.frame_columns(columns), names, required, scores, first=0)


def _typed_table(
    columns: Columns, names: Names, required: Sequence[str], scores: bool, first: int
) -> pd.DataFrame:
    columns = sorted(columns, key=lambda column: column[0] != "")
    header = _header([name for name, _ in columns])
    if not _fits(header, names, required):
        raise lacking_column(header, names, required)
    numbers = first + np.arange(len(columns[0][1]))
    textual = {0, *find_columns(header, names).values()} if scores else range(len(columns))
    cells = [
        one if at not in textual and are_scores(one) else clean(one) for at, (_, one) in enumerate(columns)
    ]
    return _frame(header, names, numbers, cells)


def _text_table(path: Path, names: Names, required: Sequence[str], check_size: SizeCheck) -> pd.DataFrame:
    with file_types.readings(path) as readings:
        header, number, rows = _find_header(readings, names, required)
        numbers: list[np.ndarray] = []
        chunks: list[list[pa.Array]] = [[] for _ in header]
        at_once = min(ROWS_AT_ONCE, CELLS_AT_ONCE // len(header) + 1)
        while batch := list(map(tuple, islice(rows, at_once))):  # the garbage collector skips tuples of text
            kept, columns = _columns(batch, header, number + 1, is_top=not numbers)
            numbers.append(number + 1 + kept)
            number += len(batch)
            check_size(sum(map(len, numbers)), len(header))
            for parts, cells in zip(chunks, columns, strict=True):
                parts.append(cells)
    every = np.concatenate([np.array([], int), *numbers])
    return _frame(header, names, every, [pa.chunked_array(parts, TEXT) for parts in chunks])


def _find_header(readings: list[Rows], names: Names, required: Sequence[str]) -> tuple[list[str], int, Rows]:
    """The first row that shows our columns, its number, and the rows below it."""
    nearest: list[str] = []
    single = None  # under a wrong separator, every row is one cell
    for rows in readings:
        for number, row in enumerate(islice(rows, HEADER_SEARCH), 1):
            header = [] if row == MALFORMED else _header(row)
            if _fits(header, names, required):
                if len(header) > 1:
                    return header, number, rows
                single = single or (header, number, rows)
                break
            nearest = max(nearest, header, key=lambda row: (len(find_columns(row, names)), len(set(row))))
    if single:
        return single
    raise lacking_column(nearest, names, required)


def _header(row: Sequence[str]) -> list[str]:
    header: list[str] = clean(pa.array(row, TEXT)).to_pylist()
    if len(header) > 1 and header[1] and header[0] in ("", "Unnamed: 0"):
        header[0] = UNNAMED
    return header


def _fits(header: list[str], names: Names, required: Sequence[str]) -> bool:
    found = find_columns(header, names)
    return bool(found) and found.keys() >= set(required)


def _columns(
    batch: list[tuple[str, ...]], header: list[str], first: int, is_top: bool
) -> tuple[np.ndarray, list[pa.Array]]:
    """The positions of the rows that hold data, and their columns. `first` is the first row's number."""
    if (malformed := tuple(MALFORMED)) in batch:
        raise InputError(
            f"row {first + batch.index(malformed)} has a quotation mark that does not close at a cell's end. "
            "Put such text in quotes, and double the quotes inside it."
        )
    width = len(header)
    lengths = np.fromiter(map(len, batch), int, len(batch))
    for place in np.flatnonzero(lengths != width).tolist():
        if "".join(batch[place][width:]).strip():
            raise InputError(
                f"row {first + place} has more cells than the header. Quote text that holds the separator."
            )
        batch[place] = batch[place][:width] + ("",) * (width - lengths[place])
    cells = clean(pa.array(list(chain.from_iterable(batch)), TEXT))

    def grid(mask: pa.Array) -> np.ndarray:
        return mask.to_numpy(zero_copy_only=False).reshape(-1, width)

    titled = [title for title in header if title != UNNAMED]
    skipped = np.asarray(grid(pc.is_in(cells, pa.array(["", *titled], TEXT))).all(axis=1))
    blank = grid(pc.equal(cells, "")).all(axis=1)
    for place in np.flatnonzero(skipped & ~blank).tolist():  # concatenated files
        skipped[place] = _header(batch[place]) == header
    for place in np.flatnonzero(lengths == 1).tolist():
        skipped[place] |= batch[place][0].startswith("```")  # pasted with its code fence
    skipped[0] |= is_top and width > 1 and all(re.fullmatch(UNIT, cell.strip()) for cell in batch[0])
    kept = np.flatnonzero(~skipped)
    by_column = cells.take((kept * width + np.arange(width)[:, None]).ravel())
    return kept, [by_column.slice(column * len(kept), len(kept)) for column in range(width)]


def _frame(header: list[str], names: Names, numbers: np.ndarray, columns: list[pa.Array]) -> pd.DataFrame:
    if not len(numbers):
        raise InputError("the table has no rows below its header.")
    errors = pa.array(SPREADSHEET_ERRORS, TEXT)
    for index, (title, cells) in enumerate(zip(header, columns, strict=True)):
        if not title and (cells.type != TEXT or pc.any(pc.not_equal(cells, "")).as_py()):
            raise InputError(f"column {index + 1} has values but no header.")
        if cells.type == TEXT and (place := pc.index(pc.is_in(cells, errors), True).as_py()) >= 0:
            raise InputError(
                f"row {numbers[place]}: '{title}' holds the spreadsheet error {cells[place]}. "
                "Mend its formula."
            )
    header, columns = _with_lists_spread(header, names, columns)
    found = find_columns(header, names)
    arrays = [pd.array(one, "str") if one.type == TEXT else np.asarray(one, float) for one in columns]
    cells = {title: arrays[index] for title, index in titles(header, found).items()}
    table = pd.DataFrame(cells, pd.Index(numbers), copy=False)
    table.attrs["headers"] = {name: header[index] for name, index in found.items()}
    return table


def _with_lists_spread(
    header: list[str], names: Names, columns: list[pa.Array]
) -> tuple[list[str], list[pa.Array]]:
    """`probs` becomes `probs_0`, `probs_1`, as a Parquet file's list does."""
    ours, spread = (
        [index for name, index in find_columns(header, names).items() if name.partition(":")[0] in GROUPING],
        [],
    )
    for index, (title, cells) in enumerate(zip(header, columns, strict=True)):
        items = [] if index in ours else list_items(cells)
        spread += [(f"{title}_{at}", item) for at, item in enumerate(items)] or [(title, cells)]
    return [title for title, _ in spread], [cells for _, cells in spread]


def _check_size(rows: int, columns: int, max_rows: int) -> None:
    if rows > max_rows:
        raise InputError(f"the table passes the limit of {max_rows:,} rows. Use a sample of them.")
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"with {columns:,} columns, the table passes the limit of {MAX_CELLS:,} cells after "
            f"{MAX_CELLS // columns:,} rows. Use fewer rows or columns."
        )
