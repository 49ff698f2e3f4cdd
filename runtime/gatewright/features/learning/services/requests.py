"""Choose a value for each field of a route's request, and note which of them are guesses."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from pydantic import JsonValue

from gatewright.compiler.drafts import DraftMapping
from gatewright.features.learning.services.fields import Field
from gatewright.features.learning.services.parameters import PATH_PARAMETER, RequestFields
from gatewright.spec.service import FORM_TYPE

SESSION_NAME = re.compile(r"(session|thread|conversation|conv|chat|dialog(ue)?)(id|key)?|sid")
# The likeliest first. Names are compared in lower case, and without `_` and `-`.
_INPUT_NAMES = (
    *("message", "usermessage", "question", "query", "input", "userinput", "userquery", "prompt"),
    *("text", "inputtext", "content", "msg", "q", "utterance"),
)
_CONVERSATION_NAME = re.compile(r".*(messages|history)|conversation|turns")
_USER_NAME = re.compile(r"(user|customer|client|sender)(id|name)?")
_CREDENTIAL_NAME = re.compile(r"authorization|.*(key|token|secret)")
_MADE_UP: dict[str, JsonValue] = {"number": 1, "boolean": False, "list": [], "object": {}}
_KEY_VARIABLE = "SERVICE_API_KEY"


def plain_name(name: str) -> str:
    """Return `sessionid` for each of `session_id`, `sessionId` and `X-Session-Id`."""
    return re.sub(r"^x-|[_-]", "", name.lower())


class RequestDraft:
    """The values to send to one route."""

    def __init__(self, fields: RequestFields) -> None:
        self._fields = fields
        self._sent = [each for each in fields.all if not _is_among(each, fields.headers)]
        self._input = self._choose_input()
        self._made_up: list[str] = []
        self._notes: list[str] = []

    @property
    def can_be_sent(self) -> bool:
        """Tell whether the route takes a user's text, and needs no file."""
        needs_file = any(each.kind == "file" and each.is_required for each in self._sent)
        has_conversation = any(map(_is_conversation, _at_any_depth(self._sent)))
        return not needs_file and (self._input is not None or has_conversation)

    def keys(self, path: str) -> DraftMapping:
        """Return the manifest's keys, with the path and the query under `url`."""
        fields = self._fields
        body = self._value(fields.whole_body) if fields.whole_body else self._values(fields.json)
        headers = self._headers()
        # A route that takes either is sent JSON.
        if fields.form and not body:
            body = self._values(fields.form)
            headers["Content-Type"] = FORM_TYPE
        return {"url": self._url(path), "headers": headers, "body": body}

    def notes(self) -> Iterator[str]:
        """Yield what was guessed. Call `keys` first."""
        if self._input and plain_name(self._input.name) not in _INPUT_NAMES:
            yield f"Check that the user's text belongs in `{self._input.name}`."
        if self._made_up:
            names = "`, `".join(dict.fromkeys(self._made_up))
            yield f"The route needs `{names}`. Replace what was made up for that."
        yield from self._notes

    def _choose_input(self) -> Field | None:
        candidates = [each for each in _at_any_depth(self._sent) if _may_hold_input(each)]
        if any(plain_name(each.name) == "messages" for each in self._sent):
            # An optional `prompt` beside those is more likely the system's.
            candidates = [each for each in candidates if each.is_required or each.name != "prompt"]
        for name in _INPUT_NAMES:
            for candidate in candidates:
                if plain_name(candidate.name) == name:
                    return candidate
        if any(map(_is_conversation, _at_any_depth(self._sent))):
            return None
        free = [each for each in candidates if not _is_an_id(each)]
        required = [each for each in free if each.is_required]
        return next(iter(required or free), None)

    def _url(self, path: str) -> str:
        values = iter(self._fields.path)
        url = PATH_PARAMETER.sub(lambda _: _in_url(self._value(next(values))), path) or "/"
        query = self._values(self._fields.query)
        pairs = [f"{quote(name)}={_in_url(value)}" for name, value in query.items()]
        return f"{url}?{'&'.join(pairs)}" if pairs else url

    def _headers(self) -> dict[str, JsonValue]:
        headers: dict[str, JsonValue] = {}
        for header in self._fields.headers:
            name = plain_name(header.name)
            if _CREDENTIAL_NAME.fullmatch(name) and not SESSION_NAME.fullmatch(name):
                variable = self._fields.key_variable or _KEY_VARIABLE
                scheme = "Bearer " if name == "authorization" else ""
                if header.is_required or self._fields.key_variable:
                    headers[header.name] = f"{scheme}${{{variable}}}"
                    self._notes.append(f"It asks for credentials, which `{variable}` must hold.")
                else:
                    self._notes.append(f"If it needs `{header.name}`, add that to `headers`.")
            elif self._is_sent(header):
                headers[header.name] = str(self._value(header))
        return headers

    def _values(self, fields: list[Field]) -> dict[str, JsonValue]:
        return {each.name: self._value(each) for each in fields if self._is_sent(each)}

    def _is_sent(self, field: Field) -> bool:
        if field.is_required or field is self._input or _is_session(field):
            return True
        if _is_conversation(field):
            # A service with sessions keeps the earlier turns by itself.
            return self._input is None or (_takes_chat(field) and not self._has_session)
        if _USER_NAME.fullmatch(plain_name(field.name)) and _may_hold_input(field):
            # It may keep a history for each user.
            return not self._has_session
        inner = [] if field.kind == "list" else _at_any_depth(field.parts)
        return any(each is self._input or _is_session(each) for each in inner)

    @property
    def _has_session(self) -> bool:
        return any(map(_is_session, _at_any_depth(self._fields.all)))

    def _value(self, field: Field) -> JsonValue:
        name = plain_name(field.name)
        if field is self._input:
            return "{input}"
        if _is_conversation(field):
            return self._conversation(field)
        if _is_session(field) or (_USER_NAME.fullmatch(name) and _may_hold_input(field)):
            return "{session}"
        if field.parts and field.kind != "list":
            return self._values(field.parts)
        if name == "role":
            return "user"
        if len(field.choices) != 1:
            self._made_up.append(field.name)
        return field.choices[0] if field.choices else _MADE_UP.get(field.kind, "example")

    def _conversation(self, field: Field) -> JsonValue:
        if _takes_chat(field):
            return "{turns}" if self._input else "{messages}"
        self._notes.append(
            f"`{field.name}` is no list of `role` and `content`, so it gets no earlier turns."
        )
        if self._input:
            return []
        if not field.parts:
            return ["{input}"]
        message = RequestDraft(RequestFields(json=field.parts))
        values = message._values(field.parts)
        self._made_up += message._made_up
        return [values]


