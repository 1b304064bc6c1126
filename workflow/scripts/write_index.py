from moonshape.base.install import RESULTS
from moonshape.base.step import step
from moonshape.pages.index import write_index

with step() as job:
    job.reads(RESULTS.glob("*/summary.json"))  # it also lists the studies of other configs
    write_index([file for file in job.input if file.endswith("summary.json")], job.output[0])
