"""Downloading a published dataset."""

import shutil
from pathlib import Path

from moonshape.base.errors import InputError
from moonshape.base.files import atomic, remove_unfinished
from moonshape.base.logs import log
from moonshape.datasets.copies import samples_in
from moonshape.datasets.dataset import Published
from moonshape.datasets.remote_files import Origin

SCRATCH = ".download"  # hidden, so that no reader takes it for a copy


def fetch(dataset: Published, folder: Path) -> str:
    """See that `folder` holds a readable copy of the dataset. Return where it came from."""
    folder.mkdir(parents=True, exist_ok=True)
    remove_unfinished(folder)
    shutil.rmtree(folder / SCRATCH, ignore_errors=True)
    try:
        samples_in(dataset, folder)
        return "a copy in the folder"
    except InputError as error:
        log.info("%s is no copy yet: %s.", folder, error)
    failures = []
    for origin in dataset.origins:
        log.warning("Downloading %s from %s", dataset.name, origin[0])
        try:
            _download(dataset, origin, folder)
            return str(origin[0])
        except Exception as error:  # requests, httpx, pooch and the hub's client each have their own types
            failures.append(f"{origin[0]} failed: {str(error).rstrip('.')}.")
            log.info("%s", failures[-1])
    advice = f"Get the dataset from {dataset.page} and put it in {folder}/, or name your copy under `root`."
    raise InputError("\n".join([*failures, advice]))


def _download(dataset: Published, origin: Origin, folder: Path) -> None:
    """The files reach `folder` only once they read as the dataset."""
    scratch = folder / SCRATCH
    scratch.mkdir()
    try:
        for file in origin:
            file.download(scratch)
        samples_in(dataset, scratch)
        for file in origin:
            with atomic(folder / file.name) as final:
                shutil.copyfile(scratch / file.name, final)  # a move would keep pooch's owner-only mode
    finally:
        shutil.rmtree(scratch)
