from pathlib import Path

from moonshape.base.logs import snakemake_job
from moonshape.config.studies import ImageStudy
from moonshape.planning.plan import plan
from moonshape.zoo.gather import gather_study

with snakemake_job(globals()) as job:
    runs = plan(ImageStudy.model_validate_json(job.params.settings))
    gather_study(runs, Path("results", job.wildcards.study), job.input.get("dumps")).save(
        job.output.predictions
    )
