import sys

from moonshape.base.logs import logged
from moonshape.train.timm_networks import download_weights

architecture, file, log = sys.argv[1:]
with logged(log):
    download_weights(architecture, file)
