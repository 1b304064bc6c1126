"""What made a study's results: its resolved settings, the software and the hardware."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from moonshape.base.files import read_arrays
from moonshape.base.install import ROOT, VERSION


def provenance(settings: str, dumps: list[str]) -> dict[str, Any]:
    return {
        "settings": json.loads(settings),
        "versions": {"moonshape": VERSION, "python": platform.python_version(), **_dependencies()},
        "machine": {"platform": platform.platform(), "cores": os.cpu_count()},
        "runs": {Path(dump).stem: _run(dump) for dump in dumps},
    }


def _dependencies() -> dict[str, str]:
    lines = (ROOT / "envs" / "requirements.txt").read_text().splitlines()
    names = [re.split(r"[^\w-]", line)[0] for line in lines if not line.startswith("#")]
    return {name: version(name) for name in names}


def _run(path: str) -> dict[str, Any]:
    """A run's durations may have trained at different times, and on different machines."""
    dump = read_arrays(path)
    records = zip(dump["duration"].tolist(), map(json.loads, dump["trained_with"]), strict=True)
    return {"key": str(dump["key"]), "trained_with": dict(records)}
