from pathlib import Path

from moonshape.base.files import write_json
from moonshape.base.logs import snakemake_job
from moonshape.datasets import PUBLISHED, fetch

with snakemake_job(globals()) as job:
    origin = fetch(PUBLISHED[job.wildcards.dataset], Path(job.output.receipt).with_suffix(""))
    write_json(job.output.receipt, {"origin": origin})
