from pathlib import Path

from moonshape.analysis.results import load_study
from moonshape.base.logs import snakemake_job
from moonshape.pages.study import write_page

with snakemake_job(globals()) as job:
    write_page(load_study(Path(job.input.summary).parent), job.output.page, job.params.trained)
