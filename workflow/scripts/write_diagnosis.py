from moonshape.analysis.results import load_study
from moonshape.base.step import step
from moonshape.pages.study import write_page

with step() as job:
    write_page(load_study(job.folder), job.output[0], job.settings["trained"])
