"""The wall time and peak memory of a command."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import psutil

from moonshape.base.install import ROOT


class Call(NamedTuple):
    started: float
    seconds: float
    megabytes: float  # resident, of all its processes together
    output: str


def timed(command: list[Any], **options: Any) -> Call:
    started, peak = time.perf_counter(), 0
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        process = psutil.Popen(list(map(str, command)), stdout=stdout, stderr=stderr, **options)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])
                )
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - started
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            sys.exit(stderr.read())
        return Call(started, seconds, peak / 1e6, stdout.read())


def study_call(folder: Path, study: dict[str, Any], *targets: str) -> Call:
    """A whole `snakemake` call in `folder`, for one study that is called `study`."""
    (folder / "study.json").write_text(json.dumps({"run": "study", "studies": {"study": study}}))
    command = [sys.executable, "-m", "snakemake", *targets, "--cores", "8", "--snakefile", ROOT / "Snakefile"]
    return timed([*command, "--configfile", "study.json"], cwd=folder)
