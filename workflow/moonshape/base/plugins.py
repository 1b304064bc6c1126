"""The user's own code, named in a config as `module:object`. The working directory is searched too."""

import ast
import re
import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from pkgutil import resolve_name as resolve_object
from typing import Any

from moonshape.base.errors import InputError

PLUGIN = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


def is_plugin(name: str) -> bool:
    """Whether a name has the form `module:object`."""
    return bool(PLUGIN.fullmatch(name))


def load_plugin(name: str) -> Any:
    """Import the module, and return its object."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    sys.dont_write_bytecode = True  # cached bytecode is trusted by size and second, and could miss an edit
    try:
        return resolve_object(name)
    except Exception as error:  # whatever the user's module raises
        raise InputError(f"'{name}' cannot be loaded: {type(error).__name__}: {error}") from error


def plugin_files(name: str) -> list[Path]:
    """The module's source file, and those of the user's other modules that it imports. Nothing is run."""
    module = name.partition(":")[0]
    file = _source(module, [*sys.path, str(Path.cwd())]) or _source_by_hook(module)
    if file is None:
        raise InputError(f"'{name}': there is no module '{module}' in {Path.cwd()}, and none is installed.")
    root = file.parents[module.count(".") + (file.stem == "__init__")]
    is_installed = root.name in ("site-packages", "dist-packages")
    found, waiting = {file}, [(module, file)]
    while waiting:
        for imported in _imports(*waiting.pop()):
            if is_installed and imported.split(".")[0] != module.split(".")[0]:
                continue
            if (other := _source(imported, [str(root)])) and other not in found:
                found.add(other)
                waiting.append((imported, other))
    return sorted(found)


def _source(module: str, folders: list[str]) -> Path | None:
    spec = None
    for part in module.split("."):
        if not (spec := PathFinder.find_spec(part, folders)):
            return None
        folders = list(spec.submodule_search_locations or [])
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


@cache
def _source_by_hook(module: str) -> Path | None:
    """Some editable installs are not on the path, and only their import hook finds them."""
    top = find_spec(module.split(".")[0])
    if not (top and top.origin):
        return None
    return _source(module, [str(Path(top.origin).parents[bool(top.submodule_search_locations)])])


def _imports(module: str, file: Path) -> list[str]:
    """Every name that may be a module among those that a file imports."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    names = []
    try:
        for node in ast.walk(ast.parse(file.read_bytes(), file)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    except (SyntaxError, ImportError) as error:
        raise InputError(f"{file} cannot be read: {error}") from error
    return names
