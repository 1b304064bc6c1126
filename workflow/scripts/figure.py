from moonshape.base.logs import snakemake_job
from moonshape.config.figure_keys import Figure
from moonshape.figures.figure_files import write_figure

with snakemake_job(globals()) as job:
    write_figure(job.output.png, Figure(**job.params.figure), job.input.summaries, job.params.images)
