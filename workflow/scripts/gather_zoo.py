from moonshape.base.errors import InputError
from moonshape.base.files import read_json, write_json
from moonshape.base.receipts import objection
from moonshape.base.step import step
from moonshape.planning.study_jobs import stored_zoo
from moonshape.zoo.gather import gather

with step() as job:
    order = job.settings.get("subset")  # only a partial zoo has it, since no rule has built its inputs
    if order and (why := objection(order["receipt"], order)):
        raise InputError(f"{job.folder.parent.name} has not started yet: its rows are not drawn ({why}).")
    home = job.folder.parent if order else job.folder
    job.reads([home / "subset.json"])
    stored = stored_zoo(job, partial=bool(order))
    zoo, runs = gather(stored, read_json(home / "subset.json"), partial=bool(order))
    job.reads(stored.files())
    zoo.save(job.output[0])
    write_json(
        job.folder / "training.json", {"runs": runs, "store": [str(e.folder) for e in stored.entries()]}
    )
