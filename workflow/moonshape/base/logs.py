"""A job's log file, and short messages for the user's mistakes."""

import errno
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from moonshape.base.errors import InputError
from moonshape.base.files import DamagedFile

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
    logging.raiseExceptions = False  # a full disk also fails the log's own writes
    try:
        yield
    except KeyboardInterrupt:
        log.info("Interrupted.")
        sys.exit(130)
    except DamagedFile as damage:
        with suppress(OSError):
            os.utime(damage.path)  # its signature may not show the damage; now the next call reads it
        log.error("Error: %s. Run the same command again to rebuild it.", damage)
        sys.exit(1)
    except Exception as error:
        log.error("Error: %s", explained(error) or "the job failed.", exc_info=not explained(error))
        sys.exit(1)


def explained(error: Exception) -> str | None:
    """One line for an error that the user can mend. None for any other, which needs its traceback."""
    if isinstance(error, InputError):
        return str(error)
    if is_disk_full(error):
        return f"the disk of {Path.cwd()} is full. Make room, and run the same command again."
    return "the job ran out of memory." if isinstance(error, MemoryError) else None


def is_disk_full(error: Exception) -> bool:
    """numpy reports a short write without an error number."""
    full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    return full or (isinstance(error, OSError) and "requested and" in str(error))
