"""The base of every group of config keys."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

T = TypeVar("T")


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


# One value or several. Repeats count once.
Values = Annotated[
    list[T],
    BeforeValidator(as_list),
    Field(min_length=1),
    AfterValidator(lambda values: list(dict.fromkeys(values))),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    def part(self, *sections: type["Section"]) -> dict[str, Any]:
        """The keys of these stages, as JSON can hold them. Other keys then rerun nothing."""
        names = {name for section in sections for name in section.model_fields}
        return self.model_dump(mode="json", include=names, exclude_defaults=True)
