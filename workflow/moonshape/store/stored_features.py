"""A backbone's features in the store. Every study that shows it a row shares them."""

from typing import Any

from moonshape.algorithms.lesson import Lesson, code_of
from moonshape.base.digests import digest, file_digest
from moonshape.base.install import STORE
from moonshape.formats.rows import Rows
from moonshape.formats.table_rows import TableRows
from moonshape.formats.task import FEATURE_RECIPE_VERSION, Backbone, Run
from moonshape.store.entry import Entry
from moonshape.store.row_values import RowValues


class StoredFeatures(Entry):
    """`study` has the rows that a table's encoding is fitted on."""

    def __init__(self, backbone: Backbone, study: Rows) -> None:
        self.backbone = backbone
        self.description: dict[str, Any] = {
            "recipe_version": FEATURE_RECIPE_VERSION,
            "architecture": backbone.architecture,
            "code": code_of(backbone.architecture),
            "image_size": backbone.image_size,
            "start": file_digest(backbone.weights) if backbone.weights else None,
            "force_fp32": backbone.force_fp32,
        }
        if isinstance(study, TableRows):
            self.description["columns"] = study.kinds
        if backbone.is_fitted:
            self.description["examples"] = Lesson(Run(backbone.architecture, 0, 0, 0, 0), study).digest()
        super().__init__(STORE / "features" / digest(self.description)[:24])
        self.encoding_file = self.folder / "encoding.npz"  # what a fitted backbone has learnt
        self.values = RowValues(self.folder)
