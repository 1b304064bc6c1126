"""Which stored runs of the first release were trained with a wrong head, and must not be reused."""

import re

# Their heads hold a norm layer, whose scale was zeroed with the new layer's bias, so that almost no layer
# got a first gradient. VOLO's second output layer was left out of the head, and trained as the backbone.
BROKEN = re.compile(r"(caformer|convformer|iformer|levit|repvit|volo)_[\w.-]+")


def had_broken_head(architecture: str) -> bool:
    """Whether that release took other layers of this architecture as new than its last linear ones."""
    return bool(BROKEN.fullmatch(architecture))
