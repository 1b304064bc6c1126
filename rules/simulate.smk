# The Gaussian simulation: a whole zoo of linear models in one job.

from moonshape.config.simulation_keys import Simulation


rule simulate:
    input:
        since=SINCE,
    output:
        predictions="results/{study}/predictions.npz",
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
        mem_mb=4000,
        runtime=30,
    params:
        settings=lambda w: study_of(w).part(Simulation),
        code=code_digest("zoo"),
    script:
        "../workflow/scripts/simulate.py"
