from moonshape.base.logs import snakemake_job
from moonshape.pages.index import write_index

with snakemake_job(globals()) as job:
    write_index(job.input.summaries, job.output.page)
