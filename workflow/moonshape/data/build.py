"""From a sample table to a study's subset, manifest and record."""

import hashlib
import json
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from moonshape.base.errors import InputError, some
from moonshape.base.files import atomic, remove_unfinished, write_json
from moonshape.base.logs import log
from moonshape.base.sheets import write_csv
from moonshape.config.data_keys import ImageData
from moonshape.data.arrange import arrange
from moonshape.data.draw import draw, named_by_counts, set_aside
from moonshape.data.images import Decoded, Decoding, decode_all
from moonshape.data.samples import CELL
from moonshape.data.sources import Watch, read_samples, read_target
from moonshape.data.subpopulations import assign_subpopulations, own_names, shares_of, subpopulations_like
from moonshape.datasets import DATASETS
from moonshape.formats.splits import TEST, TRAIN, VALIDATION
from moonshape.formats.subset import IMAGES, TEST_CROP, Subset, image_id

TOLERATED_DAMAGE = 0.01  # of a built-in dataset's files, or three files if that is more


def build_subset(
    data: ImageData, results: Path, cores: int = 1, downloaded: Path | None = None, watch: Watch = list
) -> None:
    """Write subset/, manifest.csv and subset.json into `results`. Nothing is replaced unless all is well.

    `downloaded` is the folder of a dataset that has no `root`. `watch` is told each file that is read.
    """
    samples = named_by_counts(read_samples(data, downloaded, watch), data).reset_index(drop=True)
    remove_unfinished(results / "subset")
    with atomic(results / "subset" / IMAGES) as decoded_file:
        max_side = ceil(round(data.image_size / TEST_CROP, 6))
        may_train = (samples.label != "") & samples.split.isin([TRAIN, ""])
        decoding, decoded = decode_all(
            samples.image.tolist(), max_side, decoded_file, cores, may_train.tolist()
        )
        samples = _with(samples, decoded)
        if data.dataset in DATASETS:
            samples.loc[samples.path.isin(DATASETS[data.dataset].damaged), "problem"] = "known damage"
        validation, samples = samples[samples.split == VALIDATION], samples[samples.split != VALIDATION]
        damaged = samples[samples.problem != ""]
        _check_damage(damaged, len(samples), data.images, data.root, "list them under `exclude`")
        rows, repeats = draw(samples.drop(damaged.index), damaged, data)
        _check_labels(rows)
        rows["subpopulation"], majority = assign_subpopulations(rows, data)
        shares = _train_shares(rows, data)
        validation, unusable = set_aside(
            validation.assign(subpopulation=subpopulations_like(validation, rows)), rows
        )
        digest, rows = _digest(rows), pd.concat([rows, validation])
        arrange(decoded_file, rows.index.tolist(), decoding.side)

    subset = _subset(rows, digest)
    subset.save(results / "subset")
    columns = ["path", "split", *CELL, "subpopulation", *(["cluster"] if rows.cluster.any() else [])]
    write_csv(results / "manifest.csv", rows[columns])
    left_out = pd.concat([damaged, repeats.assign(problem="duplicate"), unusable]).sort_values("path")
    record = {
        "digest": digest,
        "side": decoding.side,
        "decoding": decoding.as_dict(),
        "classes": subset.classes,
    }
    record |= {"majority": majority, "own_names": own_names(rows, data), "train_shares": shares}
    write_json(results / "subset.json", record | _counts(rows, left_out))
    log.info("Drew %s rows.", rows.split.value_counts().to_dict())
    for problem, paths in left_out.groupby("problem").path:
        log.warning("%s leaves out %s: %s. See subset.json.", results.name, some(paths), problem)


def build_target(
    source: Path, data: ImageData, decoding: Decoding, folder: Path, cores: int = 1, watch: Watch = list
) -> int:
    """Decode the unlabelled images of a folder or table into `folder`, as the study's were. Count them."""
    samples = read_target(source, data, watch)
    remove_unfinished(folder)
    with atomic(folder / IMAGES) as decoded_file:
        _, decoded = decode_all(samples.image.tolist(), decoding.side, decoded_file, cores, decoding=decoding)
        rows = _with(samples, decoded).assign(subpopulation="")
        _check_damage(rows[rows.problem != ""], len(rows), source, data.root, "take them out of the target")
        arrange(decoded_file, list(range(len(rows))), decoding.side)
    _subset(rows, "").save(folder)
    return len(rows)


def _with(samples: pd.DataFrame, decoded: list[Decoded]) -> pd.DataFrame:
    return samples.drop(columns="image").join(pd.DataFrame(decoded, samples.index, Decoded._fields))


def _check_damage(
    damaged: pd.DataFrame, total: int, source: Path | None, root: Path | None, way_out: str
) -> None:
    """`source` is the user's folder or table, and None for a built-in dataset."""
    if len(damaged) <= (0 if source else max(3, TOLERATED_DAMAGE * total)):
        return
    missing = (damaged.problem == "missing").sum()
    lines = [f"{len(damaged):,} of the images cannot be used. Mend them, or {way_out}."]
    lines += [
        f"{why}:\n  " + "\n  ".join(sorted(set(paths))) for why, paths in damaged.groupby("problem").path
    ]
    if missing == total:
        lines = [f"Every image is missing, such as {some(damaged.path, 2)}. Is their drive mounted?"]
    if missing and source and source.is_file():
        lines.append(f"Paths start from {root or source.parent}/. `root` names another folder.")
    raise InputError("\n".join(lines))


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
    renamed = {own: ours for ours, own in own_names(rows, data).items()}
    return shares_of(test.subpopulation.to_numpy(str), data.train_shares, renamed)


def _subset(rows: pd.DataFrame, digest: str) -> Subset:
    classes, label = _indices(rows.label)
    each = pd.DataFrame(rows.attributes.tolist()).fillna("")
    return Subset(
        images=np.empty(0),
        aspect=rows.aspect.to_numpy(np.float32),
        ids=np.array(list(map(image_id, rows.content, rows.aspect))),
        sample=rows.path.to_numpy(str),
        label=label,
        classes=classes,
        attributes={str(name): values.to_numpy(str) for name, values in each.items()},
        digest=digest,
        **{name: rows[name].to_numpy(str) for name in ("split", "attribute", "subpopulation", "cluster")},
    )


def _indices(names: pd.Series) -> tuple[list[str], np.ndarray]:
    """The sorted names, and each row's index among them; -1 for a blank."""
    known = sorted(set(names) - {""})
    return known, pd.Index(known).get_indexer(names).astype(np.int64)


def _digest(rows: pd.DataFrame) -> str:
    """Of the training and test rows. Runs that release 0.1 stored are found by it, so it must not change."""
    classes, label = _indices(rows.label)
    arrays = [rows.aspect.to_numpy(np.float32), label, _indices(rows.subpopulation)[1]]
    head = json.dumps([classes, int((rows.split == TRAIN).sum())]).encode()
    return hashlib.sha256(b"".join([head, *rows.content, *(array.tobytes() for array in arrays)])).hexdigest()


def _counts(rows: pd.DataFrame, left_out: pd.DataFrame) -> dict[str, Any]:
    counts = rows.groupby(["split", *CELL, "subpopulation"]).size().reset_index(name="count")
    losses = left_out[["path", *CELL, "problem"]].rename(columns={"problem": "reason"})
    return {"counts": counts.to_dict("records"), "losses": losses.to_dict("records")}
