"""A backbone's features. It sees each row once, whichever studies have it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from moonshape.base.logs import log
from moonshape.base.step import long_lived
from moonshape.formats.subset import Selection, Subset
from moonshape.formats.table_rows import TableRows
from moonshape.formats.task import Backbone
from moonshape.store.stored_features import StoredFeatures

ROWS_A_FILE = {Subset: 4096, TableRows: 32768}  # and so at most what a kill loses
RANDOM_SEED = 0  # of a backbone without weights


def embed(backbone: Backbone, rows: Subset | TableRows, study: Any, device: str = "auto") -> StoredFeatures:
    """Bring the features of all `rows` into the store. If it has them, torch is not imported.

    `study` has the training rows: the same rows, or for a target those of its study.
    """
    stored = StoredFeatures(backbone, study)
    with stored.lock:
        stored.claim(stored.description)
        if isinstance(rows, TableRows):
            from moonshape.encoders.table_features import table_encoder

            encode = table_encoder(stored, rows, study, device)
        new, size = stored.values.lacking(rows.ids), ROWS_A_FILE[type(rows)]
        log.info("%s: %d of %d rows are new.", backbone.name, len(new), len(rows.ids))
        if len(new):
            encode = _image_encoder(backbone, rows, device) if isinstance(rows, Subset) else encode
            for part in np.split(new, range(size, len(new), size)):
                stored.values.add(rows.ids[part], encode(part))
    return stored


def _image_encoder(backbone: Backbone, subset: Subset, device: str) -> Callable[[np.ndarray], np.ndarray]:
    with long_lived():
        import torch

        from moonshape.devices.claim import claim_device
        from moonshape.train.network import build_backbone
        from moonshape.train.scorer import Scorer

    torch.backends.cudnn.allow_tf32 = not backbone.force_fp32
    network = build_backbone(backbone.architecture, backbone.image_size, backbone.weights, RANDOM_SEED)
    scorer = Scorer(network, backbone.image_size, "none", claim_device(device))
    return lambda rows: scorer.outputs([Selection(subset, rows)])
