from pathlib import Path

from moonshape.base.logs import snakemake_job
from moonshape.formats.subset import Subset
from moonshape.formats.task import Task
from moonshape.train.store import prune

with snakemake_job(globals()) as job:
    for (study, tasks), images in zip(job.params.tasks.items(), job.input.images, strict=True):
        subset = Subset.open(Path(images).parent)
        removed = list(prune(study, {Task.from_json(task).run.key(subset) for task in tasks}))
        print(f"{study}: removed {len(removed)} runs that its settings no longer use")
