"""A mark for keys whose models are large, and that many manifests do without.

Building a model's validator builds those of all the models inside it, at every start. That of a
marked key is built when a manifest first has the key.
"""

from functools import cached_property
from typing import Annotated, Any, TypeVar

from pydantic import (
    ConfigDict,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    TypeAdapter,
    ValidationInfo,
)
from pydantic_core import CoreSchema, core_schema

_T = TypeVar("_T")


class _Codec:
    """Validates and dumps the values of one key, as the model around it would."""

    def __init__(self, annotation: Any) -> None:
        self._annotation = annotation

    @cached_property
    def adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self._annotation, config=ConfigDict(strict=True))

    def validate(self, value: object, info: ValidationInfo) -> object:
        return self.adapter.validate_python(value, context=info.context)

    def dump(self, value: object, info: Any) -> object:
        return self.adapter.serializer.to_python(
            value,
            mode=info.mode,
            include=info.include,
            exclude=info.exclude,
            by_alias=bool(info.by_alias),
            exclude_unset=info.exclude_unset,
            exclude_defaults=info.exclude_defaults,
            exclude_none=info.exclude_none,
        )


class _OnDemand:
    """The annotation that puts a `_Codec` in place of a key's own schema."""

    def __get_pydantic_core_schema__(self, source: Any, _: GetCoreSchemaHandler) -> CoreSchema:
        codec = _Codec(source)
        dumping = core_schema.plain_serializer_function_ser_schema(codec.dump, info_arg=True)
        return core_schema.with_info_plain_validator_function(
            codec.validate, serialization=dumping, metadata={"codec": codec}
        )

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return handler(schema["metadata"]["codec"].adapter.core_schema)


OnDemand = Annotated[_T, _OnDemand()]
