"""One call of Snakemake: which jobs it must run, and how many at once.

Snakemake's own records know times and settings. Receipts know content, and force any job that they do not
vouch for.
"""

import atexit
import fcntl
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from moonshape.base.digests import digest
from moonshape.base.errors import InputError
from moonshape.base.files import read_json, write_text
from moonshape.base.install import LIBRARY, RESULTS, ROOT, SCRIPTS, STATE
from moonshape.base.receipts import ALTERED, objection
from moonshape.base.step import CALL, FORCED
from moonshape.config.load import load
from moonshape.config.studies import AccuraciesStudy
from moonshape.planning.forecast import forecast
from moonshape.planning.inputs import DOWNLOAD
from moonshape.planning.machine import usable_cores, usable_megabytes
from moonshape.planning.orders import TRAINING_RULES, Orders, receipt_of
from moonshape.planning.resources import Resources
from moonshape.planning.terminal import Terminal
from moonshape.planning.tidying import check_sources
from moonshape.store.entry import settle_uses, user_name

TABLES_DONE = str(STATE / "tables-done")
MAX_ARGUMENT = 20_000  # characters


class Call:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        try:
            self.orders = Orders(load(config))
            check_sources(self.orders)
        except InputError as error:
            sys.exit(f"Error: {error}")
        self.workflow = workflow
        self.resources = Resources(workflow, self.orders)
        self.started = time.time()
        self.seen: dict[
            str, tuple[str, dict[str, str], str | None]
        ] = {}  # receipt -> rule, wildcards, objection
        self.terminal = Terminal(self.orders, self.resources)
        os.environ.update(job_environment())
        if workflow.is_main_process:
            os.environ[CALL] = str(self.started)
            clear_stale_lock()
            self.terminal.take_over(workflow)

    def due(self, rule: str, kind: str | None = None) -> Callable[[Any], list[str]]:
        """An input function that adds no input, but forces the rule's job unless its receipt holds.

        `kind` names the order, where several rules share one.
        """

        def force_if_due(wildcards: Any) -> list[str]:
            if self.workflow.is_main_process:
                if not self.seen:
                    self._begin()
                values = dict(wildcards)
                order = self.orders.of(kind or rule, values)
                if order["receipt"] not in self.seen:
                    why = (
                        "the store changes unseen"
                        if rule == "gather_partial"
                        else objection(order["receipt"], order)
                    )
                    self.seen[order["receipt"]] = kind or rule, values, why
                    if (
                        why
                        and "--report" in sys.argv
                        and not self.workflow.executor_plugin
                        and "partial" not in order["folder"]
                    ):
                        sys.exit(
                            f"Error: {order['folder']} is not current: {why}. Build it before the report."
                        )
                    if why and why.endswith(ALTERED) and self.workflow.executor_plugin:
                        print(f"{why}, and will be rebuilt.", file=sys.stderr)
                if self.seen[order["receipt"]][2]:
                    self.workflow.dag.forcefiles.add(
                        self.workflow.get_rule(rule).output[0].apply_wildcards(values)
                    )
            return []

        return force_if_due

    def is_due(self, rule: str, wildcards: Any) -> bool:
        """Whether `due`, as an earlier input of the rule, has forced this job."""
        seen = self.seen.get(str(receipt_of(rule, dict(wildcards))))
        return bool(seen and seen[2])

    def download_if_gone(self, wildcards: Any) -> list[str]:
        """As `due`, for a dataset whose folder was emptied."""
        receipt = DOWNLOAD.format(dataset=wildcards.dataset)
        if not any(Path(receipt).with_suffix("").glob("[!.]*")):
            self.workflow.dag.forcefiles.add(receipt)
        return []

    def order(self, kind: str) -> Callable[[Any], str]:
        """A `params` function that gives a job its order."""
        return lambda wildcards: _argument(json.dumps(self.orders.of(kind, dict(wildcards)), sort_keys=True))

    def table_orders(self, wildcards: Any) -> str:
        """A `params` function that gives the orders of all studies of accuracies."""
        return _argument(json.dumps(self._table_orders(), sort_keys=True))

    def tables_if_due(self, wildcards: Any) -> list[str]:
        """As `due`, for the job that does those studies ahead of their own."""
        if self.workflow.is_main_process and any(objection(o["receipt"], o) for o in self._table_orders()):
            self.workflow.dag.forcefiles.add(TABLES_DONE)
        return []

    def _table_orders(self) -> list[dict[str, Any]]:
        names = self.orders.config.named(AccuraciesStudy)
        return [self.orders.of("accuracies", {"study": name}) for name in names]

    def user(self, wildcards: Any) -> str:
        """The name of the store's list of what this study uses under this config."""
        return self._user(wildcards.study.partition("/")[0])

    def _user(self, study: str) -> str:
        given = self.workflow.config_settings
        files = [os.path.relpath(file) for file in given.configfiles]
        changes = (given.config or {}).get("studies")
        return user_name(
            study, "+".join(Path(file).name for file in files) or "config.yaml", digest([files, changes])
        )

    def _begin(self) -> None:
        """Once the DAG is being built, the executor is known."""
        workflow = self.workflow
        if workflow.executor_plugin is None:  # a report, a graph or the linter
            return
        asked = workflow.dag_settings
        os.environ[FORCED] = "1" * bool(asked.forceall or asked.forcerun or asked.forcetargets)
        if workflow.local_exec and not workflow.dryrun:
            if (cores := workflow.global_resources["_cores"].value) is not None:
                workflow.register_resource("_cores", min(cores, usable_cores()))
            if not {"mem", "mem_mb", "mem_mib"} & set(workflow.global_resources.keys()):
                workflow.register_resource("mem_mb", usable_megabytes())
        atexit.register(self._forecast if workflow.dryrun else self._settle, Path.cwd())

    def _forecast(self, folder: Path) -> None:
        os.chdir(folder)
        for name in self.orders.plans:
            jobs = [
                job for job in self.seen.values() if job[1].get("study") == name and job[0] in TRAINING_RULES
            ]
            for line in forecast(name, self.orders, self.resources, jobs):
                print(line, file=sys.stderr)

    def _settle(self, folder: Path) -> None:
        """Put on record what each study that is now built uses of the store, even if no job has run."""
        os.chdir(folder)
        ran = any(why for _, _, why in self.seen.values()) or self.terminal.finished_jobs
        unbuilt = {
            wildcards.get("study")
            for receipt, (rule, wildcards, _) in self.seen.items()
            # Checking all of them also renews the signatures of the outputs, which Snakemake has touched.
            if ran and objection(receipt, self.orders.of(rule, wildcards)) and rule in TRAINING_RULES
        }
        for name in {
            wildcards["study"] for rule, wildcards, _ in self.seen.values() if rule == "gather"
        } - unbuilt:
            with suppress(OSError, InputError):  # the old list then stays, with what this call has added
                settle_uses(self._user(name), read_json(RESULTS / name / "training.json")["store"])


