"""The columns that describe a row, whether they stand beside the predictions or in a table of labels."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from moonshape.base.errors import InputError, some
from moonshape.base.logs import log
from moonshape.config.import_keys import PredictionColumns
from moonshape.formats.splits import TRAIN
from moonshape.imports.class_columns import splits
from moonshape.imports.classes import UNLABELLED
from moonshape.tables.cell_values import MISSING, as_numbers, without_missing
from moonshape.tables.checks import check_filled, without_total
from moonshape.tables.columns import PATH_HEADERS, ROW_COLUMNS, SPLITS, read_splits
from moonshape.tables.headers import UNNAMED, Names, header_key, is_match, lacking_column, listed, with_chosen
from moonshape.tables.reader import blank_missing

ROW_IDS = ["sample", "sample_id", "id", "index", "idx", "row_id", *PATH_HEADERS, UNNAMED]
COLUMNS = ROW_COLUMNS | {
    "label": [*ROW_COLUMNS["label"], "labels", "target", "y_test", "ground_truth", "actual"],
    "subpopulation": ["subpopulation", "group", "attribute"],
    "attribute": ["attribute", "a", "place"],
    "sample": ROW_IDS,
}
NEVER_MODELS = set(map(header_key, [*ROW_IDS, "label", "y_true", "true_label", "subpopulation", "attribute"]))


class Part(NamedTuple):
    rows: pd.DataFrame  # the columns that describe a row, under our names
    rest: pd.DataFrame  # the others, under the user's


def row_names(columns: PredictionColumns) -> tuple[Names, list[str]]:
    """The headers that stand for each of a row's columns, and the columns that the user named."""
    chosen = columns.model_dump(include=set(COLUMNS), exclude_none=True)
    return with_chosen(COLUMNS, chosen)


def read_part(
    read: Callable[[Names, list[str]], pd.DataFrame], columns: PredictionColumns, required: list[str]
) -> Part:
    """Divide the table that `read` gives for our names and the `required` ones."""
    names, _ = row_names(columns)
    table = read(names, required)
    headers = table.attrs.pop("headers")
    is_beside_y = header_key(headers.get("label", "")) == "y"
    if header_key(headers.get("attribute", "")) == "a" and not (is_beside_y or columns.attribute):
        table = table.rename(columns={"attribute": headers.pop("attribute")})  # models A, B, C
    if headers.get("sample") == UNNAMED and not columns.sample and table["sample"].duplicated().any():
        is_long = any(header_key(title) == "model" for title in table)
        table = table if is_long else table.drop(columns="sample")  # the index of concatenated tables
    table = without_total(table)
    ours = [title for title in headers if title in table]
    rest = [
        title
        for title in table
        if title not in headers and header_key(title.removesuffix(" (2)")) not in NEVER_MODELS
    ]
    if columns.ignore:
        rest = [title for title in rest if not any(is_match(title, pattern) for pattern in columns.ignore)]
    rows = table[ours]
    rows.attrs["headers"] = headers
    return Part(rows, table[rest])


def with_labels(parts: list[Part], labels: Part | None, classes: Sequence[str] | None) -> list[pd.DataFrame]:
    """Each part's rows, with what `labels` says of them, our names for splits, and "" for what is missing."""
    tables = [part.rows if labels is None else _joined(part.rows, labels.rows) for part in parts]
    if any("label" not in rows for rows in tables):
        header = [*parts[0].rows.attrs.get("headers", {}).values(), *parts[0].rest]
        raise InputError(f"{lacking_column(header, COLUMNS, ['label'])} Or give their table under `labels`.")
    if tables[0].label.isin(["", UNLABELLED]).all():
        raise InputError("no row has a label.")
    if labels is not None:
        _report_unused(labels.rows, tables[0])
    values = _class_words(tables[0].label, [part.rest for part in parts], classes or [])
    finished = []
    for rows in tables:
        done = blank_missing(rows.drop(columns="label").reset_index(drop=True)).set_axis(rows.index)
        done["label"] = without_missing(rows.label, values)
        if "sample" in rows:
            done["sample"] = rows["sample"]
        if "split" in rows:
            done["split"] = read_splits(None, done.split)
        finished.append(done)
    return finished


