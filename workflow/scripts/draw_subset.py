from pathlib import Path

from moonshape.base.step import step
from moonshape.config.data_keys import ImageData
from moonshape.data.build import build_subset

with step() as job:
    downloaded = Path(job.input[0]).with_suffix("") if job.input else None
    build_subset(ImageData(**job.settings), job.folder, job.threads, downloaded, job.reads)
