"""As my models get better on the majority, what happens to the minority?

In a notebook, `load_study` and `diagnose` give `Results`, which `plots` draws and `write_page` shares.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from moonshape.analysis.comparison import compare
    from moonshape.analysis.results import Results, load_study
    from moonshape.figures import plots
    from moonshape.notebook.diagnose import diagnose
    from moonshape.pages.study import write_page

__all__ = ["Results", "compare", "diagnose", "load_study", "plots", "write_page"]

# Imported on first use: the Snakefile and every job import this package, and most need none of these.
_LAZY = {
    "Results": "analysis.results:Results",
    "compare": "analysis.comparison:compare",
    "diagnose": "notebook.diagnose:diagnose",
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
