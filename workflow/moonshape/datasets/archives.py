"""The files of a dataset, wherever they lie. Archives are read in memory, and never unpacked to disk."""

import io
import os
import re
import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from moonshape.base.errors import InputError
from moonshape.base.folders import is_visible, walk

MAX_ARCHIVE_BYTES = 6 * 10**9
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")

Files = dict[str, str | bytes]  # a name with forward slashes -> the file's path, or its content


def files_of(source: Path) -> Files:
    if source.is_dir():
        return {file.replace(os.sep, "/"): file for file in walk(source)}
    with source.open("rb") as file:
        start = file.read(512)
    if start.startswith(b"PAR1"):
        return {f"{source.stem}.parquet": str(source)}
    if not start or start.lstrip().startswith(b"<"):
        raise InputError("it is a web page, not the data" if start else "it is empty")
    try:
        return {name: content for name, content in _members(source) if all(map(is_visible, Path(name).parts))}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # tarfile, zipfile and each decompressor have their own types
        raise InputError("it is cut off, damaged, or no zip, tar or Parquet file") from error


def _members(archive: Path) -> Iterator[tuple[str, bytes]]:
    if not tarfile.is_tarfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            _check_size(sum(entry.file_size for entry in zipped.infolist()))
            yield from ((name, zipped.read(name)) for name in zipped.namelist() if not name.endswith("/"))
        return
    total = 0
    with tarfile.open(archive) as tar:
        for member in tar:
            _check_size(total := total + member.size)
            if member.isfile() and (file := tar.extractfile(member)):
                yield member.name, file.read()
        tar.fileobj.read(2**20)  # the padding: only at its end does the decompressor compare its checksum


def _check_size(size: int) -> None:
    if size > MAX_ARCHIVE_BYTES:
        raise InputError(f"it unpacks to more than {MAX_ARCHIVE_BYTES // 10**9} GB: give the unpacked folder")


def matching(files: Files, pattern: str) -> list[tuple[re.Match[str], str | bytes]]:
    """Files whose names end in `pattern`. Of several copies of a dataset, the fullest counts."""
    ending = re.compile(rf"(?<![^/]){pattern}$", re.IGNORECASE)
    copies = defaultdict(list)
    for name in sorted(files):
        if match := ending.search(name):
            copies[name[: match.start()]].append((match, files[name]))
    return max(copies.values(), key=len, default=[])


def opened(file: str | bytes) -> BinaryIO:
    return io.BytesIO(file) if isinstance(file, bytes) else Path(file).open("rb")
