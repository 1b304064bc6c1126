from moonshape.base.files import write_json
from moonshape.base.step import step
from moonshape.formats.subset import SAMPLES, Subset
from moonshape.formats.task import Backbone
from moonshape.train.embedding import embed

with step() as job:
    backbone, folder = Backbone(**job.settings["backbone"]), job.folder / job.settings["part"]
    job.reads(filter(None, [folder / SAMPLES, backbone.weights]))
    stored = embed(backbone, Subset.open(folder), job.device)
    job.reads(sorted(stored.values.used))
    write_json(job.output[0], {"features": str(stored.folder)})
