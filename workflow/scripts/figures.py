from moonshape.base.logs import snakemake_job
from moonshape.figures.figure_files import write_study_figures

with snakemake_job(globals()) as job:
    write_study_figures(job.input.summaries[0], job.output.pngs, job.output.details, job.params.images)
