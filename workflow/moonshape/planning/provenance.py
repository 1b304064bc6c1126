"""What made a study's results: its resolved settings, the software and the hardware."""

import os
import platform
import re
from functools import cache
from importlib.metadata import version
from typing import Any

from moonshape.base.files import read_json, write_json
from moonshape.base.install import RESULTS, ROOT, VERSION
from moonshape.base.step import Step
from moonshape.config.load import load
from moonshape.config.training_keys import DEFAULTS
from moonshape.planning.orders import Orders
from moonshape.planning.tidying import tidy_study


def record_study(job: Step) -> None:
    """A study's last work: write provenance.json, and move away what no longer belongs to the study."""
    name = job.settings["name"]
    orders = Orders(load({"run": name, "studies": {name: job.settings["study"]}}))
    write_json(job.folder / "provenance.json", provenance(name, orders))
    tidy_study(name, orders, job.call)


def provenance(name: str, orders: Orders) -> dict[str, Any]:
    """The content of a built study's provenance.json."""
    study, runs = orders.study(name), {}
    settings = study.model_dump(mode="json")
    if name in orders.plans:
        runs = read_json(RESULTS / name / "training.json")["runs"]
        settings["grid"] |= {
            key: study.grid.all_of(key) or None for keys in DEFAULTS.values() for key in keys
        }
    return {
        "settings": settings,
        "versions": {"moonshape": VERSION, "python": platform.python_version(), **_dependencies()},
        "machine": {"platform": platform.platform(), "cores": os.cpu_count()},
        "runs": runs,
    }


@cache
def _dependencies() -> dict[str, str]:
    lines = (ROOT / "envs" / "requirements.txt").read_text().splitlines()
    names = [re.split(r"[^\w-]", line)[0] for line in lines if not line.startswith("#")]
    return {name: version(name) for name in names}
