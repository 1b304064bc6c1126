"""`predictions:`, from an .npz file or a table of predicted labels."""

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from moonshape.base.errors import InputError, some, suggestion
from moonshape.base.files import check_version
from moonshape.base.logs import log
from moonshape.config.import_keys import ImportedPredictions
from moonshape.formats.predictions import SETTING, Zoo
from moonshape.imports.arrays import zoo_from_arrays
from moonshape.imports.logits import MAX_BYTES, UNLABELLED, as_text
from moonshape.tables.columns import PATH_HEADERS, ROW_COLUMNS, read_splits
from moonshape.tables.headers import UNNAMED
from moonshape.tables.reader import check_filled, check_one_spelling, read_table

ROW_IDS = ["sample", "sample_id", "id", "index", *PATH_HEADERS]
COLUMNS = ROW_COLUMNS | {
    "subpopulation": ["subpopulation", "group", "attribute"],
    "attribute": ["attribute", "a", "place"],
    "sample": ROW_IDS,
}
ARRAYS = {
    "predictions": ["logits", "probabilities", "predictions", "predicted"],
    "label": ["label", "labels"],
    "subpopulation": ["subpopulation"],
    "model": ["model"],
    "run": ["run"],
    "classes": ["classes", "class_names"],
    "sample": ["sample", "sample_id"],
    "attribute": ["attribute"],
    "cluster": ROW_COLUMNS["cluster"],
    "split": ROW_COLUMNS["split"],
}
REQUIRED = ["label", "subpopulation"]


def import_predictions(study: ImportedPredictions) -> Zoo:
    path = study.predictions
    arrays = None if path.suffix.lower() == ".npz" else _table_arrays(study)
    try:
        if arrays is None:
            return _from_npz(_load(path), study)
        return zoo_from_arrays(**arrays, majority=study.majority, train_shares=study.train_shares)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _table_arrays(study: ImportedPredictions) -> dict[str, Any]:
    path = study.predictions
    table = read_table(path, COLUMNS, REQUIRED, study.columns).drop(columns=UNNAMED, errors="ignore")
    if "split" in table:
        table["split"] = read_splits(path, table.split)
    headers = {name: header.casefold() for name, header in table.attrs["headers"].items()}
    if headers.get("attribute") == "a" and headers["label"] != "y" and not study.columns.attribute:
        table = table.rename(columns={"attribute": table.attrs["headers"]["attribute"]})  # models A, B, C
    rows = {name: table[name] for name in COLUMNS if name in table}
    models = [name for name in table if name not in rows and name.casefold() not in ROW_IDS]
    if not models:
        raise InputError(f"{path}: no column holds a model's predicted labels.")
    for name in REQUIRED:
        check_one_spelling(path, table[name])
    labelled = ~table.label.isin(["", UNLABELLED])
    check_filled(path, table.subpopulation[labelled])
    predicted = table[models].to_numpy().T
    for name, cells in zip(models, predicted, strict=True):
        _check_model(path, pd.Series(cells, table.index, object, name), table.label.drop_duplicates())
    return rows | {"predictions": predicted, "model": models}


def _check_model(path: Path, cells: pd.Series, labels: pd.Series) -> None:
    """Any other column is taken for a model, so one of ages or notes must not pass."""
    counts = cells.value_counts()
    if "" in counts:
        check_filled(path, cells)
    strangers = counts.drop(labels, errors="ignore")
    if strangers.sum() > len(cells) / 2:
        raise InputError(
            f"{path}: the column '{cells.name}' holds {some(strangers.index, 3)}, which are not labels. "
            "Give a model's predicted labels there, or remove it. Scores and logits go in an .npz file."
        )
    if len(strangers):
        check_one_spelling(path, pd.concat([labels, cells]).rename(cells.name))


