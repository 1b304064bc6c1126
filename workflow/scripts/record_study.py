from moonshape.base.files import write_json
from moonshape.base.step import step
from moonshape.config.load import load
from moonshape.planning.orders import Orders
from moonshape.planning.provenance import provenance
from moonshape.planning.tidying import tidy_study

with step() as job:
    name = job.settings["name"]
    orders = Orders(load({"run": name, "studies": {name: job.settings["study"]}}))
    write_json(job.output[0], provenance(name, orders))
    tidy_study(name, orders, job.call)
