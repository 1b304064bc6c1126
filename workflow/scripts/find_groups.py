from joblib import parallel_config
from threadpoolctl import threadpool_limits

from moonshape.base.step import step
from moonshape.config.data_keys import GivenGroups, RowData
from moonshape.formats.subset import SAMPLES
from moonshape.formats.table_rows import open_rows
from moonshape.formats.task import Backbone
from moonshape.hidden.row_components import RowComponents
from moonshape.hidden.stage import find_groups

# The cores go to the search's folds, and not to BLAS, whose rounding depends on their number.
with step() as job, parallel_config("threading", n_jobs=job.threads), threadpool_limits(1, "blas"):
    settings, groups = job.settings, GivenGroups(**job.settings["given"]).groups
    backbones = [Backbone(**each) for each in settings["backbones"]]
    job.reads(filter(None, [job.folder / "subset" / SAMPLES, groups, *(each.weights for each in backbones)]))
    rows = open_rows(job.folder / "subset")
    components = RowComponents(rows, backbones, job.device)
    find_groups(job.folder, rows, RowData(**settings["rows"]), groups, components, settings["looks_within"])
    job.reads(file for stored in components.used for file in sorted(stored.values.used))
