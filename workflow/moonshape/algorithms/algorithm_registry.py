"""The algorithms by name: the built-in ones, and the user's `module:Class`."""

from dataclasses import fields
from importlib import import_module
from pkgutil import iter_modules

from moonshape.algorithms import builtin
from moonshape.algorithms.algorithm import Algorithm, Need
from moonshape.base.errors import InputError, suggestion
from moonshape.base.plugins import is_plugin, load_plugin
from moonshape.formats.task import Run

ALGORITHMS: dict[str, type[Algorithm]] = {
    found.name: found
    for module in iter_modules(builtin.__path__)
    for found in vars(import_module(f"{builtin.__name__}.{module.name}")).values()
    if isinstance(found, type) and issubclass(found, Algorithm) and found.name == module.name
}
TAKEN = {
    "lr",
    "epochs",
    "steps",
    "draws",
    "draw",
    "sampler",
    "start",
    "examples",
    "recipe_version",
    *(key.name for key in fields(Run)),
}


def algorithm_named(name: str) -> type[Algorithm]:
    """The class of a built-in algorithm, or of the user's own."""
    if name in ALGORITHMS:
        return ALGORITHMS[name]
    if not is_plugin(name):
        choices = ", ".join(ALGORITHMS)
        raise InputError(
            f"'{name}' is not one of {choices}, nor module:Class. {suggestion(name, ALGORITHMS)}"
        )
    found = load_plugin(name)
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise InputError(f"'{name}' is no subclass of moonshape.Algorithm.")
    for key in TAKEN.intersection(found.hyperparameters):
        raise InputError(f"'{name}' calls a hyperparameter '{key}', which is a key of every grid.")
    if Need.EARLIER_RUN in found.needs and "first_steps" not in found.hyperparameters:
        raise InputError(f"'{name}' needs an earlier run, and so the hyperparameter 'first_steps'.")
    return found
