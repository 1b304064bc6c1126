"""The start of each job that works on a whole study's models."""

from moonshape.base.step import Step
from moonshape.config.studies import trained_study
from moonshape.formats.subset import SAMPLES
from moonshape.planning.plan import plan
from moonshape.zoo.stored_zoo import StoredZoo


def stored_zoo(job: Step, partial: bool = False) -> StoredZoo:
    """Plan the job's study again, and open its rows. A `partial` zoo has no target rows."""
    study, home = trained_study(job.settings["study"]), job.folder.parent if partial else job.folder
    runs, parts = plan(study), ["subset", *(["target"] if study.target and not partial else [])]
    job.reads(home / part / SAMPLES for part in parts)
    job.reads({task.weights for task in runs.tasks.values() if task.weights})
    job.reads(backbone.weights for backbone in runs.backbones.values() if backbone.weights)
    return StoredZoo(runs, home, with_target=len(parts) > 1)
