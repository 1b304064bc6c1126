# The checked config, and the names that the stages' rules share.

import json
import os
import sys
import time

from moonshape.planning.closing import AFTER_A_FAILURE, closing_lines
from moonshape.planning.plan import plan
from moonshape.config.load import load
from moonshape.config.studies import AccuraciesStudy, ImageStudy, PredictionsStudy, SimulationStudy
from moonshape.base.errors import InputError
from moonshape.planning.launch import SINCE, clear_stale_lock, code_digest, job_environment, one_of
from moonshape.planning import requests

try:
    CONFIG = load(config)
except InputError as error:
    sys.exit(f"Error: {error}")

PLANS = {name: plan(CONFIG.studies[name]) for name in CONFIG.named(ImageStudy)}
STARTED = time.time()
TARGETS = []  # what a plain call builds; each stage adds its own
ENV = "../envs/environment.yaml"

# The analysis rules also build results/<study>/partial/, from the runs that have finished so far.
PARTIAL = "(?:/partial)?"

os.environ.update(job_environment())
if workflow.is_main_process:
    clear_stale_lock()


wildcard_constraints:
    study=one_of(CONFIG.studies) + PARTIAL,


def name_of(wildcards):
    return wildcards.study.split("/")[0]


def study_of(wildcards):
    return CONFIG.studies[name_of(wildcards)]


def tasks_of(wildcards):
    runs = PLANS[wildcards.study]
    return runs.jobs[wildcards.job] if "job" in wildcards.keys() else [runs.task_for(wildcards.model)]


def weights_of(wildcards):
    return sorted({ancient(task.weights) for task in tasks_of(wildcards) if task.weights})


def dumps_of(study):
    return [f"results/{study}/runs/{run}.npz" for run in PLANS[study].tasks] if study in PLANS else []


def asks_for_gpu(rulename):
    return bool(workflow.get_rule(rulename).resources["gpu"].value)


def training_megabytes(wildcards, attempt, rulename):
    return requests.megabytes(tasks_of(wildcards), asks_for_gpu(rulename), attempt)


def training_minutes(wildcards, input, attempt, rulename):
    return requests.minutes(tasks_of(wildcards), input.images, asks_for_gpu(rulename), attempt)


def has_predictions(wildcards):
    return not isinstance(study_of(wildcards), AccuraciesStudy)


def analysis_source(wildcards):
    return f"results/{wildcards.study}/" + (
        "predictions.npz" if has_predictions(wildcards) else "imported.parquet"
    )


def analysis_memory(wildcards, input, attempt):
    return int(attempt * (2000 + 3 * input.size_mb))
