from pathlib import Path

from moonshape.analysis.result_files import write_imported
from moonshape.base.logs import snakemake_job
from moonshape.config.import_keys import ImportedAccuracies
from moonshape.imports.accuracy_tables import import_accuracies

with snakemake_job(globals()) as job:
    table = import_accuracies(ImportedAccuracies.model_validate_json(job.params.source))
    write_imported(Path(job.output.table).parent, table)
