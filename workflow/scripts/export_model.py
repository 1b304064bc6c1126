from pathlib import Path

from moonshape.base.files import read_json
from moonshape.base.sheets import write_csv
from moonshape.base.step import step
from moonshape.export.model_files import export
from moonshape.export.scores import both_scores
from moonshape.formats.predictions import Zoo
from moonshape.planning.study_jobs import stored_zoo

with step() as job:
    stored, model, folder = stored_zoo(job), job.settings["model"], Path(job.output[0]).parent
    logits = export(stored, model, read_json(job.folder / "subset.json"), folder, job.device)
    scores = both_scores(Zoo.load(job.input[0]), stored, model, logits, job.settings["study"].get("metric"))
    write_csv(folder / "scores.csv", scores)
    print(scores.iloc[:, :5].to_string(index=False))
