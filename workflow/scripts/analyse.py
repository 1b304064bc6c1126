from pathlib import Path

from moonshape.analysis.result_files import write_analysis
from moonshape.base.logs import snakemake_job
from moonshape.config.analysis_keys import Analysis

with snakemake_job(globals()) as job:
    settings = Analysis.model_validate_json(job.params.settings)
    folder = Path(job.input.source).parent
    write_analysis(folder, job.params.name, settings, job.params.train_shares, job.params.test_size)
