"""Reading a study's source as a sample table."""

import os
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from moonshape.base.errors import InputError, some, suggestion
from moonshape.base.folders import walk
from moonshape.config.data_keys import ImageData
from moonshape.data.image_folder import IMAGE_SUFFIXES, folder_paths, folder_samples
from moonshape.data.image_table import table_paths, table_samples
from moonshape.data.samples import CELL, sample_table
from moonshape.datasets import DATASETS, PUBLISHED, Generated, read_dataset
from moonshape.formats.rows import MAX_ROWS
from moonshape.formats.sample import Sample
from moonshape.formats.splits import TEST, TRAIN, VALIDATION
from moonshape.tables.checks import check_one_spelling

Watch = Callable[[Iterable[Any]], object]  # is told the paths of files and folders, before they are read


def read_samples(data: ImageData, downloaded: Path | None = None, watch: Watch = list) -> pd.DataFrame:
    """The rows that may be drawn. `downloaded` is the folder of a dataset that has no `root`."""
    if source := data.images or data.root or downloaded:
        watch(_all_but_images(source))
    samples = assign_validation(
        _exclude(_within_limit(_source(data, downloaded)), data.exclude), data.validation
    )
    if data.images and data.images.is_dir():
        for column in CELL:
            check_one_spelling(data.images, samples.set_index("path")[column], "the path")
    if data.cells:
        samples = _regroup(samples, data.cells)
    if not (samples.label != "").any():
        raise InputError(f"{data.images or data.dataset} has no labelled images.")
    watch(image for image in samples.image if isinstance(image, str))
    return samples


def read_target(source: Path, data: ImageData, watch: Watch = list) -> pd.DataFrame:
    """Every image below a folder, or in a table's path column, as unlabelled test rows."""
    watch(_all_but_images(source))
    files = folder_paths(source) if source.is_dir() else table_paths(source, data)
    samples = _within_limit(Sample(name, file, "", split=TEST) for name, file in files)
    if samples.empty:
        raise InputError(f"target: {source} has no images.")
    watch(samples.image)
    return samples


def _all_but_images(source: Path) -> list[str]:
    """What says which images there are: a table or an archive; or folders, and the other files in them."""
    if not source.is_dir():
        return [str(source)]
    is_folder = os.path.isdir  # a Path costs more
    return [
        path for path in walk(source, True) if not path.lower().endswith(IMAGE_SUFFIXES) or is_folder(path)
    ]


def _within_limit(samples: Iterable[Sample]) -> pd.DataFrame:
    table = sample_table(islice(samples, MAX_ROWS + 1))
    if len(table) > MAX_ROWS:
        raise InputError(f"The images pass the limit of {MAX_ROWS:,}.")
    return table


def _source(data: ImageData, downloaded: Path | None) -> Iterable[Sample]:
    if data.images:
        return folder_samples(data.images) if data.images.is_dir() else table_samples(data.images, data)
    assert data.dataset
    if isinstance(dataset := DATASETS[data.dataset], Generated):
        return dataset.generate(data.train or {}, data.test or {}, data.split_seed)
    source = data.root or downloaded
    assert source
    return read_dataset(PUBLISHED[data.dataset], source)


def _exclude(samples: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A file is named as in the manifest, or from the working directory."""
    if not names:
        return samples
    absolute = os.path.abspath
    paths = samples.path.map(os.path.normpath)
    files = samples.image.map(lambda image: absolute(image) if isinstance(image, str) else "")
    known = {*paths, *files}
    if unknown := [name for name in names if not {os.path.normpath(name), absolute(name)} & known]:
        example = f" Paths here look like {some(samples.path[:1])}." if len(samples) else ""
        raise InputError(f"exclude: the source lists no file {some(unknown)}.{example}")
    return samples[~(paths.isin([*map(os.path.normpath, names)]) | files.isin([*map(absolute, names)]))]


def assign_validation(samples: pd.DataFrame, use: str) -> pd.DataFrame:
    """The samples, with their validation rows put to the `use` that the config's `validation` names."""
    held_out = samples.split == VALIDATION
    if use == "choose" and set(samples.split[samples.label != ""]) == {TRAIN, VALIDATION}:
        use = TEST  # with no others to test on, half of them choose
    if use == "unused":
        samples = samples[~held_out]
    elif use != "choose":
        samples = samples.assign(split=samples.split.mask(held_out, use).mask(samples.label == "", TEST))
    if set(samples.split[samples.label != ""]) - {VALIDATION} == {TRAIN}:
        raise InputError("The split has no labelled test rows. Mark some, or give no split to get one made.")
    return samples


def _regroup(samples: pd.DataFrame, cells: dict[str, tuple[str, str]]) -> pd.DataFrame:
    classes = set(samples.label)
    for name in sorted(cells.keys() - classes):
        raise InputError(f"cells: the dataset has no class '{name}'. {suggestion(name, sorted(classes))}")
    kept = samples[samples.label.isin(cells)]
    labels, attributes = zip(*(cells[name] for name in kept.label), strict=True)
    return kept.assign(label=list(labels), attribute=list(attributes))
