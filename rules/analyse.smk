# From predictions to tables, the verdict and the pages.

from moonshape.config.analysis_keys import Analysis


# It also writes the files that only some studies have, such as agreement.npz. summary.json is written last.
rule analyse:
    input:
        source=analysis_source,
    output:
        sheet="results/{study}/accuracy.csv",
        table="results/{study}/accuracy.parquet",
        summary="results/{study}/summary.json",
    log:
        "logs/{study}/analyse.log",
    benchmark:
        "logs/{study}/analyse.tsv"
    localrule: True
    conda:
        ENV
    resources:
        mem_mb=analysis_memory,
        runtime=30,
    params:
        name=name_of,
        settings=lambda w: study_of(w).part(Analysis),
        train_shares=lambda w: None if has_predictions(w) else study_of(w).train_shares,
        test_size=lambda w: None if has_predictions(w) else study_of(w).test_size,
        code=code_digest("analysis"),
    script:
        "../workflow/scripts/analyse.py"


rule diagnosis:
    input:
        table="results/{study}/accuracy.parquet",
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
        tables=expand("results/{study}/accuracy.parquet", study=CONFIG.studies),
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
