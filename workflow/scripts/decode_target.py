from moonshape.base.files import read_json, write_json
from moonshape.base.step import step
from moonshape.config.studies import ImageStudy
from moonshape.data.build import build_target
from moonshape.data.images import Decoding

with step() as job:
    study, decoding = ImageStudy(**job.settings), Decoding.from_dict(read_json(job.input[0])["decoding"])
    assert study.target
    rows = build_target(study.target, study, decoding, job.folder / "target", job.threads, job.reads)
    write_json(job.output[0], {"rows": rows})
