import sys
from pathlib import Path

from moonshape.base.logs import logged
from moonshape.train.timm_networks import download_weights

architecture, file, log = sys.argv[1:]
with logged(log):
    if not Path(file).exists():  # one that is there may be the user's own
        download_weights(architecture, file)
