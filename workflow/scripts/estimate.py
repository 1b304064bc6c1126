from moonshape.base.logs import snakemake_job
from moonshape.estimate.report import write_estimates

with snakemake_job(globals()) as job:
    write_estimates(job.input.zoo, job.output.table, job.output.summary, job.output.png)
