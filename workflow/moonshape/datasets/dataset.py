"""What a built-in dataset declares about itself."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from moonshape.datasets.archives import Files
from moonshape.datasets.remote_files import Origin
from moonshape.formats.sample import Sample

IMAGE = r"[^/]+\.(?:jpe?g|png)"

Counts = Mapping[str, int | Mapping[str, int]]  # the config's `train` or `test`


@dataclass(frozen=True, kw_only=True)
class Dataset:
    name: str  # as in the config's `dataset`
    needs: dict[str, str] = field(default_factory=dict)  # a config key -> what to say where it is not set
    damaged: tuple[str, ...] = ()  # paths of files that are known to be bad


@dataclass(frozen=True, kw_only=True)
class Generated(Dataset):
    """One that needs no files."""

    generate: Callable[[Counts, Counts, int], Iterator[Sample]]  # from `train`, `test` and `split_seed`


@dataclass(frozen=True, kw_only=True)
class Published(Dataset):
    """One that is downloaded, or read from the user's copy."""

    origins: list[Origin]  # tried in turn
    page: str  # where a person gets the file
    layout: str
    readers: list[Callable[[Files], Iterator[Sample]]]  # one that does not find its layout yields nothing


def plain(name: str) -> str:
    """A published class or domain as the config spells it."""
    return name.lower().replace(" ", "_").replace("realworld", "real_world")
