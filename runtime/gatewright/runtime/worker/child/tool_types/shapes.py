"""Describe annotations as data, which another Python can read without the user's classes."""

import dataclasses
import sys
import types
import typing
from enum import Enum
from importlib import import_module
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union

from gatewright.runtime.sidecar.portable import portable
from gatewright.runtime.worker.child.tool_types.models import Parameters

_PYDANTIC_LIBRARIES = ("pydantic", "pydantic_core", "annotated_types")
_PYDANTIC_HOOKS = (
    "__get_pydantic_core_schema__",
    "__get_validators__",
    "__pydantic_config__",
    "__pydantic_validator__",
)
_MISSING = dataclasses.MISSING


class NeedsPydantic(Exception):
    """An annotation or a default is written for the agent's own pydantic."""


class Shape(NamedTuple):
    """A type. Its `detail` depends on its `kind`."""

    # `standard` has the type's `module:name`, and `own` the number of a ClassShape. `value` has
    # None, `...` or a choice of a `literal`, and `member` a name in the enum that is its argument.
    kind: Literal["standard", "own", "union", "literal", "value", "member"]
    detail: Any = None
    arguments: tuple["Shape", ...] = ()


class FieldShape(NamedTuple):
    """A parameter of a tool, or a field of a class."""

    name: str
    type: Shape
    is_required: bool
    # Holds the default, if the schema is to show one.
    default: tuple[object, ...] = ()


@dataclasses.dataclass
class ClassShape:
    """A class of the user's own."""

    kind: Literal["enum", "dataclass", "typed_dict", "named_tuple", "other"]
    name: str
    module: str
    docstring: str | None
    fields: list[FieldShape] = dataclasses.field(default_factory=list)
    # An enum's values by name, the type that it mixes in, and whether it takes other values too.
    members: dict[str, object] = dataclasses.field(default_factory=dict)
    mixin: type | None = None
    is_lenient: bool = False


_ANY = Shape("standard", "typing:Any")
# Every class that this process has described. Its place here is its number.
_own_classes: list[Any] = []


def rebuild_record(number: int, fields: dict[str, object]) -> object:
    """Make an instance of a user's class, in place of the one that the sidecar has pickled."""
    return _own_classes[number](**fields)


def rebuild_member(number: int, name: str | None, value: object) -> object:
    """Return the member of a user's enum that has this name, or else ask the enum for the value."""
    enum = _own_classes[number]
    return enum[name] if name else enum(value)


def rebuild_standard(name: str, *arguments: object) -> object:
    """Make an instance of a standard class, whose private module differs between Pythons."""
    return standard_type(name)(*arguments)


def standard_type(name: str) -> Any:
    """Return what the standard library has under `module:name`."""
    module, _, attribute = name.partition(":")
    return getattr(import_module(module), attribute)


def standard_name(kind: type) -> str:
    """Return the `module:name` under which the standard library publishes a class."""
    public_module = kind.__module__.partition("._")[0]
    return f"{public_module}:{kind.__name__}"


