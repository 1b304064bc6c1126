from moonshape.base.step import step
from moonshape.config.figure_keys import Figure
from moonshape.figures.figure_files import write_figure
from moonshape.planning.tidying import tidy_sweep

with step() as job:
    summaries = [file for file in job.input if file.endswith("summary.json")]
    write_figure(job.output[0], Figure(**job.settings["figure"]), summaries, job.settings["images"])
    if name := job.settings.get("sweep"):
        tidy_sweep(name, job.settings["figure"]["studies"], job.output, job.call)
