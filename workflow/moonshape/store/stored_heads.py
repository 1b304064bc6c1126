"""The heads of one algorithm on one set of features, in the store. They keep their weights."""

from collections.abc import Sequence

from moonshape.algorithms.lesson import Lesson
from moonshape.base.digests import digest
from moonshape.base.install import STORE
from moonshape.formats.rows import Rows
from moonshape.formats.task import HEAD_RECIPE_VERSION, Task
from moonshape.store.entry import Entry
from moonshape.store.stored_features import StoredFeatures


class StoredHeads(Entry):
    """`sources` are the entries of the features, in the order in which a head reads them."""

    def __init__(self, tasks: Sequence[Task], sources: Sequence[StoredFeatures], rows: Rows) -> None:
        self.tasks = tasks
        self.models = [(task, duration) for task in tasks for duration in task.durations]  # as in its file
        self.sources = sources
        lesson = Lesson(tasks[0].run, rows)
        self.description = {
            "recipe_version": HEAD_RECIPE_VERSION,
            "architecture": lesson.run.architecture,
            "algorithm": lesson.run.algorithm,
            "examples": lesson.digest(),
            "features": [source.folder.name for source in sources],
            "runs": digest([[task.run.identity(), task.durations, task.in_steps] for task in tasks]),
        }
        super().__init__(STORE / "heads" / digest(self.description)[:24])
        self.file = self.folder / "heads.npz"
