# Every way to a study's predictions.npz.


# It scores the heads on the stored features, and takes whole networks' logits from the store.
rule gather:
    input:
        INPUTS.models,
        due("gather"),
    output:
        "results/{study}/predictions.npz",
    log:
        "logs/{study}/gather.log",
    benchmark:
        "logs/{study}/gather.tsv"
    wildcard_constraints:
        study=TRAINED,
    localrule: True
    conda:
        ENV
    threads: NEEDS.heads_threads
    resources:
        mem_mb=NEEDS.zoo_megabytes,
        runtime=30,
    params:
        order=order("gather"),
    shell:
        f'python "$MOONSHAPE_SCRIPTS/gather_zoo.py" {ORDER}'


# It has no inputs, because the Snakemake that is still training holds a lock on them.
use rule gather as gather_partial with:
    input:
        due("gather_partial"),
    output:
        "results/{study}/partial/predictions.npz",
    log:
        "logs/{study}/partial/gather.log",
    benchmark:
        "logs/{study}/partial/gather.tsv"
    params:
        order=order("gather_partial"),


rule simulate:
    input:
        due("simulate"),
    output:
        "results/{study}/predictions.npz",
    log:
        "logs/{study}/simulate.log",
    benchmark:
        "logs/{study}/simulate.tsv"
    wildcard_constraints:
        study=one_of(CONFIG.named(SimulationStudy)),
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=3000,
        runtime=30,
    params:
        order=order("simulate"),
    shell:
        f'python "$MOONSHAPE_SCRIPTS/simulate_zoo.py" {FILES}'


rule import_predictions:
    input:
        due("import_predictions"),
    output:
        update("results/{study}/predictions.npz"),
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
        mem_mb=NEEDS.import_megabytes,
        runtime=30,
    params:
        order=order("import_predictions"),
    shell:
        f'python "$MOONSHAPE_SCRIPTS/import_predictions.py" {FILES}'
