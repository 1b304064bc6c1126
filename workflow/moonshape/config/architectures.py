"""The names that timm knows, read from its source: importing it would import torch."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from moonshape.base.errors import suggestion

MODEL = re.compile(r"^@register_model\s+def (\w+)\(", re.MULTILINE)
WEIGHTS = re.compile(r"""['"](\w+\.[\w.-]+)['"] *:""")


@cache
def timm_names() -> frozenset[str]:
    """Every architecture, and every `architecture.tag` of its weights."""
    package = find_spec("timm")
    assert package and package.origin, "timm is not installed"
    files = (Path(package.origin).parent / "models").glob("*.py")
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    models = set(MODEL.findall(source))
    return frozenset(models | {name for name in WEIGHTS.findall(source) if name.split(".")[0] in models})


def check_architecture(name: str) -> str:
    model = name.split(".")[0]
    # A few models' tags are computed, and so not in the source. timm judges those later.
    if name not in timm_names() and (model not in timm_names() or _tagged(model)):
        raise ValueError(f"timm has no '{name}'. {suggestion(name, sorted(timm_names()))}")
    return name


def lacks_weights(name: str) -> bool:
    return {known.partition(".")[2] for known in _tagged(name)} == {"untrained"}


def _tagged(name: str) -> list[str]:
    return [known for known in timm_names() if "." in known and f"{known}.".startswith(f"{name}.")]