class SignatureShape:
    """A tool's parameters with the classes that they name. Making one may raise NeedsPydantic."""

    def __init__(self, parameters: Parameters) -> None:
        self.classes: dict[int, ClassShape] = {}
        # The ids of the type aliases around the annotation in hand.
        self._open_aliases: list[int] = []
        # The classes around it, of which the last is the one whose field it describes.
        self._open_classes: list[type] = []
        self.fields = [
            self._field(name, annotation, _MISSING if default is ... else default)
            for name, (annotation, default) in parameters.items()
        ]

    def _field(self, name: str, annotation: object, default: object) -> FieldShape:
        shape = self._shape(annotation)
        if default is _MISSING:
            return FieldShape(name, shape, is_required=True)
        if type(default).__name__ == "FieldInfo":
            raise NeedsPydantic
        try:
            return FieldShape(name, shape, False, (portable(default, fallback=_refuse),))
        except ValueError:
            return FieldShape(name, shape, False)

    def _shape(self, annotation: Any) -> Shape:
        origin = typing.get_origin(annotation)
        if origin:
            return self._generic_shape(origin, typing.get_args(annotation))
        if annotation is None or annotation is types.NoneType or annotation is ...:
            return Shape("value", ... if annotation is ... else None)
        if isinstance(annotation, type):
            return self._class_shape(annotation)
        if isinstance(annotation, str) and self._open_classes:
            # Python 3.10 leaves the name in `list["Item"]` as text.
            return self._shape(_evaluated(annotation, self._open_classes[-1]))
        if isinstance(annotation, TypeVar):
            return self._shape(annotation.__bound__ or Any)
        if hasattr(annotation, "__supertype__"):
            return self._shape(annotation.__supertype__)
        if hasattr(annotation, "__value__"):
            return self._alias_shape(annotation)
        return _ANY

    def _generic_shape(self, origin: Any, arguments: tuple[Any, ...]) -> Shape:
        if origin is Annotated and any(map(_is_for_pydantic, arguments[1:])):
            raise NeedsPydantic
        if origin is Union or origin is types.UnionType:
            return Shape("union", None, tuple(map(self._shape, arguments)))
        if getattr(origin, "_name", None) == "Literal":
            return Shape("literal", None, tuple(map(self._choice_shape, arguments)))
        if hasattr(origin, "__value__"):
            return self._alias_shape(origin)
        if origin is Annotated or not isinstance(origin, type):
            # Forms such as `Final[int]` and `NotRequired[int]` only wrap a type.
            return self._shape(arguments[0])
        shape = self._class_shape(origin)
        if shape.kind == "own" or origin.__name__ == "Callable":
            return shape
        return shape._replace(arguments=tuple(map(self._shape, arguments)))

    def _alias_shape(self, alias: Any) -> Shape:
        """Return what a `type` statement stands for. Within itself it stands for anything."""
        if id(alias) in self._open_aliases:
            return _ANY
        self._open_aliases.append(id(alias))
        shape = self._shape(alias.__value__)
        self._open_aliases.pop()
        return shape

    def _choice_shape(self, choice: object) -> Shape:
        if isinstance(choice, Enum):
            return Shape("member", choice.name, (self._class_shape(type(choice)),))
        return Shape("value", portable(choice, fallback=str))

    def _class_shape(self, kind: type) -> Shape:
        if _is_for_pydantic(kind):
            raise NeedsPydantic
        if kind.__name__ == "Any" and _library_of(kind).startswith("typing"):
            return _ANY
        if _is_standard(kind):
            return Shape("standard", standard_name(kind))
        if kind not in _own_classes:
            _own_classes.append(kind)
        number = _own_classes.index(kind)
        if number not in self.classes:
            # It is listed before its fields are read, since they may name it.
            shape = ClassShape("other", kind.__name__, kind.__module__, kind.__doc__)
            self.classes[number] = shape
            self._open_classes.append(kind)
            self._fill_in(shape, kind)
            self._open_classes.pop()
        return Shape("own", number)

    def _fill_in(self, shape: ClassShape, kind: Any) -> None:
        if issubclass(kind, Enum):
            _fill_in_enum(shape, kind)
        elif dataclasses.is_dataclass(kind):
            shape.kind = "dataclass"
            shape.fields = self._dataclass_fields(kind)
        elif hasattr(kind, "__required_keys__"):
            shape.kind = "typed_dict"
            shape.fields = [
                FieldShape(name, self._shape(hint), _is_required_key(kind, name, hint))
                for name, hint in _hints_of(kind).items()
            ]
        elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
            shape.kind = "named_tuple"
            shape.fields = self._named_tuple_fields(kind)

    def _dataclass_fields(self, kind: Any) -> list[FieldShape]:
        hints = _hints_of(kind)
        fields = []
        for field in dataclasses.fields(kind):
            shape = self._field(field.name, hints[field.name], field.default)
            if field.default_factory is not _MISSING:
                shape = shape._replace(is_required=False)
            if field.init:
                fields.append(shape)
        return fields

    def _named_tuple_fields(self, kind: Any) -> list[FieldShape]:
        hints = _hints_of(kind)
        return [
            self._field(name, hints.get(name, Any), kind._field_defaults.get(name, _MISSING))
            for name in kind._fields
        ]


def _fill_in_enum(shape: ClassShape, kind: type[Enum]) -> None:
    shape.kind = "enum"
    shape.members = {name: portable(member, str) for name, member in kind.__members__.items()}
    shape.mixin = next((base for base in (str, int, float) if issubclass(kind, base)), None)
    shape.is_lenient = any("_missing_" in vars(base) for base in kind.__mro__ if base is not Enum)
    if shape.docstring == "An enumeration.":
        # Python 3.10 gives this to every enum that has none.
        shape.docstring = None


def _is_required_key(kind: Any, name: str, hint: object) -> bool:
    """Ask the annotation first, since a class cannot see into one that is written as text."""
    form = getattr(typing.get_origin(hint), "_name", None)
    if form in ("Required", "NotRequired"):
        return bool(form == "Required")
    return name in kind.__required_keys__


def _hints_of(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind, localns={kind.__name__: kind}, include_extras=True)


def _evaluated(annotation: str, kind: type) -> object:
    """Return what an annotation that a class has as text stands for."""
    return eval(annotation, vars(sys.modules[kind.__module__]), {kind.__name__: kind})


def _is_standard(kind: type) -> bool:
    """Return whether a class is the standard library's, and not of a module with such a name."""
    if _library_of(kind) not in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix))


def _is_for_pydantic(value: object) -> bool:
    """Return whether a class, or an object in `Annotated`, has something to tell pydantic."""
    kind = value if isinstance(value, type) else type(value)
    has_hook = any(hasattr(kind, hook) for hook in _PYDANTIC_HOOKS)
    return has_hook or _library_of(kind) in _PYDANTIC_LIBRARIES


def _library_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _refuse(value: object) -> object:
    raise ValueError("it has no form in JSON")
