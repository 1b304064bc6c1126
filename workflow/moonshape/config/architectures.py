"""The names that `architecture` takes: timm's, `hf-hub:org/name`, and the user's own `module:object`."""

import hashlib
import re

from moonshape.base.errors import suggestion
from moonshape.base.plugins import is_plugin, plugin_files
from moonshape.config.timm_names import timm_names

HUB = "hf-hub:"
REPOSITORY = re.compile(r"[\w.-]+/[\w.-]+(@[\w./-]+)?", re.ASCII)
PLAIN_NAME = re.compile(r"[\w.-]+", re.ASCII)
# The defaults. Every supported timm has them and their weights, so a first run does not wait to ask it.
WELL_KNOWN = frozenset(
    {
        "test_resnet",
        "test_efficientnet",
        "mobilenetv3_small_100.lamb_in1k",
        "mobilenetv3_large_100.ra_in1k",
        "resnet18.tv_in1k",
    }
)


def check_architecture(name: str) -> str:
    """Return the name, or raise a ValueError if it names no network."""
    if is_plugin(name):
        plugin_files(name)
    elif name.startswith(HUB):
        if not REPOSITORY.fullmatch(name.removeprefix(HUB)):
            raise ValueError(f"'{name}' names no repository: write '{HUB}owner/name'")
    elif REPOSITORY.fullmatch(repository := name.rpartition(":")[2]):
        raise ValueError(f"timm has no '{name}'. For a repository on the hub, write '{HUB}{repository}'")
    elif name not in WELL_KNOWN and name not in timm_names():
        raise ValueError(f"timm has no '{name}'. {suggestion(name, timm_names())}")
    return name


def lacks_weights(name: str) -> bool:
    """Whether a checked architecture has no published weights to download."""
    if name in WELL_KNOWN or name.startswith(HUB):
        return False
    return is_plugin(name) or not timm_names()[name]


def file_name(architecture: str) -> str:
    """A name for paths, run names and wildcards: only ASCII letters, digits, `_`, `.` and `-`.

    timm's names stay as they are. Others end in a hash, so that no two architectures share one.
    """
    if PLAIN_NAME.fullmatch(architecture):
        return architecture
    readable = "-".join(PLAIN_NAME.findall(architecture.removeprefix(HUB)))[-60:].lstrip(".-")
    return f"{readable or 'own'}-{hashlib.sha256(architecture.encode()).hexdigest()[:8]}"
