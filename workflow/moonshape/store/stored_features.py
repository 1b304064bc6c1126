"""A backbone's features in the store. Every study that shows it an image shares them."""

from moonshape.algorithms.lesson import code_of
from moonshape.base.digests import digest, file_digest
from moonshape.base.install import STORE
from moonshape.formats.task import FEATURE_RECIPE_VERSION, Backbone
from moonshape.store.entry import Entry
from moonshape.store.row_values import RowValues


class StoredFeatures(Entry):
    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.description = {
            "recipe_version": FEATURE_RECIPE_VERSION,
            "architecture": backbone.architecture,
            "code": code_of(backbone.architecture),
            "image_size": backbone.image_size,
            "start": file_digest(backbone.weights) if backbone.weights else None,
            "force_fp32": backbone.force_fp32,
        }
        super().__init__(STORE / "features" / digest(self.description)[:24])
        self.values = RowValues(self.folder)
