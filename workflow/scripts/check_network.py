from moonshape.base.files import write_json
from moonshape.base.step import step
from moonshape.train.network import build_network, check_network

with step() as job:
    network = job.settings["network"]
    job.reads(filter(None, [network["weights"]]))
    check_network(**network)
    tensors = build_network(network["architecture"], network["image_size"], 2, None, 0).state_dict().values()
    write_json(job.output[0], network | {"bytes": sum(tensor.nbytes for tensor in tensors)})
