"""From a sample table to a study's manifest, arrays and record."""

import hashlib
import json
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from moonshape.base.errors import InputError, some
from moonshape.base.files import atomic, remove_unfinished, write_arrays, write_json
from moonshape.base.logs import log
from moonshape.base.sheets import write_csv
from moonshape.config.data_keys import ImageData
from moonshape.data.arrange import arrange
from moonshape.data.draw import draw, named_by_counts
from moonshape.data.images import Decoded, decode_all
from moonshape.data.samples import CELL
from moonshape.data.sources import read_samples
from moonshape.data.subpopulations import assign_subpopulations, shares_of
from moonshape.datasets import DATASETS
from moonshape.formats.splits import TEST, TRAIN
from moonshape.formats.subset import IMAGES, SAMPLES

CROP_MARGIN = 256 / 224  # the test view crops 224 pixels from 256
TOLERATED_DAMAGE = 0.01  # of a built-in dataset's files, or three files if that is more


def build_subset(data: ImageData, results: Path, cores: int = 1, downloaded: Path | None = None) -> None:
    """Write manifest.csv, subset/ and subset.json into `results`."""
    samples = named_by_counts(read_samples(data, downloaded), data).reset_index(drop=True)
    remove_unfinished(results / "subset")
    with atomic(results / "subset" / IMAGES) as decoded_file:
        max_side = ceil(round(data.image_size * CROP_MARGIN, 6))
        may_train = (samples.label != "") & (samples.split != TEST)
        decoding, decoded = decode_all(
            samples.image.tolist(), max_side, decoded_file, cores, may_train.tolist()
        )
        side = decoding.side
        samples = samples.drop(columns="image").join(pd.DataFrame(decoded, columns=Decoded._fields))
        if data.dataset in DATASETS:
            samples.loc[samples.path.isin(DATASETS[data.dataset].damaged), "problem"] = "known damage"
        damaged = samples[samples.problem != ""]
        _check_damage(damaged, len(samples), data)
        rows, repeats = draw(samples.assign(content=samples.picture).drop(damaged.index), damaged, data)
        rows["content"] = samples.content
        _check_labels(rows)
        rows["subpopulation"], majority = assign_subpopulations(rows, data)
        shares = _train_shares(rows, data)
        arrange(decoded_file, rows.index.tolist(), side)

    arrays = _sample_arrays(rows)
    write_arrays(results / "subset" / SAMPLES, arrays)
    columns = ["path", "split", *CELL, "subpopulation", *(["cluster"] if rows.cluster.any() else [])]
    write_csv(results / "manifest.csv", rows[columns])
    left_out = pd.concat([damaged, repeats.assign(problem="duplicate")]).sort_values("path")
    record = {"digest": arrays["digest"], "side": side, "classes": arrays["classes"], "majority": majority}
    write_json(results / "subset.json", record | {"train_shares": shares} | _counts(rows, left_out))
    log.info("Drew %d training and %d test rows.", arrays["n_train"], len(rows) - arrays["n_train"])
    for problem, paths in left_out.groupby("problem").path:
        log.warning("%s leaves out %s: %s. See subset.json.", results.name, some(paths), problem)


def _check_damage(damaged: pd.DataFrame, total: int, data: ImageData) -> None:
    if len(damaged) > (max(3, TOLERATED_DAMAGE * total) if data.dataset else 0):
        lines = [
            f"{problem}:\n  " + "\n  ".join(sorted(set(paths)))
            for problem, paths in damaged.groupby("problem").path
        ]
        advice = f"{len(damaged):,} of the images cannot be used. Mend them, or list them under `exclude`."
        if data.images and data.images.is_file() and (damaged.problem == "missing").any():
            lines.append(f"Paths start from {data.root or data.images.parent}/. `root` names another folder.")
        raise InputError("\n".join([advice, *lines]))


def _check_labels(rows: pd.DataFrame) -> None:
    trained = sorted(set(rows.label[rows.split == TRAIN]))
    if len(trained) < 2:
        raise InputError(
            f"Training needs two labels or more, but its rows have {some(trained) or 'none'}. "
            "Rows that share content or a cluster with a test row do not train."
        )
    if untrained := sorted(set(rows.label) - {"", *trained}):
        log.warning("These labels have test rows but no training rows: %s", some(untrained))


def _train_shares(rows: pd.DataFrame, data: ImageData) -> dict[str, float] | None:
    """None where the training rows say it themselves."""
    if rows.subpopulation[rows.split == TRAIN].any():
        if data.train_shares:
            raise InputError(
                "train_shares: remove it. The training rows have attributes, which give the shares."
            )
        return None
    if not data.train_shares:
        log.warning("Training rows have no attribute: ID accuracy uses the test shares. Set `train_shares`.")
    test = rows[(rows.split == TEST) & (rows.label != "")]
    renamed = (
        dict(zip(test.attribute, test.subpopulation, strict=True))
        if data.subpopulations == "attribute"
        else {}
    )
    return shares_of(test.subpopulation.to_numpy(str), data.train_shares, renamed)


def _sample_arrays(rows: pd.DataFrame) -> dict[str, Any]:
    classes, subpopulations = (sorted(set(rows[column]) - {""}) for column in ("label", "subpopulation"))
    arrays: dict[str, Any] = {
        "aspect": rows.aspect.to_numpy(np.float32),
        "label": pd.Index(classes).get_indexer(rows.label).astype(np.int64),
        "environment": pd.Index(subpopulations).get_indexer(rows.subpopulation).astype(np.int64),
    }
    n_train = int((rows.split == TRAIN).sum())
    parts = [
        json.dumps([classes, n_train]).encode(),
        *rows.content,
        *map(np.ndarray.tobytes, arrays.values()),
    ]
    digest = hashlib.sha256(b"".join(parts)).hexdigest()
    return arrays | {"classes": classes, "n_train": n_train, "digest": digest}


def _counts(rows: pd.DataFrame, left_out: pd.DataFrame) -> dict[str, Any]:
    counts = rows.groupby(["split", *CELL, "subpopulation"]).size().reset_index(name="count")
    losses = left_out[["path", *CELL, "problem"]].rename(columns={"problem": "reason"})
    return {"counts": counts.to_dict("records"), "losses": losses.to_dict("records")}
