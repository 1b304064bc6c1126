"""What every rule's script shares: a log file, and short messages for the user's mistakes."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from moonshape.base.errors import InputError

log = logging.getLogger("moonshape")


@contextmanager
def logged(path: str | Path) -> Iterator[None]:
    """Log to a file. Warnings and errors also reach the terminal."""
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    file = logging.FileHandler(path, encoding="utf-8")
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.handlers = [terminal, file]
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    except InputError as error:
        log.error("Error: %s", error)
        sys.exit(1)
    except Exception:
        log.exception("The job failed.")
        sys.exit(1)


@contextmanager
def snakemake_job(script_globals: dict[str, Any]) -> Iterator[Any]:
    """Yield the job that Snakemake put among a script's globals."""
    job = script_globals["snakemake"]
    with logged(job.log[0]):
        yield job
