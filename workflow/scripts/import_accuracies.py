from moonshape.analysis.result_files import write_imported
from moonshape.base.step import step
from moonshape.config.import_keys import ImportedAccuracies
from moonshape.imports.accuracy_tables import import_accuracies, tables_of

with step() as job:
    study = ImportedAccuracies(**job.settings)
    job.reads(tables_of(study))
    write_imported(job.folder, import_accuracies(study))
