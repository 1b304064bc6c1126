# The checked config, and the names that the stages' rules share.

from moonshape.config.studies import AccuraciesStudy, PredictionsStudy, SimulationStudy
from moonshape.planning.inputs import Inputs
from moonshape.planning.launch import Call, one_of

CALL = Call(workflow, config)
CONFIG, PLANS, NEEDS, INPUTS = CALL.orders.config, CALL.orders.plans, CALL.resources, Inputs(CALL.orders)
due, order = CALL.due, CALL.order

ENV = "../envs/environment.yaml"
TRAINED = one_of(PLANS)
WITH_PREDICTIONS = one_of(filter(CALL.orders.has_predictions, CONFIG.studies))
PARTIAL = "(?:/partial)?"  # the analysis rules also build results/<study>/partial/

# Scripts are run by `shell`, since `script` reruns a job whenever its file is touched, and fails where
# Python's path has a space. ORDER and FILES are their command line, and STORE that of a job on a device.
ORDER = "--order {params.order:q} --log {log:q} --threads {threads} --output {output:q}"
FILES = f"{ORDER} --input {{input:q}}"
STORE = f"{ORDER} --device {{resources.device}} --user {{resources.store_user:q}}"


wildcard_constraints:
    study=WITH_PREDICTIONS + PARTIAL,


def awaited_target(wildcards):
    """New target rows rerun no `train` job. But Snakemake skips even a due job behind an `ancient` input."""
    files = INPUTS.target_in_passing(wildcards)
    return files if CALL.is_due("train", wildcards) else ancient(files)


def reported(path, caption, label, category="{study}", **keys):
    caption = f"../workflow/report/{caption}.rst"
    return report(path, caption=caption, category=category, labels={"figure": label}, **keys)


def study_figures(*kinds, flag=lambda output: output):
    """These kinds stand in figures/. Which others the data allows is known only later: they go in details/."""
    folder = "results/{study}/figures"
    details = flag(directory(f"{folder}/details"))
    return {
        "pngs": [reported(flag(f"{folder}/{kind}.png"), f"figures/{kind}", kind) for kind in kinds],
        "pdfs": [flag(f"{folder}/{kind}.pdf") for kind in kinds],
        "details": reported(details, "any-figure", "{kind}", patterns=["{kind}.png"]),
    }
