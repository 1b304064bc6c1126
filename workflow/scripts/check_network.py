from moonshape.base.files import write_json
from moonshape.base.step import step
from moonshape.train.network import check_network

with step() as job:
    network = job.settings["network"]
    job.reads(filter(None, [network["weights"]]))
    check_network(**network)
    write_json(job.output[0], network)
