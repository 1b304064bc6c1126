"""Reading a copy of a published dataset."""

from pathlib import Path

from moonshape.base.errors import InputError
from moonshape.base.folders import visible
from moonshape.datasets.archives import ARCHIVES, files_of
from moonshape.datasets.dataset import Published
from moonshape.formats.sample import Sample


def read_dataset(dataset: Published, source: Path) -> list[Sample]:
    """Read an archive, a Parquet file, a folder in the published layout, or a folder with such an archive."""
    try:
        return samples_in(dataset, source)
    except InputError as error:
        raise InputError(f"{source} cannot be used: {error}. The dataset is at {dataset.page}") from error


def samples_in(dataset: Published, source: Path) -> list[Sample]:
    """As `read_dataset`, but an error gives only its cause."""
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
    if len(archives) > 1:
        names = {file.name for origin in dataset.origins for file in origin}
        archives = [archive for archive in archives if archive.name in names]
    if archives:
        return samples_in(dataset, archives[0])
    raise InputError(f"it does not hold {dataset.layout}")
