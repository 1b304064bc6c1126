"""The two kinds of file that a dataset is downloaded as. Each fetches itself, with progress and retries."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from moonshape.base.errors import InputError

DRIVE = "https://drive.usercontent.google.com/download?export=download&confirm=t&id="
RETRIES = 2


@dataclass(frozen=True, kw_only=True)
class WebFile:
    """A file at an address. No Hugging Face token is sent there."""

    name: str  # in the dataset's folder
    url: str
    sha256: str | None = None  # only if it was computed from this very host's file

    def __str__(self) -> str:
        return self.url

    def download(self, folder: Path) -> None:
        """Write the file into `folder`, or raise."""
        import pooch
        from huggingface_hub import constants

        if constants.HF_HUB_OFFLINE:
            raise InputError("HF_HUB_OFFLINE forbids downloads")
        files = pooch.Pooch(folder, "", {self.name: self.sha256}, {self.name: self.url}, RETRIES)
        files.fetch(
            self.name, downloader=pooch.HTTPDownloader(progressbar=True, timeout=60, chunk_size=2**16)
        )


@dataclass(frozen=True, kw_only=True)
class HubFile:
    """A file on Hugging Face. Its client honours HF_ENDPOINT, HF_HUB_OFFLINE, HF_TOKEN and its own cache."""

    name: str  # in the dataset's folder
    repository: str
    path: str
    sha256: str
    revision: str = "main"
    kind: str = "dataset"  # of the repository

    def __str__(self) -> str:
        return f"{self.repository} on Hugging Face"

    def download(self, folder: Path) -> None:
        """Write the file into `folder`, or raise."""
        import pooch
        from huggingface_hub import hf_hub_download

        cached = hf_hub_download(self.repository, self.path, repo_type=self.kind, revision=self.revision)
        if (found := pooch.file_hash(cached)) != self.sha256:
            raise InputError(f"the SHA-256 of {cached} is {found}, not {self.sha256}")
        shutil.copyfile(cached, folder / self.name)


Origin = list[WebFile] | list[HubFile]  # the files of one host that together are the dataset
