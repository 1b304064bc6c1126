"""From Snakemake's `config` to checked settings, or to one short message."""

import re
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import Field, ValidationError

from moonshape.base.errors import InputError, suggestion
from moonshape.config.figure_keys import Figure
from moonshape.config.section import Section, Values
from moonshape.config.studies import KINDS, Config, ImageStudy, Study

S = TypeVar("S", bound=Section)

NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,79}", re.ASCII)
RESERVED = {"figures", "index.html"}  # they stand beside the studies in results/


class Document(Section):
    run: Values[str]
    studies: dict[str, dict[str, Any]]
    figures: dict[str, Figure] = Field(default_factory=dict)


def load(raw: dict[str, Any]) -> Config:
    """Check every study, and keep those that `run` selects."""
    document = _parse(Document, raw, "config")
    levels = {name: _levels(name, keys) for name, keys in document.studies.items()}
    sweeps = {name: list(found) for name, found in levels.items() if name not in found}
    studies = {name: _study(name, keys) for found in levels.values() for name, keys in found.items()}
    _check_names([*sweeps, *(name for found in levels.values() for name in found)], "study")
    _check_names(list(document.figures), "figure")

    def expand(names: list[str], where: str) -> list[str]:
        for name in names:
            if name not in studies and name not in sweeps:
                raise InputError(f"{where}: no study is called '{name}'. {suggestion(name, levels)}")
        return [level for name in names for level in sweeps.get(name, [name])]

    selected = {name: studies[name] for name in expand(document.run, "config: run")}
    for name, study in selected.items():
        _check_files(name, study)
    figures = {}
    for name, figure in document.figures.items():
        drawn = expand(figure.studies, f"figure '{name}'")
        if shown := [panel for panel in drawn if panel in selected]:
            figures[name] = figure.model_copy(update={"studies": shown})
    return Config(selected, {name: sweeps[name] for name in document.run if name in sweeps}, figures)


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge and all else is replaced, as between config files."""
    both = {key for key in changes if isinstance(base.get(key), dict) and isinstance(changes[key], dict)}
    return base | changes | {key: merged(base[key], changes[key]) for key in both}


def _levels(name: str, keys: dict[str, Any]) -> dict[str, dict[str, Any]]:
    if "sweep" not in keys:
        return {name: keys}
    base = dict(keys)
    sweep = base.pop("sweep")
    if not (isinstance(sweep, list) and sweep and all(isinstance(level, dict) for level in sweep)):
        raise InputError(f"study '{name}': sweep: give a list, with the keys that change at each level.")
    return {f"{name}-{number}": merged(base, level) for number, level in enumerate(sweep, 1)}


def _study(name: str, keys: dict[str, Any]) -> Study:
    where = f"study '{name}'"
    sources = [key for key in KINDS if keys.get(key) is not None]
    if len(sources) == 1:
        return _parse(KINDS[sources[0]], _without_nulls(keys), where)
    known = {"sweep", *(key for kind in KINDS.values() for key in kind.model_fields)}
    for key in keys.keys() - known:
        raise InputError(f"{where}: unknown key '{key}'. {suggestion(key, sorted(known))}")
    raise InputError(
        f"{where}: give exactly one of {', '.join(KINDS)}; found {', '.join(sources) or 'none'}."
    )


def _without_nulls(keys: Any) -> Any:
    """An overlay takes a key back by setting it to null."""
    if not isinstance(keys, dict):
        return keys
    return {key: _without_nulls(value) for key, value in keys.items() if value is not None}


def _check_names(names: list[str], what: str) -> None:
    for name in names:
        if not NAME.fullmatch(name) or name in RESERVED:
            raise InputError(
                f"{what} '{name}': a name has up to 80 letters, digits, '-', '_' and '.', "
                f"and is not {' or '.join(sorted(RESERVED))}. Put other text under 'title'."
            )
        if sum(name.lower() == other.lower() for other in names) > 1:
            raise InputError(f"{what} '{name}' is defined twice.")


def _check_files(name: str, study: Study) -> None:
    paths = [(key, value) for key, value in study if isinstance(value, Path)]
    if isinstance(study, ImageStudy):
        paths += [("weights", path) for path in study.weights.values()]
    for key, path in paths:
        if not path.exists():
            raise InputError(f"study '{name}': {key}: {path} does not exist (looked in {Path.cwd()}).")


def _parse(section: type[S], keys: dict[str, Any], where: str) -> S:
    try:
        return section.model_validate(keys)
    except ValidationError as failure:
        # A mistyped key explains a missing one; among a union's branches, the deepest fits best.
        error = max(failure.errors(), key=lambda e: (e["type"] == "extra_forbidden", len(e["loc"])))
    typed = error["input"]
    path = _typed_path(keys, error["loc"])
    match error["type"]:
        case "extra_forbidden":
            *path, key = path
            hint = suggestion(key, _keys_at(section, path))
            if not path and "grid" in section.model_fields and key in _keys_at(section, ["grid"]):
                hint = "It belongs under 'grid'."
            problem = f"unknown key '{key}'. {hint}"
        case "missing":
            problem = f"'{error['loc'][-1]}' is missing."
        case "literal_error":
            choices = re.findall(r"'(.*?)'", error["ctx"]["expected"])
            problem = f"{typed!r} is not one of {', '.join(choices)}. {suggestion(typed, choices)}"
        case "value_error":
            problem = str(error["ctx"]["error"])
        case _:
            problem = f"{error['msg']}, not {typed!r:.60}."
    raise InputError(": ".join(filter(None, [where, ".".join(path), problem])))


def _typed_path(keys: Any, location: tuple[int | str, ...]) -> list[str]:
    """The parts of pydantic's location that the user typed, without list indices and union branches."""
    path = []
    for part in location:
        if isinstance(keys, dict) and part in keys:
            path.append(str(part))
            keys = keys[part]
    return path


def _keys_at(section: type[Section], path: list[str]) -> list[str]:
    for key in path:
        if field := section.model_fields.get(key):
            types = (field.annotation, *get_args(field.annotation))
            section = next(t for t in types if isinstance(t, type) and issubclass(t, Section))
    return [*section.model_fields, *(["sweep"] if section in KINDS.values() else [])]
