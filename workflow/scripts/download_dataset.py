import sys
from pathlib import Path

from moonshape.base.files import write_json
from moonshape.base.logs import logged
from moonshape.datasets import PUBLISHED, fetch

name, receipt, log = sys.argv[1:]
with logged(log):
    write_json(receipt, {"origin": fetch(PUBLISHED[name], Path(receipt).with_suffix(""))})
