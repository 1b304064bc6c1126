from pathlib import Path

from moonshape.base.logs import snakemake_job
from moonshape.config.data_keys import ImageData
from moonshape.data.build import build_subset

with snakemake_job(globals()) as job:
    data = ImageData.model_validate_json(job.params.data)
    downloaded = Path(job.input.download).with_suffix("") if job.input.download else None
    build_subset(data, Path(job.output.manifest).parent, job.threads, downloaded)
