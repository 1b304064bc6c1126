from moonshape.base.files import write_json
from moonshape.base.step import step
from moonshape.heads.quick_zoo import complete_heads
from moonshape.planning.study_jobs import stored_zoo

with step() as job:
    zoo = stored_zoo(job)
    complete_heads(zoo.heads, zoo.subset, job.device)
    job.reads(group.file for group in zoo.heads)
    write_json(job.output[0], {"heads": [str(group.folder) for group in zoo.heads]})
