# From a subset to predictions.npz. Finished training lives in store/, so a needless job costs a second.

from moonshape.planning.plan import HUB_WEIGHTS

TRAINED = one_of(PLANS)


rule weights:
    output:
        weights=HUB_WEIGHTS,
    log:
        "logs/weights/{architecture}.log",
    benchmark:
        "logs/weights/{architecture}.tsv"
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=30,
    shell:
        "python -m moonshape.train weights --architecture {wildcards.architecture:q} --output {output:q} --log {log:q}"


# One run, or a pack of `runs_per_job`.
rule train:
    input:
        images="results/{study}/subset/images.npy",
        samples="results/{study}/subset/samples.npz",
        weights=weights_of,
    output:
        receipt="results/{study}/jobs/{job}.json",
    log:
        "logs/{study}/train/{job}.log",
    benchmark:
        "logs/{study}/train/{job}.tsv"
    wildcard_constraints:
        study=TRAINED,
    conda:
        ENV
    threads: 1
    resources:
        gpu=0,  # asked of a scheduler, in slurm/config.yaml; local jobs find their own
        mem_mb=training_megabytes,
        runtime=training_minutes,
    params:
        tasks=lambda w: [task.to_json() for task in tasks_of(w)],
    shell:
        "python -m moonshape.train train --tasks {params.tasks:q} --study {wildcards.study} --gpus {resources.gpu}"
        " --images {input.images:q} --output {output.receipt:q} --log {log:q}"


rule dump:
    input:
        images="results/{study}/subset/images.npy",
        receipt=lambda w: f"results/{w.study}/jobs/{PLANS[w.study].job_of[w.run]}.json",
    output:
        dump="results/{study}/runs/{run}.npz",
    log:
        "logs/{study}/dump/{run}.log",
    benchmark:
        "logs/{study}/dump/{run}.tsv"
    wildcard_constraints:
        study=TRAINED,
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        task=lambda w: PLANS[w.study].tasks[w.run].to_json(),
    shell:
        "python -m moonshape.train dump --tasks {params.task:q} --receipt {input.receipt:q}"
        " --images {input.images:q} --output {output.dump:q} --log {log:q}"


rule gather:
    input:
        manifest="results/{study}/manifest.csv",
        record="results/{study}/subset.json",
        dumps=lambda w: dumps_of(w.study),
    output:
        predictions="results/{study}/predictions.npz",
    log:
        "logs/{study}/gather.log",
    benchmark:
        "logs/{study}/gather.tsv"
    wildcard_constraints:
        study=TRAINED,
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=8000,
        runtime=30,
    params:
        settings=lambda w: study_of(w).part(ImageStudy),
    script:
        "../workflow/scripts/gather.py"


# It has no inputs, because the Snakemake that is still training holds a lock on them.
use rule gather as gather_partial with:
    input:
        [],
    output:
        predictions="results/{study}/partial/predictions.npz",
    log:
        "logs/{study}/partial/gather.log",
    benchmark:
        "logs/{study}/partial/gather.tsv"
    params:
        settings=lambda w: study_of(w).part(ImageStudy),
        now=STARTED,  # the store changes unseen by Snakemake


rule export:
    input:
        images="results/{study}/subset/images.npy",
        weights=weights_of,
        predictions="results/{study}/predictions.npz",
    output:
        weights="results/{study}/models/{model}/model.safetensors",
        config="results/{study}/models/{model}/config.json",
        scores="results/{study}/models/{model}/scores.csv",
    log:
        "logs/{study}/export/{model}.log",
    benchmark:
        "logs/{study}/export/{model}.tsv"
    wildcard_constraints:
        study=TRAINED,
    conda:
        ENV
    resources:
        gpu=0,
        mem_mb=training_megabytes,
        runtime=training_minutes,
    params:
        task=lambda w: tasks_of(w)[0].to_json(),
        metric=lambda w: study_of(w).metric,
    script:
        "../workflow/scripts/export.py"


rule prune:
    input:
        images=expand("results/{study}/subset/images.npy", study=PLANS),
    log:
        "logs/prune.log",
    localrule: True
    conda:
        ENV
    params:
        tasks={study: [task.to_json() for task in runs.tasks.values()] for study, runs in PLANS.items()},
    script:
        "../workflow/scripts/prune.py"
