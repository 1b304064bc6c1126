"""`accuracies:`, from a table with a row for each model, or from one such table for each test set."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from moonshape.base.errors import InputError, some
from moonshape.base.logs import log
from moonshape.config.import_keys import AccuracyColumns, ImportedAccuracies
from moonshape.formats.predictions import MAJORITY, MINORITY
from moonshape.imports.prediction_tables import typed_setting
from moonshape.tables.cell_values import as_numbers, without_missing
from moonshape.tables.checks import SUMMARY, check_filled, without_summary
from moonshape.tables.file_types import stem_and_type
from moonshape.tables.headers import UNNAMED, Names, with_chosen, words
from moonshape.tables.reader import errors_of, read_cells

MAX_MODELS = 100_000
SIDES = {
    f"{side}_accuracy": [f"{side}_accuracy", f"{side}_acc", side, f"{side}_accuracy_percent"]
    for side in (MAJORITY, MINORITY)
}
NAMES = {"model": ["model", "model_name", "name"], "run": ["run", "run_id"]}
ACCURACY = ["accuracy", "acc", "top1", "acc1", "top1_acc", "top1_accuracy", "test_accuracy", "test_acc"]
RESULT_WORDS = {"top", "acc", "accuracy", "err", "error", "loss", "diff", "rank"}

Read = Callable[
    [Names, list[str]], pd.DataFrame
]  # gives a table's cells, for our names and the required ones


def import_accuracies(study: ImportedAccuracies) -> pd.DataFrame:
    """`model`, `run` if given, the other columns as grid keys, and both accuracies as fractions.

    `attrs["own_names"]` has the test sets' names, where they are known.
    """
    paths = tables_of(study)
    reads = {str(path): partial(read_cells, path, max_rows=MAX_MODELS) for path in paths}
    names = _test_set_names(paths) if len(paths) == 2 else None
    return accuracies_of(reads, study.columns, names)


def tables_of(study: ImportedAccuracies) -> list[Path]:
    """Every file that the import reads."""
    return study.accuracies if isinstance(study.accuracies, list) else [study.accuracies]


def accuracies_of(
    reads: Mapping[str, Read], columns: AccuracyColumns, test_sets: Sequence[str] | None = None
) -> pd.DataFrame:
    """As `import_accuracies`, from one or two tables, by what errors call them."""
    chosen = columns.model_dump(exclude_none=True, exclude={"accuracy"})
    if len(reads) == 1:
        [(source, read)] = reads.items()
        table = _read(source, read, SIDES, chosen)
        headers = [chosen.get(side, "") for side in SIDES]
        if all(headers) and not re.search("(?i)majority|minority", "".join(headers)):
            test_sets = headers
    else:
        tables = {}
        for (source, read), side in zip(reads.items(), SIDES, strict=True):
            header = chosen.get(side) or columns.accuracy or [*ACCURACY, *SIDES[side]]
            named = {name: chosen[name] for name in NAMES if name in chosen}
            tables[source] = _read(source, read, {side: header}, named)
        table = _joined(tables)
    table = _with_grid_keys(table)
    table.attrs = {"own_names": dict(zip([MAJORITY, MINORITY], test_sets, strict=True))} if test_sets else {}
    return table


def _read(source: str, read: Read, sides: Names, chosen: dict[str, str]) -> pd.DataFrame:
    """A table of text, but for the accuracies."""
    names, given = with_chosen({**sides, **NAMES}, chosen)
    with errors_of(source):
        table = read(names, [*sides, *given])
        headers = table.attrs.pop("headers")
        if "model" not in table:
            table = table.rename(columns={UNNAMED: "model"})
        table = _without_summaries(table)
        table = table.drop(columns=UNNAMED, errors="ignore")
        if len(sides) == 1 and "model" not in table:
            raise InputError(
                "two tables are joined on the model: name its column under `columns: {model: ...}`."
            )
        for name in NAMES.keys() & set(table):
            check_filled(None, without_missing(table[name]))
        return table.assign(**_fractions(table[list(sides)], headers))


def _without_summaries(table: pd.DataFrame) -> pd.DataFrame:
    """A word such as Mean stands in place of the model's name, or else in the first column."""
    first = table.iloc[:, 0]
    names = table.model.mask(table.model == "", first) if "model" in table else first
    is_summary = names.str.fullmatch(SUMMARY)
    if "model" not in table and (is_summary.all() or names[is_summary].duplicated().any()):
        return table  # a grid key's values, as of pooling
    table = without_summary(table, names)
    for row in table.index.intersection(names.index[is_summary]):
        raise InputError(
            f"row {row}, '{names[row]}', looks like a summary and not a model. Remove or rename it."
        )
    return table


