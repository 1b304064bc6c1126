"""Downloading a published dataset."""

import hashlib
from pathlib import Path

from moonshape.base.errors import InputError
from moonshape.base.files import atomic, remove_unfinished
from moonshape.base.logs import log
from moonshape.datasets.copies import samples_in
from moonshape.datasets.dataset import Published


def fetch(dataset: Published, folder: Path) -> str:
    """See that `folder` holds a readable copy, and say where it came from."""
    folder.mkdir(parents=True, exist_ok=True)
    remove_unfinished(folder)
    try:
        samples_in(dataset, folder)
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


def _download(url: str, file: Path, dataset: Published) -> None:
    from pooch import HTTPDownloader

    log.warning("Downloading %s", url)
    HTTPDownloader(timeout=60, chunk_size=2**20)(url, str(file), None)
    samples_in(dataset, file)
    with file.open("rb") as content:
        if dataset.sha256 not in (None, found := hashlib.file_digest(content, "sha256").hexdigest()):
            raise InputError(f"its SHA-256 is {found}, not {dataset.sha256}")
