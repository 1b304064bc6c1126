"""Keys of a figure that spans studies."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from moonshape.base.errors import InputError, suggestion
from moonshape.config.section import Section, Values

Kind = Literal[
    "moon",
    "id-ood",
    "probit",
    "agreement",
    "agreement-matrix",
    "samples",
    "settings",
    "split",
    "overlay",
    "mixture",
    "subpopulations",
    "sweep",
    "theorem",
]
OF_ONE_STUDY: list[Kind] = [kind for kind in get_args(Kind) if kind not in ("overlay", "sweep")]
TAKE_GRID_KEYS = {"settings", "split"}
NEED_PREDICTIONS = {"agreement", "agreement-matrix", "samples", "subpopulations", "theorem"}


class Figure(Section):
    kind: Kind
    studies: Values[str]
    by: Values[str] | None = None  # grid keys
    columns: int | None = Field(default=None, ge=1, le=12)  # panels in a row

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.by and self.kind not in TAKE_GRID_KEYS:
            raise ValueError(f"'by' is for the kinds {' and '.join(sorted(TAKE_GRID_KEYS))}")
        return self

    def check_study(self, name: str, has_predictions: bool, columns: list[str] | None, where: str) -> None:
        """Refuse what a study's keys already rule out. An import's grid `columns` are known only later."""
        if not has_predictions and self.kind in NEED_PREDICTIONS:
            raise InputError(f"{where}: '{self.kind}' needs predictions, and '{name}' has only accuracies.")
        for key in set(self.by or []) - set(columns) if columns else []:
            raise InputError(
                f"{where}: by: '{name}' has no grid key '{key}'. {suggestion(key, columns or [])}"
            )
