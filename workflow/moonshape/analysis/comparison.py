"""Two studies on the same test rows, compared row by row."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from moonshape.analysis.picks import Pick, ScoredRows, second_half
from moonshape.analysis.results import Results
from moonshape.base.errors import InputError, some

Role = Literal["recommended", "id_pick"]


def compare(before: Results, after: Results, role: Role = "recommended") -> dict[str, Any]:
    """What the model of `after` gains over that of `before`, in points, with paired intervals.

    `role` says which model stands for each study. Rows are joined on `sample`, and those that chose either
    model are left out. The groups, the metric and the training shares are those of `before`.
    Returns the two `models`, the number of `rows`, and the intervals `worst_group`, `minority`, `majority`
    and `id`.
    """
    (models, outcomes) = zip(*(_outcomes(study, role) for study in (before, after)), strict=True)
    zoo = before.zoo
    assert zoo is not None and zoo.sample is not None
    first, second = (each.reindex(zoo.sample) for each in outcomes)
    shared = (first["label"].notna() & second["label"].notna()).to_numpy()
    if (relabelled := shared & (first["label"] != second["label"]).to_numpy()).any():
        raise InputError(
            f"The two studies label these rows differently: {some(zoo.sample[relabelled].tolist())}."
        )

    right = np.array([(each["right"] == 1).to_numpy() for each in (first, second)])
    test = ScoredRows(zoo, before.summary["metric"], before.summary["names"], right.T)
    if not all(side.within(shared).groups for side in test.sides):
        raise InputError(
            f"'{before.name}' and '{after.name}' share no test rows of the majority or of the minority."
        )
    old, new = (Pick(index, shared, np.array([], int)) for index in (0, 1))
    measures = {key: [test.measures[f"{key}_accuracy"]] for key in ("minority", "majority", "id")}
    measures["worst_group"] = [measure for _, measure in test.groups]
    gains = {
        key: test.gain(parts, new, old, luck=False) if parts else None for key, parts in measures.items()
    }
    return {"models": list(models), "rows": int(shared.sum()), **gains}


def _outcomes(study: Results, role: Role) -> tuple[str, pd.DataFrame]:
    """A study's model, and by sample the label and whether it is right, on rows that did not choose it."""
    zoo, pick = study.zoo, study.summary.get(role)
    if zoo is None or zoo.sample is None:
        raise InputError(
            f"'{study.name}' has no predictions with a `sample` id for each row, so it cannot be paired."
        )
    if not pick:
        raise InputError(
            f"'{study.name}' has no {role} model. If an earlier release built it, build it again."
        )
    if len(repeated := zoo.sample[pd.Index(zoo.sample).duplicated()]):
        raise InputError(f"'{study.name}' cannot be paired: these samples repeat: {some(repeated.tolist())}.")
    predicted = zoo.logits[zoo.model.tolist().index(pick["model"])].argmax(axis=1)
    table = pd.DataFrame({"label": zoo.classes[zoo.label], "right": predicted == zoo.label}, zoo.sample)
    return pick["model"], table[zoo.label >= 0 if pick["all_rows"] else second_half(zoo)]
