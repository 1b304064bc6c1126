from moonshape.base.logs import snakemake_job
from moonshape.config.import_keys import ImportedPredictions
from moonshape.imports.prediction_files import import_predictions

with snakemake_job(globals()) as job:
    import_predictions(ImportedPredictions.model_validate_json(job.params.source)).save(
        job.output.predictions
    )
