from pathlib import Path

from moonshape.base.logs import snakemake_job
from moonshape.base.sheets import write_csv
from moonshape.formats.predictions import Zoo
from moonshape.formats.subset import Subset
from moonshape.formats.task import Task
from moonshape.train.export import export
from moonshape.zoo.rescore import both_scores

with snakemake_job(globals()) as job:
    task, subset = Task.from_json(job.params.task), Subset.open(Path(job.input.images).parent)
    logits = export(task, subset, job.wildcards.study, job.resources.gpu > 0, Path(job.output.weights).parent)
    scores = both_scores(Zoo.load(job.input.predictions), job.wildcards.model, logits, job.params.metric)
    write_csv(job.output.scores, scores)
    print(scores.iloc[:, :5].to_string(index=False))
