from moonshape.analysis.result_files import write_summary
from moonshape.base.logs import snakemake_job
from moonshape.config.analysis_keys import Analysis

with snakemake_job(globals()) as job:
    settings = Analysis.model_validate_json(job.params.settings)
    write_summary(job.output.summary, job.params.name, job.input.source, settings, job.params.test_size)
