# Fine-tuning. Finished training lives in store/, so a needless job costs under a second.
# `gpu` is what a job asks of a scheduler, in slurm/config.yaml; local jobs find their own.

from moonshape.planning.plan import HUB_WEIGHTS
from moonshape.train import compiling

COMPILE = f"{compiling.SETTING}={{resources.compile}}"


rule weights:
    output:
        update(HUB_WEIGHTS),
    log:
        "logs/weights/{architecture}.log",
    benchmark:
        "logs/weights/{architecture}.tsv"
    wildcard_constraints:
        architecture=one_of(INPUTS.architectures),
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=30,
    params:
        architecture=lambda wildcards: INPUTS.architectures[wildcards.architecture],
    shell:
        'python "$MOONSHAPE_SCRIPTS/download_weights.py" {params.architecture:q} {output:q} {log:q}'


# A network that cannot run at the study's size is refused here, once.
rule check:
    input:
        INPUTS.checked_weights,
        due("check"),
    output:
        "results/{study}/networks/{network}.json",
    log:
        "logs/{study}/check/{network}.log",
    benchmark:
        "logs/{study}/check/{network}.tsv"
    wildcard_constraints:
        study=TRAINED,
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=10,
    params:
        order=order("check"),
    shell:
        f'python "$MOONSHAPE_SCRIPTS/check_network.py" {FILES}'


# One run, or a pack of `runs_per_job`, with its dump in runs/. Its log and timing are kept in the store.
rule train:
    input:
        "results/{study}/subset.json",
        INPUTS.networks,
        INPUTS.groups,
        due("train"),
        awaited_target,
    output:
        "results/{study}/jobs/{job}.json",
    log:
        "logs/{study}/train/{job}.log",
    wildcard_constraints:
        study=TRAINED,
    conda:
        ENV
    threads: NEEDS.training_threads
    resources:
        gpu=0,
        device=NEEDS.device,
        compile=NEEDS.compile,
        store_user=CALL.user,
        weights=NEEDS.weights,
        mem_mb=NEEDS.training_megabytes,
        runtime=NEEDS.training_minutes,
    params:
        order=order("train"),
    shell:
        f'{COMPILE} python "$MOONSHAPE_SCRIPTS/train_runs.py" {STORE} --weights {{resources.weights}}'


# The target rows, by the stored weights of all the runs of one architecture.
rule score:
    input:
        "results/{study}/target.json",
        INPUTS.trained,
        due("score"),
    output:
        "results/{study}/target/scores/{network}.json",
    log:
        "logs/{study}/score/{network}.log",
    benchmark:
        "logs/{study}/score/{network}.tsv"
    wildcard_constraints:
        study=TRAINED,
    conda:
        ENV
    threads: NEEDS.scoring_threads
    resources:
        gpu=0,
        device=NEEDS.device,
        compile=NEEDS.compile,
        store_user=CALL.user,
        weights=NEEDS.weights,
        mem_mb=NEEDS.training_megabytes,
        runtime=NEEDS.training_minutes,
    params:
        order=order("score"),
    shell:
        f'{COMPILE} python "$MOONSHAPE_SCRIPTS/score_target.py" {STORE} --weights {{resources.weights}}'
