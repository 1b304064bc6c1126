"""As my models get better on the majority, what happens to the minority?

In a notebook, `load_study` and `diagnose` give `Results`, which `plots` draws and `write_page` shares.
`load_model` opens an exported model, and `Algorithm` is the base of an algorithm of your own.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from moonshape.algorithms.algorithm import Algorithm, Hyperparameter, Need
    from moonshape.analysis.comparison import compare
    from moonshape.analysis.results import Results, load_study
    from moonshape.export.predictor import load_model
    from moonshape.figures import plots
    from moonshape.notebook.diagnose import diagnose
    from moonshape.pages.study import write_page

__all__ = [
    "Algorithm",
    "Hyperparameter",
    "Need",
    "Results",
    "compare",
    "diagnose",
    "load_model",
    "load_study",
    "plots",
    "write_page",
]

# Imported on first use: the Snakefile and every job import this package, and most need none of these.
_LAZY = {
    "Algorithm": "algorithms.algorithm:Algorithm",
    "Hyperparameter": "algorithms.algorithm:Hyperparameter",
    "Need": "algorithms.algorithm:Need",
    "Results": "analysis.results:Results",
    "compare": "analysis.comparison:compare",
    "diagnose": "notebook.diagnose:diagnose",
    "load_model": "export.predictor:load_model",
    "load_study": "analysis.results:load_study",
    "plots": "figures.plots:",
    "write_page": "pages.study:write_page",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return resolve_name(f"{__name__}.{_LAZY[name]}")


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
