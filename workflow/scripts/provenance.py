from moonshape.base.files import write_json
from moonshape.base.logs import snakemake_job
from moonshape.planning.provenance import provenance

with snakemake_job(globals()) as job:
    write_json(job.output.record, provenance(job.params.settings, job.input.dumps))
