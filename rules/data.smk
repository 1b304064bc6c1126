# From a source to decoded images. A job that fails, as without its drive, leaves what it had built before:
# outputs are marked `update`, and the images are none, since Snakemake would copy them for that.

from moonshape.datasets import PUBLISHED
from moonshape.planning.inputs import DOWNLOAD


rule download:
    input:
        CALL.download_if_gone,
    output:
        DOWNLOAD,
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
    shell:
        'python "$MOONSHAPE_SCRIPTS/download_dataset.py" {wildcards.dataset} {output:q} {log:q}'


rule subset:
    input:
        INPUTS.download,
        due("subset"),
    output:
        update("results/{study}/subset.json"),
        update("results/{study}/manifest.csv"),
    log:
        "logs/{study}/subset.log",
    benchmark:
        "logs/{study}/subset.tsv"
    wildcard_constraints:
        study=TRAINED,
    conda:
        ENV
    threads: NEEDS.decoding_threads
    resources:
        mem_mb=NEEDS.decoding_megabytes,
        runtime=lambda wildcards, attempt: 60 * attempt,
    params:
        order=order("subset"),
    shell:
        f'python "$MOONSHAPE_SCRIPTS/draw_subset.py" {FILES}'


rule target:
    input:
        "results/{study}/subset.json",
        due("target"),
    output:
        update("results/{study}/target.json"),
    log:
        "logs/{study}/target.log",
    benchmark:
        "logs/{study}/target.tsv"
    wildcard_constraints:
        study=TRAINED,
    conda:
        ENV
    threads: NEEDS.decoding_threads
    resources:
        mem_mb=NEEDS.decoding_megabytes,
        runtime=lambda wildcards, attempt: 60 * attempt,
    params:
        order=order("target"),
    shell:
        f'python "$MOONSHAPE_SCRIPTS/decode_target.py" {FILES}'
