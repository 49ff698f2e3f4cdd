"""The base classes of the records that are stored or printed as JSON."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer


class Record(BaseModel):
    """A frozen model. Its validator is built on first use, which keeps imports quick."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class SparseRecord(Record):
    """A record that never writes some of its fields while they have their defaults.

    `Field(exclude_if=)` would do this, but pydantic ignores that before version 2.12.
    """

    left_out_at_default: ClassVar[tuple[str, ...]] = ()

    @model_serializer(mode="wrap")
    def _serialize(self, serialize: SerializerFunctionWrapHandler) -> Any:
        written = serialize(self)
        fields = type(self).model_fields
        for name in self.left_out_at_default:
            if getattr(self, name) == fields[name].default:
                written.pop(name, None)
        return written