def _load(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = [entry.file_size for entry in archive.infolist()]
            if sum(sizes) > 1.25 * MAX_BYTES or max(sizes, default=0) > 1.001 * MAX_BYTES:
                raise InputError(f"it passes the limit of {MAX_BYTES // 10**9} GB. Save logits as float16.")
            return {name.removesuffix(".npy"): _array(archive, name) for name in archive.namelist()}
    except InputError:
        raise
    except Exception as error:  # damage surfaces in zipfile, zlib or numpy, under many types
        raise InputError(f"it is damaged, or not a file from numpy.savez ({error}).") from error


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    try:
        with archive.open(name) as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise InputError(
            f"'{name.removesuffix('.npy')}' holds Python objects, and pickles are never loaded. "
            "Save text as numpy.array(values, dtype=str)."
        ) from None


def _from_npz(arrays: dict[str, np.ndarray], study: ImportedPredictions) -> Zoo:
    check_version(study.predictions, int(arrays.pop("format_version", 0)))
    chosen = study.columns.model_dump(exclude_none=True)
    names = ARRAYS | {name: [key] for name, key in chosen.items() if name in ARRAYS}
    given: dict[str, Any] = {}
    for name, keys in names.items():
        if key := next((key for key in keys if key in arrays), None):
            given[name] = arrays.pop(key)
        elif name in ["predictions", *REQUIRED, *chosen]:
            raise InputError(f"no array is called '{keys[0]}'. {suggestion(keys[0], arrays)}")
    per_model = given["predictions"].shape[:1]
    if "split" in given and given["split"].shape == per_model:  # a grid key, such as a fold's number
        arrays["split"] = given.pop("split")

    # What a predictions.npz of ours also records. A training size for each model is a grid key.
    ours = [key for key in arrays if key in Zoo.__dataclass_fields__]
    stored = {key: arrays.pop(key) for key in ours if key != "train_size" or not arrays[key].ndim}
    if not stored.get("runs_known", True):
        given.pop("run", None)
    settings = {key: arrays.pop(key) for key in list(arrays) if arrays[key].shape == per_model}
    if arrays:
        log.warning("%s: these arrays are not used: %s", study.predictions, some(arrays))
    zoo = zoo_from_arrays(
        **given,
        settings={key.removeprefix(SETTING): values for key, values in settings.items()},
        majority=study.majority or (_scalar(stored, "majority") if "majority" in stored else None),
        train_shares=study.train_shares or _stored_shares(stored),
    )
    zoo = replace(
        zoo,
        diverged=np.concatenate([as_text(stored.get("diverged", [])), zoo.diverged]),
        unfinished=int(stored.get("unfinished", 0)),
        train_size=int(stored["train_size"]) if "train_size" in stored else None,
    )
    return zoo if study.train_shares or study.majority else _with_cells(zoo, stored)


def _scalar(stored: dict[str, np.ndarray], key: str) -> str:
    if stored[key].size != 1:
        raise InputError(f"'{key}' is one name, not an array of shape {stored[key].shape}.")
    return str(as_text(stored[key])[0])


def _stored_shares(stored: dict[str, np.ndarray]) -> dict[str, float] | None:
    if "train_share" not in stored:
        return None
    shares, names = stored["train_share"], as_text(stored.get("train_subpopulation", []))
    if (
        shares.shape != names.shape
        or shares.dtype.kind not in "iuf"
        or not (shares >= 0).all()
        or not shares.any()
    ):
        raise InputError(
            "'train_share' holds shares, and 'train_subpopulation' the name that each belongs to."
        )
    return pd.Series(shares.astype(float)).groupby(names).sum().to_dict()


def _with_cells(zoo: Zoo, stored: dict[str, np.ndarray]) -> Zoo:
    """Keep the training shares of label-attribute cells, where the file has them."""
    keys = ["train_share", "train_subpopulation", "train_label", "train_attribute"]
    if not all(key in stored for key in keys) or zoo.attribute is None:
        return zoo
    share, subpopulation, label, attribute = (stored[key] for key in keys)
    if not (
        share.shape == label.shape == attribute.shape
        and np.isin(label, np.arange(len(zoo.classes))).all()
        and np.isin(as_text(subpopulation), zoo.train_subpopulation).all()
    ):
        raise InputError(f"{some(keys)} need one entry for each training cell, with class indices as labels.")
    return replace(
        zoo,
        train_share=share / share.sum(),
        train_subpopulation=as_text(subpopulation),
        train_label=label.astype(np.int64),
        train_attribute=as_text(attribute),
    )
