"""The entry point of the rules `weights`, `train` and `dump`.

They are shell rules, because Snakemake reruns a script whenever its file is touched.
"""

import argparse
from pathlib import Path

from moonshape.base.files import write_json
from moonshape.base.logs import logged
from moonshape.formats.subset import Subset
from moonshape.formats.task import Task
from moonshape.train.dumps import write_dump
from moonshape.train.job import train
from moonshape.train.store import StoredRun

parser = argparse.ArgumentParser("python -m moonshape.train")
parser.add_argument("rule", choices=["weights", "train", "dump"])
parser.add_argument("--architecture")
parser.add_argument("--tasks", nargs="+", type=Task.from_json)
parser.add_argument("--images", type=Path)
parser.add_argument("--receipt", type=Path)
parser.add_argument("--study")
parser.add_argument("--gpus", type=int, default=0, help="as granted by a scheduler")
parser.add_argument("--output", required=True)
parser.add_argument("--log", required=True)
job = parser.parse_args()

with logged(job.log):
    if job.rule == "weights":
        from moonshape.train.network import download_weights

        download_weights(job.architecture, job.output)
    elif job.rule == "train":
        runs = train(job.tasks, Subset.open(job.images.parent), job.study, job.gpus > 0)
        write_json(job.output, {"runs": {run.task.name: str(run.folder) for run in runs}})
    else:
        write_dump(StoredRun(job.tasks[0], Subset.open(job.images.parent)), job.output, job.receipt)
