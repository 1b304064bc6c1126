from moonshape.analysis.agreement import write_agreement
from moonshape.base.logs import snakemake_job
from moonshape.formats.predictions import Zoo

with snakemake_job(globals()) as job:
    write_agreement(job.output.matrices, Zoo.load(job.input.zoo))
