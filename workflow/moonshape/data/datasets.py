"""The published datasets: where each comes from, and how to read a copy of it."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from moonshape.base.errors import InputError
from moonshape.base.files import atomic, remove_unfinished
from moonshape.base.logs import log
from moonshape.data import layouts
from moonshape.data.archives import ARCHIVES, Files, files_of
from moonshape.data.listing import visible
from moonshape.data.samples import Sample

DRIVE = "https://drive.usercontent.google.com/download?export=download&confirm=t&id="
HUB = "https://huggingface.co"


@dataclass(frozen=True)
class Dataset:
    file: str
    urls: list[str]  # tried in turn
    sha256: str | None
    page: str  # where a person gets the file
    layout: str
    readers: list[Callable[[Files], Iterator[Sample]]]
    damaged: tuple[str, ...] = ()


DATASETS = {
    "cifar10": Dataset(
        file="cifar-10-binary.tar.gz",
        urls=["https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"],
        sha256="c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
        page="https://www.cs.toronto.edu/~kriz/cifar.html",
        layout="data_batch_1 to 5 and test_batch, or {train,test}/<class>/",
        readers=[layouts.cifar_batches, layouts.cifar_folders, layouts.hub_parquet],
    ),
    "waterbirds": Dataset(
        file="waterbird_complete95_forest2water2.tar.gz",
        urls=["https://nlp.stanford.edu/data/dro/waterbird_complete95_forest2water2.tar.gz"],
        sha256=None,
        page="https://github.com/kohpangwei/group_DRO",
        layout="metadata.csv beside the species' folders",
        readers=[layouts.waterbirds_table, layouts.hub_parquet],
    ),
    "metashift": Dataset(
        file="cleaned_MetaShift_Cat_Dog.zip",
        urls=[f"{DRIVE}1P2kvXa_erLVHBqL_0RDe5HLmpnA1rz2I"],
        sha256=None,
        page="https://drive.google.com/file/d/1P2kvXa_erLVHBqL_0RDe5HLmpnA1rz2I/view",
        layout="{COCO,VisualGenome}/{cat,dog}({indoor,outdoor})/",
        readers=[layouts.metashift_folders],
    ),
    "pacs": Dataset(
        file="pacs.parquet",
        urls=[
            f"{HUB}/datasets/flwrlabs/pacs/resolve/394113073258ead631f617d2e13bb377c0715c4b"
            "/data/train-00000-of-00001.parquet"
        ],
        sha256="4fc041ee92eec6043fe6e2859e8bdd138e5f958bc621afd153879812cbe65ff5",
        page=f"{HUB}/datasets/flwrlabs/pacs",
        layout="<domain>/<class>/",
        readers=[layouts.pacs_folders, layouts.hub_parquet],
        damaged=("sketch/dog/n02103406_4068-1.png",),
    ),
    "officehome": Dataset(
        file="OfficeHomeDataset_10072016.zip",
        urls=[
            f"{DRIVE}0B81rNlvomiwed0V1YUxQdC1uOTg&resourcekey=0-2SNWq0CDAuWOBRRBL7ZZsw",
            f"{HUB}/huangyuyang11/officehome/resolve/main/OfficeHomeDataset_10072016.zip",
        ],
        sha256="4b3ee939c181e508109064c484d59bcff0386bdf15960e8d11305ee5c4bb81ff",
        page="https://www.hemanthdv.org/officeHomeDataset.html",
        layout="{Art,Clipart,Product,Real World}/<class>/",
        readers=[layouts.officehome_folders, layouts.hub_parquet],
    ),
}


def read_dataset(dataset: Dataset, source: Path) -> list[Sample]:
    """Read an archive, a Parquet file, a folder in the published layout, or a folder with such an archive."""
    try:
        return _read(dataset, source)
    except InputError as error:
        raise InputError(f"{source} cannot be used: {error}. The dataset is at {dataset.page}") from error


def _read(dataset: Dataset, source: Path) -> list[Sample]:
    files = files_of(source)
    for reader in dataset.readers:
        try:
            if samples := list(reader(files)):
                return samples
        except (ValueError, LookupError, TypeError, OSError) as error:
            raise InputError(f"it is cut off, or not in the published layout ({error!r})") from error
    archives = (
        [Path(entry) for entry in visible(source) if entry.name.endswith(ARCHIVES)] if source.is_dir() else []
    )
    if len(archives) == 1 or source / dataset.file in archives:
        return _read(dataset, archives[0] if len(archives) == 1 else source / dataset.file)
    raise InputError(f"it does not hold {dataset.layout}")


def fetch(dataset: Dataset, folder: Path) -> str:
    """See that `folder` holds a readable copy, and say where it came from."""
    folder.mkdir(parents=True, exist_ok=True)
    remove_unfinished(folder)
    try:
        _read(dataset, folder)
        return "a copy in the folder"
    except InputError as error:
        log.info("%s is no copy yet: %s.", folder, error)
    failures = []
    for url in dataset.urls:
        try:
            with atomic(folder / dataset.file) as scratch:
                _download(url, scratch, dataset)
            return url
        except (InputError, OSError) as error:
            failures.append(f"{url} failed: {error}.")
    advice = f"Get the dataset from {dataset.page} and put it in {folder}/, or name your copy under `root`."
    raise InputError("\n".join([*failures, advice]))


def _download(url: str, file: Path, dataset: Dataset) -> None:
    from pooch import HTTPDownloader

    log.warning("Downloading %s", url)
    HTTPDownloader(timeout=60, chunk_size=2**20)(url, str(file), None)
    _read(dataset, file)
    with file.open("rb") as content:
        if dataset.sha256 not in (None, found := hashlib.file_digest(content, "sha256").hexdigest()):
            raise InputError(f"its SHA-256 is {found}, not {dataset.sha256}")
