import sys

from moonshape.base.logs import logged
from moonshape.store.pruning import list_unused, remove_listed

word, log = sys.argv[1:]
with logged(log):
    print(remove_listed() if word == "delete" else list_unused())
