from moonshape.base.step import step
from moonshape.config.import_keys import ImportedPredictions
from moonshape.imports.prediction_files import files_of, import_predictions

with step() as job:
    study = ImportedPredictions(**job.settings)
    job.reads(files_of(study))
    import_predictions(study).save(job.output[0])
