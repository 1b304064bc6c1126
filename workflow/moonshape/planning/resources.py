"""The functions that the rules' `resources` and `threads` name."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from moonshape.base.errors import InputError
from moonshape.base.files import read_json
from moonshape.base.install import RESULTS
from moonshape.config.studies import ImageStudy
from moonshape.datasets import PUBLISHED
from moonshape.planning import requests
from moonshape.planning.budget import keeping_jobs, weight_megabytes
from moonshape.planning.machine import has_gpu, usable_cores
from moonshape.planning.orders import Orders
from moonshape.planning.plan import may_lack_groups
from moonshape.train.compiling import is_compiled

PLUGIN_GPU_MODEL = re.compile(r"[\w.]+", re.ASCII)  # all that Snakemake's SLURM plugin takes
COMPILING_CORES, COMPILING_MB = 4, 4000  # of the process that compiles beside a pack, and its workers
FINDING_CORES = 5  # one for each fold of the search
UNPACKED, PACKING = (".csv", ".tsv", ".txt", ".jsonl", ".npz"), 8  # other files are compressed so many times
TABLE_GROWTH = 20  # from a table's file to its cells in memory


class Resources:
    """Snakemake calls each with the arguments that it names."""

    def __init__(self, workflow: Any, orders: Orders) -> None:
        self.workflow = workflow
        self.orders = orders
        self._rows = cache(lambda name, _drawn_at: requests.rows_of(name, orders.study(name)))
        self.target_rows = cache(
            lambda name: requests.count_rows(t) if (t := orders.study(name).target) else 0
        )

    def rows(self, name: str) -> tuple[int, int]:
        """A study's training rows and its others. They are a guess until its subset is drawn."""
        record = RESULTS / name / "subset.json"
        return self._rows(name, record.exists() and record.stat().st_mtime_ns)

    def asks_for_gpu(self, rulename: str) -> bool:
        """In any of the ways that a cluster's profile can."""
        given = self.workflow.get_rule(rulename).resources
        gpu, model, gres, extra = (
            given[key].value if key in given else "" for key in ("gpu", "gpu_model", "gres", "slurm_extra")
        )
        if model and not PLUGIN_GPU_MODEL.fullmatch(model):
            raise InputError(
                f"Snakemake's SLURM plugin refuses the gpu_model '{model}'. Leave it out, set 'gpu: 0', "
                f"and give slurm_extra: \"'--gpus-per-node={model}:1'\""
            )
        return bool(gpu or model) or "gpu" in str(gres) or "--gpus" in str(extra)

    def device(self, wildcards: Any, rulename: str) -> str:
        """What `claim_device` is asked for. On a cluster a job takes only a GPU that it was given."""
        wanted, granted = self.orders.study(wildcards.study).device, self.asks_for_gpu(rulename)
        if wanted == "cpu" or not self._is_cluster():
            return "cuda" if granted and wanted == "auto" else wanted
        if wanted == "cuda" and not granted and rulename != "find":  # it seldom runs a network
            raise InputError(f"'device: cuda' needs a GPU, but the profile gives the rule '{rulename}' none.")
        return "granted" if granted else "cpu"

    def uses_gpu(self, wildcards: Any, rulename: str) -> bool:
        """Whether a job will probably run on one."""
        device = self.device(wildcards, rulename)
        return has_gpu() if device == "auto" else device != "cpu"

    def _is_cluster(self) -> bool:
        return bool(self.workflow.remote_exec or not self.workflow.local_exec)

    def weights(self, wildcards: Any) -> str:
        """What a `train` or `score` job does with the weights of the models that it trains."""
        name, job = wildcards.study, wildcards.get("job")
        jobs = [job] if job else self.orders.scored_networks(name)[wildcards.network]
        if keeping_jobs(self.orders, name).issuperset(jobs):
            return "keep"
        has_target = job and self.orders.study(name).target and (RESULTS / name / "target.json").exists()
        return "drop-with-target" if has_target else "drop"

    def decoding_threads(self, wildcards: Any) -> int:
        study = self.orders.study(wildcards.study)
        return usable_cores() if isinstance(study, ImageStudy) and study.dataset in (None, *PUBLISHED) else 1

    def decoding_megabytes(self, wildcards: Any, threads: int, attempt: int) -> int:
        """A table, or a published archive, is read in memory."""
        study = self.orders.study(wildcards.study)
        if not isinstance(study, ImageStudy):
            return int(attempt * (1000 + TABLE_GROWTH * _text_megabytes(study.table)))
        return attempt * ((6000 if study.dataset in PUBLISHED else 1000) + 500 * threads)

    def embedding_threads(self, wildcards: Any) -> int:
        """A study's backbones work side by side."""
        return max(1, usable_cores() // len(self.orders.plans[wildcards.study].backbones))

    def scoring_threads(self, wildcards: Any) -> int:
        """So do its architectures."""
        return max(1, usable_cores() // len(self.orders.scored_networks(wildcards.study)))

    def heads_threads(self, wildcards: Any) -> int:
        """A step's products grow with the rows. Threads that share small ones mostly wait for each other."""
        return min(usable_cores(), 4, 1 + self.rows(wildcards.study)[0] // 15_000)

    def embedding_megabytes(self, wildcards: Any, attempt: int, rulename: str) -> int:
        backbone = self.orders.plans[wildcards.study].backbones[wildcards.backbone]
        needed = requests.feature_megabytes(0, 1, self.uses_gpu(wildcards, rulename), attempt)
        return int(needed + 4 * weight_megabytes(backbone.architecture, backbone.weights))

    def embedding_minutes(self, wildcards: Any, attempt: int, rulename: str) -> int:
        rows = sum(self.rows(wildcards.study)) + self.target_rows(wildcards.study)
        pixels = rows * self.orders.plans[wildcards.study].backbones[wildcards.backbone].image_size ** 2
        return requests.minutes(pixels, self.uses_gpu(wildcards, rulename), attempt)

    def heads_megabytes(self, wildcards: Any, attempt: int, rulename: str) -> int:
        backbones = len(self.orders.plans[wildcards.study].backbones)
        return requests.feature_megabytes(
            self.rows(wildcards.study)[0], backbones, self.uses_gpu(wildcards, rulename), attempt
        )

    def compile(self, wildcards: Any) -> str:
        return str(self.orders.study(wildcards.study).compile)

    def _compiles(self, wildcards: Any, rulename: str) -> bool:
        rows, setting = self.rows(wildcards.study)[0], self.compile(wildcards)
        tasks = self.orders.tasks_of(dict(wildcards)) if rulename == "train" else []
        is_long = any(is_compiled(setting, requests.shown_pixels(task, rows)) for task in tasks)
        return is_long and self.uses_gpu(wildcards, rulename)

    def training_threads(self, wildcards: Any) -> int:
        """A cluster holds a job to its cores. A local job's compiler takes idle ones without asking."""
        return COMPILING_CORES if self._is_cluster() and self._compiles(wildcards, "train") else 1

    def finding_threads(self, wildcards: Any) -> int:
        """Where heads wait for it, its folds are fitted side by side."""
        name = wildcards.study
        is_awaited = self.orders.plans[name].heads() and may_lack_groups(self.orders.study(name))
        return min(usable_cores(), FINDING_CORES) if is_awaited else self.heads_threads(wildcards)

    def finding_megabytes(self, wildcards: Any, attempt: int, rulename: str) -> int:
        """It holds some rows' features at a time, and every row's components."""
        rows, backbones = sum(self.rows(wildcards.study)), len(self.orders.plans[wildcards.study].searched)
        held = min(rows, requests.FOUND_AT_ONCE)
        needed = requests.feature_megabytes(held, backbones, self.uses_gpu(wildcards, rulename), attempt)
        return int(needed + attempt * rows * requests.COMPONENTS_MB)

    def finding_minutes(self, wildcards: Any, attempt: int, rulename: str) -> int:
        """Without heads, it may have to embed the rows."""
        runs, rows = self.orders.plans[wildcards.study], sum(self.rows(wildcards.study))
        pixels = 0 if runs.backbones else rows * runs.searched[0].image_size ** 2
        return requests.minutes(pixels, self.uses_gpu(wildcards, rulename), attempt)

    def training_megabytes(self, wildcards: Any, attempt: int, rulename: str) -> int:
        tasks = self.orders.tasks_of(dict(wildcards))
        needed = requests.training_megabytes(tasks, self.uses_gpu(wildcards, rulename), attempt)
        return needed + COMPILING_MB * self._compiles(wildcards, rulename)

    def export_megabytes(self, wildcards: Any, attempt: int, rulename: str) -> int:
        return self.training_megabytes(wildcards, attempt, rulename) + self.zoo_megabytes(wildcards, attempt)

    def training_minutes(self, wildcards: Any, attempt: int, rulename: str) -> int:
        rows = self.rows(wildcards.study)[0]
        pixels = sum(requests.shown_pixels(task, rows) for task in self.orders.tasks_of(dict(wildcards)))
        return requests.minutes(pixels, self.uses_gpu(wildcards, rulename), attempt)

    def zoo_megabytes(self, wildcards: Any, attempt: int) -> int:
        """For a job that holds a trained zoo's logits."""
        name = wildcards.study.partition("/")[0]
        runs, rows, record = (
            self.orders.plans[name],
            self.rows(name)[1] + self.target_rows(name),
            RESULTS / name / "subset.json",
        )
        tasks = [*runs.tasks.values(), *(runs.witnesses.heads() if runs.witnesses else [])]
        models = sum(len(task.durations) for task in tasks)
        classes = len(_classes(record))
        return int(
            attempt * (1000 + rows * (models * classes * 6e-6 + requests.FEATURE_MB * len(runs.backbones)))
        )

    def import_megabytes(self, wildcards: Any, attempt: int) -> int:
        """Predictions grow about tenfold in memory."""
        source = Path(self.orders.study(wildcards.study).predictions)
        return attempt * (min(int(1500 + 10 * _text_megabytes(source)), 12_000) if source.is_file() else 8000)

    def analysis_megabytes(self, wildcards: Any, input: Any, attempt: int) -> int:
        """It grows with the zoos, which are among the inputs."""
        return int(attempt * (1500 + 3 * sum(Path(file).stat().st_size for file in input) / 1e6))


def _text_megabytes(file: Path) -> float:
    """About what a table would take as plain text."""
    return file.stat().st_size / 1e6 * (1 if file.suffix.lower() in UNPACKED else PACKING)


def _classes(record: Path) -> list[str]:
    try:
        return read_json(record)["classes"]
    except (FileNotFoundError, InputError):  # it is rebuilt before this job runs
        return ["", ""]
