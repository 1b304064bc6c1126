"""A run's prediction dump: its logits of the test rows, for people and other programs. No stage reads it."""

import json
from pathlib import Path

import numpy as np

from moonshape.base.files import write_arrays
from moonshape.formats.linear_heads import with_untrained
from moonshape.formats.splits import TEST
from moonshape.store.stored_run import StoredRun


def write_dump(run: StoredRun, path: Path) -> None:
    """Write each duration's logits, which are NaN if it diverged, with the rows' names and how it trained."""
    subset, logits = run.subset, []
    every, test = subset.ids[subset.scored], subset.ids[subset.split == TEST]  # the test rows come first
    for step in run.stops:
        logits.append(run.logits(step, every if run.scored(step, every) else test)[: len(test)])
    records = [run.used[step].record or {} for step in run.stops]
    dump = {
        "key": run.folder.name,
        "duration": run.task.durations,
        "sample": subset.sample[subset.split == TEST],
        "logits": with_untrained(np.array(logits), subset.trained_classes, len(subset.classes)),
        "trained_with": [json.dumps(record["trained_with"]) for record in records],
    }
    write_arrays(path, dump)
