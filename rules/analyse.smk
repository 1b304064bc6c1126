# From predictions to tables, the verdict and the pages.

from moonshape.config.analysis_keys import Analysis


rule accuracy:
    input:
        source=analysis_source,
    output:
        table="results/{study}/accuracy.csv",
    log:
        "logs/{study}/accuracy.log",
    benchmark:
        "logs/{study}/accuracy.tsv"
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=analysis_memory,
        runtime=10,
    params:
        settings=lambda w: study_of(w).part(Analysis),
        train_shares=lambda w: None if has_predictions(w) else study_of(w).train_shares,
        code=code_digest("analysis"),
    script:
        "../workflow/scripts/accuracy.py"


rule agreement:
    input:
        zoo="results/{study}/predictions.npz",
    output:
        matrices="results/{study}/agreement.npz",
    log:
        "logs/{study}/agreement.log",
    benchmark:
        "logs/{study}/agreement.tsv"
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=analysis_memory,
        runtime=30,
    params:
        code=code_digest("analysis"),
    script:
        "../workflow/scripts/agreement.py"


rule summary:
    input:
        source=analysis_source,
        table="results/{study}/accuracy.csv",
        matrices=branch(has_predictions, "results/{study}/agreement.npz"),
    output:
        summary="results/{study}/summary.json",
    log:
        "logs/{study}/summary.log",
    benchmark:
        "logs/{study}/summary.tsv"
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=analysis_memory,
        runtime=30,
    params:
        name=name_of,
        settings=lambda w: study_of(w).part(Analysis),
        test_size=lambda w: None if has_predictions(w) else study_of(w).test_size,
        code=code_digest("analysis"),
    script:
        "../workflow/scripts/summary.py"


rule diagnosis:
    input:
        table="results/{study}/accuracy.csv",
        summary="results/{study}/summary.json",
        estimates=branch(
            has_predictions,
            [
                f"results/{{study}}/{name}"
                for name in ("estimates.csv", "estimates.json", "figures/estimates.png")
            ],
        ),
    output:
        page="results/{study}/diagnosis.html",
    log:
        "logs/{study}/diagnosis.log",
    benchmark:
        "logs/{study}/diagnosis.tsv"
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        trained=lambda w: isinstance(study_of(w), ImageStudy),
        code=code_digest("analysis", "pages"),
    script:
        "../workflow/scripts/diagnosis.py"


rule index:
    input:
        summaries=expand("results/{study}/summary.json", study=CONFIG.studies),
        tables=expand("results/{study}/accuracy.csv", study=CONFIG.studies),
    output:
        page="results/index.html",
    log:
        "logs/index.log",
    benchmark:
        "logs/index.tsv"
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        code=code_digest("analysis", "pages"),
    script:
        "../workflow/scripts/index.py"


TARGETS += [*expand("results/{study}/diagnosis.html", study=CONFIG.studies), "results/index.html"]
