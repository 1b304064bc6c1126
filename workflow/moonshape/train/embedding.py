"""A frozen backbone's features. It sees each image once, whichever studies have it."""

import numpy as np

from moonshape.base.logs import log
from moonshape.base.step import long_lived
from moonshape.formats.subset import Selection, Subset
from moonshape.formats.task import Backbone
from moonshape.store.stored_features import StoredFeatures

ROWS_A_FILE = 4096  # and so at most what a kill loses
RANDOM_SEED = 0  # of a backbone without weights


def embed(backbone: Backbone, subset: Subset, device: str = "auto") -> StoredFeatures:
    """Bring the features of all the subset's images into the store. If it has them, torch is not imported."""
    stored = StoredFeatures(backbone)
    with stored.lock:
        stored.claim(stored.description)
        new = stored.values.lacking(subset.ids)
        log.info("%s: %d of %d images are new.", backbone.name, len(new), len(subset.ids))
        if not len(new):
            return stored
        with long_lived():
            import torch

            from moonshape.devices.claim import claim_device
            from moonshape.train.network import build_backbone
            from moonshape.train.scorer import Scorer

        torch.backends.cudnn.allow_tf32 = not backbone.force_fp32
        network = build_backbone(backbone.architecture, backbone.image_size, backbone.weights, RANDOM_SEED)
        scorer = Scorer(network, backbone.image_size, "none", claim_device(device))
        for rows in np.split(new, range(ROWS_A_FILE, len(new), ROWS_A_FILE)):
            stored.values.add(subset.ids[rows], scorer.outputs([Selection(subset, rows)]))
    return stored
