"""Building blocks shared by the manifest models."""

from typing import Annotated, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

T = TypeVar("T")

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
VARIABLE_PATTERN = r"^[A-Za-z_][A-Za-z0-9_]*$"
ENTRYPOINT_PATTERN = r"^[^\W\d]\w*(\.[^\W\d]\w*)*:[^\W\d]\w*(\.[^\W\d]\w*)*$"
MODULE_PATTERN = r"^[^\W\d]\w*(\.[^\W\d]\w*)*$"
PACK_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]*/[A-Za-z_][A-Za-z0-9_-]*$"
# The context of validating what is left of a document once its faults are taken out.
PARTIAL = "partial"


class Model(BaseModel):
    """A model that is immutable, refuses unknown keys, and never converts between types."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class WrittenFloat(float):
    """A number that remembers its spelling, so that `1.50` used as text stays `1.50`."""

    text: str

    def __new__(cls, text: str) -> Self:
        """Make the number that the text spells."""
        number = super().__new__(cls, text)
        number.text = str(text)
        return number


class Numeral(str):
    """Unquoted text such as `+1`, `007` or `1e4`: a number only where nothing else will do."""

    @property
    def number(self) -> float:
        """Return the number that it spells, as an int if it is whole."""
        number = float(self.replace("_", ""))
        return int(number) if number.is_integer() else number


def as_text(value: object) -> object:
    """Turn a scalar into the text that was typed; leave anything else for validation."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, WrittenFloat):
        return value.text
    return str(value) if isinstance(value, int | float) else value


def as_list(value: T | list[T] | None) -> list[T]:
    """Read a key that takes one value or several."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


Id = Annotated[str, Field(pattern=ID_PATTERN)]
Variable = Annotated[str, Field(pattern=VARIABLE_PATTERN)]
Entrypoint = Annotated[str, Field(pattern=ENTRYPOINT_PATTERN)]
Module = Annotated[str, Field(pattern=MODULE_PATTERN)]
FromPack = Annotated[str, Field(pattern=PACK_PATTERN)]
Name = Annotated[str, Field(min_length=1)]
Amount = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Text = Annotated[
    str, BeforeValidator(as_text), WithJsonSchema({"type": ["string", "number", "boolean"]})
]
Texts = Text | list[Text]
