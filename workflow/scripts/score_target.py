from moonshape.base.files import write_json
from moonshape.base.step import step
from moonshape.config.architectures import file_name
from moonshape.planning.study_jobs import stored_zoo
from moonshape.train.complete import complete
from moonshape.train.goal import Goal

with step() as job:
    zoo = stored_zoo(job)
    tasks = [run.task for run in zoo.runs if file_name(run.task.run.architecture) == job.settings["network"]]
    runs = complete(tasks, zoo.subset, Goal(zoo.selections, job.keeps_weights), job.device)
    for run in runs:
        for stop in run.stops:
            run.logits(stop, zoo.ids)
        job.reads(run.files())
    write_json(job.output[0], {"runs": {run.task.name: str(run.folder) for run in runs}})
