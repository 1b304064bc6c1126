"""A folder of the store: a run, a group of heads or a backbone's features. Who uses it is on record."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from moonshape.base.files import DamagedFile, read_arrays, write_json, write_text
from moonshape.base.install import STORE
from moonshape.base.logs import log
from moonshape.base.step import USER

Arrays = dict[str, Any]

USES = STORE / "uses"
DESCRIPTION = "run.json"


class Entry:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # The system frees it when its holder dies, so a killed job leaves nothing to clear.
        self.lock = FileLock(STORE / "locks" / f"{folder.parent.name}-{folder.name}")

    def claim(self, description: dict[str, Any]) -> None:
        """Describe the entry, and add it to what this job's study uses. Call it with the lock held."""
        if not (self.folder / DESCRIPTION).exists():
            write_json(self.folder / DESCRIPTION, description)
        USES.mkdir(exist_ok=True)
        with (USES / os.environ.get(USER, "library")).open("a") as uses:
            uses.write(f"{self.folder}\n")


def user_name(study: str, config: str, config_digest: str) -> str:
    """The name of the list of what a study uses under one config."""
    return f"{study}@{quote(config, safe='')[-100:]}-{config_digest[:8]}.txt"


def settle_uses(user: str, folders: list[str]) -> None:
    """A study is built from these entries, and so releases all others."""
    text = "".join(f"{folder}\n" for folder in folders)
    if not (USES / user).exists() or (USES / user).read_text() != text:
        write_text(USES / user, text)


def read_if_whole(path: Path, *names: str) -> Arrays | None:
    """None for a file that is missing. One that is damaged is named and removed, to be made again."""
    try:
        return read_arrays(path, *names)
    except FileNotFoundError:
        return None
    except DamagedFile as damage:
        log.warning("%s. It will be rebuilt.", damage)
        path.unlink(missing_ok=True)
        return None
