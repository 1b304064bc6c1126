from pathlib import Path

from moonshape.base.step import step
from moonshape.config.data_keys import ImageData, TableData
from moonshape.data.build import build_subset
from moonshape.data.table_subset import build_table

with step() as job:
    if "table" in job.settings:
        job.reads([job.settings["table"]])
        build_table(TableData(**job.settings), job.folder)
    else:
        downloaded = Path(job.input[0]).with_suffix("") if job.input else None
        build_subset(ImageData(**job.settings), job.folder, job.threads, downloaded, job.reads)
