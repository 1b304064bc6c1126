"""Clearing a built study's folder of what earlier settings left there. The user's own files stay."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from moonshape.base.errors import InputError
from moonshape.base.files import UNFINISHED, read_arrays, read_json
from moonshape.base.install import RESULTS
from moonshape.base.logs import log
from moonshape.base.receipts import objection, read_receipt
from moonshape.formats.subset import SAMPLES
from moonshape.planning.orders import Orders
from moonshape.store.migration import old_folder

OUTDATED = Path("outdated")  # beside results/
# What jobs write. The first are copies and working files, and are deleted. The others are moved to OUTDATED.
WORKING = ["subset/**/*", "target/**/*", "runs/*.npz", "jobs/*", "networks/*", "partial/**/*", "receipts/*"]
WORKING += ["*.parquet", f"**/{UNFINISHED}*"]
FINISHED = ["predictions.npz", "agreement.npz", "diagnosis.html", "figures/**/*.png", "figures/**/*.pdf"]
FINISHED += [
    f"{name}.csv" for name in ("accuracy", "estimates", "groups", "imported", "manifest", "rows", "target")
]
FINISHED += [f"{name}.json" for name in ("estimates", "heads", "subset", "summary", "target", "training")]


def tidy(name: str, orders: Orders, call: float) -> None:
    """Call it once the study is built. Files that were written since the time `call` are left alone."""
    folder, vouched = RESULTS / name, set()
    for order in (orders.of(*job) for job in orders.jobs_of(name)):
        vouched |= {order["receipt"], *(read_receipt(order["receipt"]) or {}).get("wrote", {})}
    vouched |= set(map(str, _current_exports(name, orders)))

    def strays(patterns: list[str]) -> list[Path]:
        files = {file for pattern in patterns for file in folder.glob(pattern) if str(file) not in vouched}
        return sorted(file for file in files if file.is_file() and file.stat().st_mtime < call)

    for file in strays(WORKING):
        file.unlink()
    apart = OUTDATED / name / time.strftime("%Y-%m-%d-%H%M%S")
    for file in (moved := strays([*FINISHED, "models/*/**/*"])):
        (apart / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, apart / file.relative_to(folder))
    if moved:
        log.warning("%s: %d files of earlier settings were moved to %s/", name, len(moved), apart)
    for path, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):  # it is not empty
            if Path(path).name != "details":  # an output, also where it is empty
                Path(path).rmdir()


def _current_exports(name: str, orders: Orders) -> Iterator[Path]:
    """An export stays while its run is the study's. Its scores stay while the test rows are the same, too."""
    folder = RESULTS / name
    for export in folder.glob("models/*") if name in orders.plans else []:
        with suppress(OSError, InputError):
            task, _ = orders.plans[name].model(export.name)
            own, order = (
                read_json(export / "config.json").get("moonshape"),
                orders.of("export", {"study": name, "model": export.name}),
            )
            if own is None:  # release 0.1 wrote it
                digest = str(read_arrays(folder / "subset" / SAMPLES, "digest")["digest"])
                yield from export.iterdir() if old_folder(digest, task.run, "exports").exists() else []
            elif own["key"] == read_json(folder / "training.json")["runs"][task.name]["key"]:
                receipt = read_receipt(order["receipt"]) or {"order": order}
                is_whole = not objection(order["receipt"], receipt["order"])
                yield Path(order["receipt"])
                yield from (file for file in export.rglob("*") if is_whole or file.name != "scores.csv")
