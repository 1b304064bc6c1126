"""From a study's images to its subset, manifest and record."""

import hashlib
import json
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd

from moonshape.base.errors import InputError, some
from moonshape.base.files import atomic, remove_unfinished
from moonshape.config.data_keys import ImageData
from moonshape.data.arrange import arrange
from moonshape.data.draw import named_by_counts
from moonshape.data.drawn_rows import DrawnRows, indices, row_fields
from moonshape.data.images import Decoded, Decoding, decode_all
from moonshape.data.sources import Watch, read_samples, read_target
from moonshape.datasets import DATASETS
from moonshape.formats.splits import TRAIN, VALIDATION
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
        needed = samples[samples.split != VALIDATION]
        damaged = needed[needed.problem != ""]
        _check_damage(damaged, len(needed), data.images, data.root, "list them under `exclude`")
        drawn = DrawnRows.of(samples, data)
        arrange(decoded_file, drawn.rows.index.tolist(), decoding.side)

    digest = _digest(drawn.rows[drawn.rows.split != VALIDATION])
    _subset(drawn.rows, digest).save(results / "subset")
    drawn.write(results, "path", {"digest": digest, "side": decoding.side, "decoding": decoding.as_dict()})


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


def _subset(rows: pd.DataFrame, digest: str) -> Subset:
    ids, aspect = np.array(list(map(image_id, rows.content, rows.aspect))), rows.aspect.to_numpy(np.float32)
    return Subset(**row_fields(rows), ids=ids, images=np.empty(0), aspect=aspect, digest=digest)


def _digest(rows: pd.DataFrame) -> str:
    """Of the training and test rows. Runs that release 0.1 stored are found by it, so it must not change."""
    classes, label = indices(rows.label)
    arrays = [rows.aspect.to_numpy(np.float32), label, indices(rows.subpopulation)[1]]
    head = json.dumps([classes, int((rows.split == TRAIN).sum())]).encode()
    return hashlib.sha256(b"".join([head, *rows.content, *(array.tobytes() for array in arrays)])).hexdigest()
