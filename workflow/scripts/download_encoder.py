import sys
from pathlib import Path

from moonshape.base.logs import logged
from moonshape.encoders.text_encoder import download_encoder

name, file, log = sys.argv[1:]
with logged(log):
    if not Path(file).exists():  # one that is there may be the user's own
        download_encoder(name, Path(file))
