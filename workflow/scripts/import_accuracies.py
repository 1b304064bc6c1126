from moonshape.base.logs import snakemake_job
from moonshape.base.sheets import write_csv
from moonshape.config.import_keys import ImportedAccuracies
from moonshape.imports.accuracy_tables import import_accuracies

with snakemake_job(globals()) as job:
    write_csv(job.output.table, import_accuracies(ImportedAccuracies.model_validate_json(job.params.source)))
