# The quick zoo: each backbone embeds each row once, and all the heads train together on those features.

from moonshape.planning.plan import HUB_ENCODER


rule encoder:
    output:
        update(HUB_ENCODER),
    log:
        "logs/encoders/{encoder}.log",
    benchmark:
        "logs/encoders/{encoder}.tsv"
    wildcard_constraints:
        encoder=one_of(INPUTS.encoders),
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=4000,
        runtime=30,
    params:
        name=lambda wildcards: INPUTS.encoders[wildcards.encoder],
    shell:
        'python "$MOONSHAPE_SCRIPTS/download_encoder.py" {params.name:q} {output:q} {log:q}'


rule embed:
    input:
        "results/{study}/{part}.json",
        INPUTS.networks,
        due("embed"),
    output:
        "results/{study}/{part}/features/{backbone}.json",
    log:
        "logs/{study}/embed/{part}-{backbone}.log",
    benchmark:
        "logs/{study}/embed/{part}-{backbone}.tsv"
    wildcard_constraints:
        study=TRAINED,
        part="subset|target",
    conda:
        ENV
    threads: NEEDS.embedding_threads
    resources:
        gpu=0,
        device=NEEDS.device,
        store_user=CALL.user,
        mem_mb=NEEDS.embedding_megabytes,
        runtime=NEEDS.embedding_minutes,
    params:
        order=order("embed"),
    shell:
        f'python "$MOONSHAPE_SCRIPTS/embed_rows.py" {STORE}'


# Groups that the source does not give. It also writes found.csv, which is no output: a user may correct it.
rule find:
    input:
        "results/{study}/subset.json",
        INPUTS.searched,
        due("find"),
    output:
        update("results/{study}/found.npz"),
        update("results/{study}/found.json"),
    log:
        "logs/{study}/find.log",
    benchmark:
        "logs/{study}/find.tsv"
    wildcard_constraints:
        study=TRAINED,
    conda:
        ENV
    threads: NEEDS.finding_threads
    resources:
        gpu=0,
        device=NEEDS.device,
        store_user=CALL.user,
        mem_mb=NEEDS.finding_megabytes,
        runtime=NEEDS.finding_minutes,
    params:
        order=order("find"),
    shell:
        f'python "$MOONSHAPE_SCRIPTS/find_groups.py" {STORE}'


rule heads:
    input:
        INPUTS.features,
        INPUTS.groups,
        due("heads"),
    output:
        "results/{study}/heads.json",
    log:
        "logs/{study}/heads.log",
    benchmark:
        "logs/{study}/heads.tsv"
    wildcard_constraints:
        study=TRAINED,
    conda:
        ENV
    threads: NEEDS.heads_threads
    resources:
        gpu=0,
        device=NEEDS.device,
        store_user=CALL.user,
        mem_mb=NEEDS.heads_megabytes,
        runtime=lambda wildcards, attempt: 30 * attempt,
    params:
        order=order("heads"),
    shell:
        f'python "$MOONSHAPE_SCRIPTS/train_heads.py" {STORE}'
