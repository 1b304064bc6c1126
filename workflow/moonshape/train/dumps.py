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
    subset, is_test = run.subset, run.subset.split[run.subset.scored] == TEST
    logits = np.array([run.logits(step, subset.ids[subset.scored])[is_test] for step in run.stops])
    records = [run.used[step].record or {} for step in run.stops]
    dump = {
        "key": run.folder.name,
        "duration": run.task.durations,
        "sample": subset.sample[subset.split == TEST],
        "logits": with_untrained(logits, subset.trained_classes, len(subset.classes)),
        "trained_with": [json.dumps(record["trained_with"]) for record in records],
    }
    write_arrays(path, dump)