def _class_words(label: pd.Series, others: list[pd.DataFrame], classes: Sequence[str]) -> set[str]:
    """The words such as NA that `classes`, a model's predictions or a header show to be classes."""
    names = set(label.unique())
    words, rest = names.intersection(MISSING), sorted(names.difference(["", *MISSING]))
    if not words or as_numbers(pd.Series(rest, dtype="str")).notna().any():
        return words.intersection(classes)
    shown = set(classes)
    for title, cells in (column for table in others for column in table.items()):
        shown |= {part for _, part in splits(title)}
        if cells.isin(rest).any() and cells.isin([*names, *rest]).mean() > 0.5:
            shown |= set(cells[cells.isin(words)].unique())
    return words & shown


def _joined(rows: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """The result has the row numbers of `labels`."""
    if "sample" not in rows:
        raise InputError(
            "no column names the sample, on which `labels` is joined: give it under `columns: {sample: ...}`."
        )
    check_filled(None, rows["sample"])
    ids = as_numbers(rows["sample"])
    only_counts = ids.iloc[0] in (0, 1) and (ids.diff()[1:] == 1).all()
    if only_counts and rows.attrs.get("headers", {}).get("sample") == UNNAMED and len(labels) > len(rows):
        raise InputError(
            f"the first column only counts the {len(rows):,} rows, and `labels` has {len(labels):,}. "
            "Save each row's id, or call that column 'sample' if it holds them."
        )
    keys = [rows["sample"], labels["sample"]]
    if "split" in rows and "split" in labels and labels["sample"].duplicated().any():  # splits share ids
        keys = [table["sample"] + " in " + read_splits(None, table.split) for table in (rows, labels)]
    if len(twice := keys[1][keys[1].duplicated()]):
        raise InputError(f"`labels` has the sample {some(twice.unique())} more than once.")
    places = pd.Index(keys[1]).get_indexer(keys[0])
    if (places < 0).any():
        raise InputError(
            f"`labels` lacks the sample {some(keys[0][places < 0].unique())}; its own are like "
            f"{some(keys[1][:2])}. "
            "List a target row there with a blank label."
        )
    joined = labels.iloc[places].copy()
    for title in rows.columns.difference(joined.columns):
        joined[title] = rows[title].array
    if (
        "label" in rows
        and (differs := (rows.label.array != joined.label.array) & (rows.label.array != "")).any()
    ):
        raise InputError(
            f"the sample '{rows['sample'][differs].iloc[0]}' has another label in `labels`. "
            "If that column holds predictions, rename it."
        )
    joined.attrs["headers"] = rows.attrs.get("headers", {}) | labels.attrs.get("headers", {})
    return joined


def _report_unused(labels: pd.DataFrame, used: pd.DataFrame) -> None:
    unused = labels[~labels.index.isin(used.index) & ~labels.label.isin(["", UNLABELLED])]
    if "split" in unused:
        unused = unused[unused.split.str.casefold().map(SPLITS) != TRAIN]
    if len(unused):
        log.warning(
            "%d rows of `labels` have no predictions, such as %s.", len(unused), some(unused["sample"][:3])
        )


def row_arrays(rows: pd.DataFrame) -> dict[str, Any]:
    """The rows' columns as arguments of `zoo_from_arrays`."""
    headers = rows.attrs.get("headers", {})
    arrays: dict[str, Any] = {name: rows[name] for name in COLUMNS if name in rows}
    for name in {"subpopulation", "attribute"} & arrays.keys():
        arrays[name] = arrays[name].rename(headers.get(name, name))
    if several := listed(list(rows), "attribute"):
        arrays["attribute"] = {header: rows[title] for header, title in several.items()}
    return arrays


def check_chosen(part: Part, labels: Part | None, columns: PredictionColumns) -> None:
    """Each column that the user named is in one of the two tables. So is a subpopulation, if it is needed."""
    names, given = row_names(columns)
    tables = [part, labels] if labels else [part]
    found = {title for table in tables for title in table.rows}
    has_groups = any(title.startswith(("subpopulation", "attribute")) for title in [*found, *given])
    has_target = any(
        table.rows.label.isin(["", UNLABELLED, *MISSING]).any() for table in tables if "label" in table.rows
    )
    for name in [*given, *([] if has_groups or has_target or "label" not in found else ["subpopulation"])]:
        if name not in found:
            header = [*tables[-1].rows.attrs.get("headers", {}).values(), *tables[-1].rest]
            raise lacking_column(header, names, [name])
