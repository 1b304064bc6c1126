"""What the Snakefile asks of the library."""

import fcntl
import hashlib
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from moonshape.base.install import LIBRARY, ROOT

# An empty file, as old as Snakemake's record of settings. It is an input of every study's first rule: results
# that were copied without that record are then checked against the settings, not trusted.
SINCE = ".snakemake/since"


def one_of(names: Iterable[str]) -> str:
    """A wildcard constraint. Without names, it matches nothing."""
    return "(?:" + ("|".join(map(re.escape, names)) or "(?!)") + ")"


@cache
def code_digest(*packages: str) -> str:
    """A `params` value that reruns a cheap rule when these folders of the library change."""
    files = sorted(file for package in packages for file in (LIBRARY / package).rglob("*"))
    sources = (file.read_bytes() for file in files if file.is_file() and file.suffix != ".pyc")
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


def job_environment() -> dict[str, str]:
    """Variables for jobs, and for the conda environment's post-deploy script."""
    return {
        # `python` in a job is Snakemake's own, also where its environment was never activated.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        # glibc keeps freed buffers, whose pages it would otherwise fault in anew for each step or image.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
        "MOONSHAPE_ENVS": str(ROOT / "envs"),
        "MOONSHAPE_LIBRARY": str(LIBRARY),
    }


def clear_stale_lock() -> None:
    """Do `snakemake --unlock`, if no Snakemake is alive in this folder.

    Each living one shares a lock on SINCE, which the system frees however the process ends.
    """
    state = Path(SINCE).parent
    state.mkdir(exist_ok=True)
    alive = os.open(SINCE, os.O_CREAT | os.O_RDWR, 0o666)  # open until the process ends
    with suppress(OSError):  # another is alive, or the file system has no locks
        fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for lock in state.glob("locks/*.lock"):
            lock.unlink()
    with suppress(OSError):
        fcntl.flock(alive, fcntl.LOCK_SH)
