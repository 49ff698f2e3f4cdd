"""A tool's parameters as a pydantic model, in a process that has pydantic."""

from collections.abc import Mapping
from typing import Any

# The annotation and the default of each parameter, by name. `...` stands for no default.
Parameters = Mapping[str, tuple[Any, Any]]


class UnreadableTypes(TypeError):
    """Pydantic cannot make a model of a tool's annotations."""


class ArgumentsModel:
    """The model of some parameters, with pydantic 2 or with an agent's pydantic 1."""

    def __init__(self, parameters: Parameters) -> None:
        try:
            import pydantic
        except ImportError:
            raise UnreadableTypes("its annotations need pydantic, which is not installed") from None

        self._is_version_1 = pydantic.VERSION.startswith("1.")
        options: dict[str, Any] = dict(parameters)
        if not self._is_version_1:
            options["__config__"] = pydantic.ConfigDict(protected_namespaces=())
        try:
            self._model: Any = pydantic.create_model("Arguments", **options)
            if not self._is_version_1:
                # This raises if an annotation names what is not defined.
                self._model.model_rebuild()
        except (NameError, RuntimeError, TypeError) as error:
            raise UnreadableTypes(str(error)) from None

    def schema(self) -> dict[str, Any]:
        """Return the JSON Schema of the parameters, without the titles that repeat their names."""
        model = self._model
        schema: dict[str, Any] = model.schema() if self._is_version_1 else model.model_json_schema()
        schema.pop("title", None)
        for parameter in schema["properties"].values():
            parameter.pop("title", None)
        return schema

    def convert(self, arguments: Mapping[str, object]) -> dict[str, object]:
        """Return the arguments with their types. Raise a ValidationError if one does not fit."""
        if self._is_version_1:
            typed = self._model.parse_obj(arguments)
            names = typed.__fields_set__
        else:
            typed = self._model.model_validate(arguments)
            names = typed.model_fields_set
        return {name: getattr(typed, name) for name in names}
