"""timm's own list of names. Importing timm imports torch, so another process asks, once for each version."""

import json
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version

from platformdirs import user_cache_path

from moonshape.base.errors import InputError
from moonshape.base.files import atomic

QUESTION = """
import json, timm
from timm.models import get_deprecated_models

def has_weights(name):
    config = timm.get_pretrained_cfg(name)
    return bool(config and config.has_weights)

names = {name: has_weights(name) for name in timm.list_models() + timm.list_models(include_tags=True)}
names |= {old: names[new] for old, new in get_deprecated_models().items() if new in names}
print(json.dumps(names))
"""


@cache
def timm_names() -> dict[str, bool]:
    """Every architecture, `architecture.tag` and older name, and whether it has published weights."""
    path = user_cache_path("moonshape") / f"timm-{version('timm')}-names.json"
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    asked = subprocess.run([sys.executable, "-P", "-c", QUESTION], capture_output=True, text=True)
    if asked.returncode:
        raise InputError(f"timm cannot be imported: {asked.stderr.strip().rpartition(chr(10))[2]}")
    answer = asked.stdout.splitlines()[-1]
    with suppress(OSError), atomic(path) as scratch:  # a home that is read-only only makes this slower
        scratch.write_text(answer, encoding="utf-8")
    return json.loads(answer)
