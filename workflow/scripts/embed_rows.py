from moonshape.base.files import write_json
from moonshape.base.step import step
from moonshape.formats.subset import SAMPLES
from moonshape.formats.table_rows import open_rows
from moonshape.formats.task import Backbone
from moonshape.train.embedding import embed

with step() as job:
    backbone, folder = Backbone(**job.settings["backbone"]), job.folder / job.settings["part"]
    job.reads(filter(None, [folder / SAMPLES, backbone.weights]))
    if backbone.is_fitted:
        job.reads([job.folder / "subset" / SAMPLES])
    stored = embed(backbone, open_rows(folder), open_rows(job.folder / "subset"), job.device)
    job.reads([*sorted(stored.values.used), *stored.folder.glob(stored.encoding_file.name)])
    write_json(job.output[0], {"features": str(stored.folder)})
