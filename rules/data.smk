# From a source to a subset, and from the user's predictions or accuracies to ours.

from moonshape.config.data_keys import ImageData
from moonshape.config.import_keys import ImportedAccuracies
from moonshape.config.import_keys import ImportedPredictions
from moonshape.data.listing import file_stamp, source_stamp
from moonshape.datasets import PUBLISHED

# The files lie in the folder of the same name. They are no outputs, so Snakemake never deletes them.
DOWNLOAD = "resources/datasets/{dataset}.json"


rule download:
    output:
        receipt=DOWNLOAD,
    log:
        "logs/datasets/{dataset}.log",
    benchmark:
        "logs/datasets/{dataset}.tsv"
    wildcard_constraints:
        dataset=one_of(PUBLISHED),
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=120,
    script:
        "../workflow/scripts/download.py"


# Stamps in `params` stand in for inputs: they also notice a removed file, or one replaced by an older copy.
rule subset:
    input:
        since=SINCE,
        download=lambda w: DOWNLOAD.format(dataset=study_of(w).dataset) if study_of(w).needs_download else [],
    output:
        manifest="results/{study}/manifest.csv",
        images="results/{study}/subset/images.npy",
        samples="results/{study}/subset/samples.npz",
        record="results/{study}/subset.json",
    log:
        "logs/{study}/subset.log",
    benchmark:
        "logs/{study}/subset.tsv"
    wildcard_constraints:
        study=one_of(CONFIG.named(ImageStudy)),
    conda:
        ENV
    threads: lambda w: os.cpu_count() if study_of(w).dataset in (None, *PUBLISHED) else 1
    resources:
        mem_mb=lambda w, attempt: 8000 * attempt,
        runtime=lambda w, attempt: 60 * attempt,
    params:
        data=lambda w: study_of(w).part(ImageData),
        files=lambda w: source_stamp(study_of(w).part(ImageData)),
    script:
        "../workflow/scripts/subset.py"


rule import_predictions:
    input:
        since=SINCE,
    output:
        predictions="results/{study}/predictions.npz",
    log:
        "logs/{study}/import_predictions.log",
    benchmark:
        "logs/{study}/import_predictions.tsv"
    wildcard_constraints:
        study=one_of(CONFIG.named(PredictionsStudy)),
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=8000,
        runtime=30,
    params:
        source=lambda w: study_of(w).part(ImportedPredictions),
        file=lambda w: file_stamp([str(study_of(w).predictions)]),
        code=code_digest("imports"),
    script:
        "../workflow/scripts/import_predictions.py"


rule import_accuracies:
    input:
        since=SINCE,
    output:
        sheet="results/{study}/imported.csv",
        table="results/{study}/imported.parquet",
    log:
        "logs/{study}/import_accuracies.log",
    benchmark:
        "logs/{study}/import_accuracies.tsv"
    wildcard_constraints:
        study=one_of(CONFIG.named(AccuraciesStudy)),
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        source=lambda w: study_of(w).part(ImportedAccuracies),
        file=lambda w: file_stamp([str(study_of(w).accuracies)]),
        code=code_digest("imports"),
    script:
        "../workflow/scripts/import_accuracies.py"