def _argument(order: str) -> str:
    """An order that is too long for a command line, as with thousands of files to exclude, goes by a file."""
    if len(order) <= MAX_ARGUMENT:
        return order
    if not (file := STATE / "orders" / f"{digest(order)[:24]}.json").exists():
        write_text(file, order)
    return f"@{file}"


def one_of(names: Iterable[str]) -> str:
    """A wildcard constraint. Without names, it matches nothing."""
    return "(?:" + ("|".join(map(re.escape, names)) or "(?!)") + ")"


def job_environment() -> dict[str, str]:
    """Variables for jobs, and for the conda environment's post-deploy script."""
    return {
        # `python` in a job is Snakemake's own, also where its environment was never activated.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        # glibc keeps freed buffers, whose pages it would otherwise fault in anew for each step or image.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
        "MOONSHAPE_SCRIPTS": str(
            SCRIPTS
        ),  # a path in `params` would rerun every job once the clone has moved
        "MOONSHAPE_ENVS": str(ROOT / "envs"),
        "MOONSHAPE_LIBRARY": str(LIBRARY),
    }


def clear_stale_lock() -> None:
    """Do `snakemake --unlock`, if no Snakemake is alive in this folder.

    Each living one shares a lock on one file, which the system frees however the process ends.
    """
    STATE.mkdir(parents=True, exist_ok=True)
    alive = os.open(STATE / "alive", os.O_CREAT | os.O_RDWR, 0o666)  # open until the process ends
    with suppress(OSError):  # another is alive, or the file system has no locks
        fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for lock in STATE.parent.glob("locks/*.lock"):
            lock.unlink()
    with suppress(OSError):
        fcntl.flock(alive, fcntl.LOCK_SH)
