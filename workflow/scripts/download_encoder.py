import sys
from pathlib import Path

from moonshape.base.logs import logged
from moonshape.encoders.text_encoder import download_encoder

name, file, log = sys.argv[1:]
with logged(log):
    download_encoder(name, Path(file))
