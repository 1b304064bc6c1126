from moonshape.base.step import step
from moonshape.estimate.report import write_estimates

with step() as job:
    write_estimates(job.input[0], *job.output[:3])
