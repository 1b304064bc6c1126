from moonshape.base.step import step
from moonshape.figures.figure_files import write_study_figures

with step() as job:
    promised = [file for file in job.output if file.endswith(".png")]
    write_study_figures(job.input[0], promised, job.output[-1], job.settings["images"])