def _at_any_depth(fields: list[Field]) -> Iterator[Field]:
    """Yield the fields, and then those of the objects among them."""
    yield from fields
    for each in fields:
        if each.kind != "list":
            yield from _at_any_depth(each.parts)


def _is_among(field: Field, fields: list[Field]) -> bool:
    return any(each is field for each in fields)


def _may_hold_input(field: Field) -> bool:
    is_text = field.kind in ("text", "unknown") and not (field.parts or field.choices)
    return is_text and not _is_conversation(field)


def _is_an_id(field: Field) -> bool:
    name = plain_name(field.name)
    return name.endswith("id") or bool(SESSION_NAME.fullmatch(name) or _USER_NAME.fullmatch(name))


def _is_session(field: Field) -> bool:
    return bool(SESSION_NAME.fullmatch(plain_name(field.name))) and _may_hold_input(field)


def _is_conversation(field: Field) -> bool:
    is_named_so = bool(_CONVERSATION_NAME.fullmatch(plain_name(field.name)))
    has_roles = field.kind == "list" and any(part.name == "role" for part in field.parts)
    return has_roles or (is_named_so and field.kind in ("list", "unknown"))


def _takes_chat(field: Field) -> bool:
    """Tell whether a list's items can be plain chat messages."""
    if not field.parts:
        return field.item_kind in ("object", "unknown")
    required = {part.name for part in field.parts if part.is_required}
    return required <= {"role", "content"} <= {part.name for part in field.parts}


def _in_url(value: JsonValue) -> str:
    return quote(str(value).lower() if isinstance(value, bool) else str(value), safe="{}")