def _fractions(cells: pd.DataFrame, headers: dict[str, str]) -> pd.DataFrame:
    """A percent sign in a cell or header marks a percentage. Unmarked numbers share one unit."""
    values = cells.apply(lambda column: as_numbers(column.str.replace(r"\s*%$", "", regex=True), True))
    for side in cells:
        check_filled(None, without_missing(cells[side]))
        if len(wrong := cells[side][~values[side].between(0, 100)]):
            raise InputError(f"row {wrong.index[0]}: {side} is {some(wrong[:1])}, no fraction or percentage.")
    in_header = {side: "%" in headers[side] for side in cells}
    if in_header[cells.columns[0]] and (values <= 1).all(axis=None):
        in_header = dict.fromkeys(cells, False)  # a spreadsheet shows 93% and stores 0.93
    marked = cells.apply(lambda column: column.str.endswith("%") | in_header[column.name])
    plain = values.mask(marked)
    if not (plain > 1).any(axis=None):
        return values.mask(marked, values / 100).round(12)
    # A percentage may be below 1 on the minority, as on ImageNet-A, but hardly on the majority.
    doubtful = (plain > 0) & (plain <= 1) & ((plain.max() <= 1) | plain.columns.str.startswith(MAJORITY))
    if doubtful.any(axis=None):
        raise InputError(
            f"row {doubtful.any(axis=1).idxmax()} seems to hold a fraction, and row "
            f"{(plain > 1).any(axis=1).idxmax()} a percentage. "
            "Use one unit, or put % in the headers of percentages."
        )
    return (values / 100).round(12)


def _joined(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """The models of both tables. Columns that differ between them are results, and are left out."""
    first, second = tables.values()
    both = [title for title in first if title in second and title != "model"]

    def agreement(title: str) -> float:
        pairs = (
            set(zip(table.model, typed_setting(table[title]).fillna(-1), strict=True))
            for table in (first, second)
        )
        return len({model for model, _ in set.intersection(*pairs)}) / max(
            1, len({*first.model} & {*second.model})
        )

    shared = [
        title for title in both if not RESULT_WORDS.intersection(words(title)) and agreement(title) > 0.5
    ]
    keys = ["model"]
    for title in shared:  # timm lists a model once for each image size
        repeats = [table.duplicated(on).sum() for on in (keys, [*keys, title]) for table in (first, second)]
        keys += [title] * int(sum(repeats[2:]) < sum(repeats[:2]))
    for source, table in tables.items():
        if len(twice := table.model[table.duplicated(keys)]):
            raise InputError(
                f"{source}: {some(twice.unique())} has several rows, and no column tells them apart."
            )
    joined = first.merge(second.drop(columns=[title for title in both if title not in keys]), on=keys)
    if joined.empty:
        raise InputError(
            f"{' and '.join(tables)} share no model: one has {some(first.model, 2)}, "
            f"the other {some(second.model, 2)}."
        )
    for source, table in tables.items():
        alone = table.model[~table.set_index(keys).index.isin(joined.set_index(keys).index)]
        if len(alone):
            log.warning("Left out %s: only %s has them.", some(alone), source)
    results = [
        title
        for title in joined
        if title not in [*SIDES, *shared] and (title in both or RESULT_WORDS.intersection(words(title)))
    ]
    return joined.drop(columns=results)


def _with_grid_keys(table: pd.DataFrame) -> pd.DataFrame:
    if "model" not in table:
        table = table.assign(model=[f"model-{number}" for number in range(len(table))])
    named = [name for name in NAMES if name in table]
    others = table.drop(columns=[*named, *SIDES]).items()
    keys = pd.DataFrame(
        {title: typed_setting(without_missing(cells)) for title, cells in others}, table.index
    )
    plain = [re.sub(r"\s+", "_", name.lower()) for name in keys]
    if len({*plain, *NAMES, *SIDES}) == len(plain) + len(NAMES) + len(SIDES):  # so "Batch Size" is batch_size
        keys.columns = plain
    if table.model.duplicated().any():  # an architecture's name, say: it becomes a grid key
        keys["model_name"] = keys.get("model_name", table.model)
        numbered = table.model + " #" + (table.groupby("model").cumcount() + 1).astype(str)
        table = table.assign(model=numbered)
    return pd.concat([table[named], keys, table[list(SIDES)]], axis="columns").reset_index(drop=True)


def _test_set_names(paths: list[Path]) -> list[str]:
    """`imagenet` and `sketch`, for `results-imagenet.csv` and `results-sketch.csv`."""
    stems = [stem_and_type(path)[0] for path in paths]
    if stems[0] == stems[1]:
        return [path.absolute().parent.name for path in paths]
    starts = [stems[0][: mark.end()] for mark in re.finditer(r"[-_. ]", stems[0])]
    shared = max(filter(stems[1].startswith, starts), default="")
    return [stem.removeprefix(shared) or stem for stem in stems]
