"""The ways in which programs write a value. Their names are stored, so they never change."""

import base64
import json
import re
from collections.abc import Callable
from functools import partial
from urllib.parse import quote, quote_plus

from gatewright.runtime.records.redaction.secret import is_distinctive

PLAIN = "plain"

_PERCENT_ESCAPE = re.compile(r"%[0-9A-F]{2}")
_UNICODE_ESCAPE = re.compile(r"(?<=\\u)[0-9a-f]{4}")
_URL_SAFE_ALPHABET = str.maketrans("+/", "-_", "=")
_XML_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def _bytes_of(value: str) -> bytes:
    return value.encode(errors="surrogateescape" if _is_from_bytes(value) else "replace")


def _is_from_bytes(value: str) -> bool:
    """Return whether any surrogates in a value stand for bytes, as those of a variable do."""
    return not re.search("[\ud800-\udc7f\udd00-\udfff]", value)


def _json(value: str) -> str:
    return json.dumps(value)[1:-1]


def _json_keeping_unicode(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)[1:-1]


def _json_for_html(value: str) -> str:
    """Return a value as Go and Gson write it in JSON."""
    return re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", _json_keeping_unicode(value))


def _url(value: str, safe: str = "") -> str:
    return quote(_bytes_of(value), safe=safe)


def _url_in_lower_case(value: str, safe: str = "") -> str:
    return _PERCENT_ESCAPE.sub(lambda match: match[0].lower(), _url(value, safe))


def _base64(value: str) -> str:
    return base64.b64encode(_bytes_of(value)).decode()


def _base64_within(value: str, offset: int) -> str:
    """Return the characters that a value alone decides, where `offset` bytes stand before it."""
    content = bytes(offset) + _bytes_of(value)
    first = (offset * 8 + 5) // 6
    last = len(content) * 8 // 6
    return base64.b64encode(content).decode()[first:last]


def _base64url_within(value: str, offset: int) -> str:
    return _base64_within(value, offset).translate(_URL_SAFE_ALPHABET)


def _with_entities(value: str, double_quote: str, single_quote: str) -> str:
    entities = _XML_ENTITIES | {'"': double_quote, "'": single_quote}
    return "".join(entities.get(character, character) for character in value)


# These change only some characters, such as those that are special somewhere.
ESCAPINGS: dict[str, Callable[[str], str]] = {
    PLAIN: str,
    "json": _json,
    "repr": lambda value: repr(value)[1:-1],
    "url": _url,
    "json-unicode": _json_keeping_unicode,
    "json-twice": lambda value: _json(_json(value)),
    "json-slash": lambda value: _json(value).replace("/", "\\/"),
    "json-upper": lambda value: _UNICODE_ESCAPE.sub(lambda match: match[0].upper(), _json(value)),
    "json-html": _json_for_html,
    "repr-quoted": lambda value: repr(f'"{value}')[2:-1],
    "repr-json": lambda value: _json(repr(value)[1:-1]),
    "bytes": lambda value: repr(_bytes_of(value))[2:-1],
    "url-path": partial(_url, safe="/"),
    "url-form": lambda value: quote_plus(_bytes_of(value)),
    "url-component": partial(_url, safe="!*'()"),
    "url-whole": partial(_url, safe="!#$&'()*+,/:;=?@"),
    "url-lower": _url_in_lower_case,
    "url-path-lower": partial(_url_in_lower_case, safe="/"),
    "url-form-lower": lambda value: _url_in_lower_case(value, " ").replace(" ", "+"),
    "url-twice": lambda value: _url(_url(value)),
    "html": partial(_with_entities, double_quote="&quot;", single_quote="&#x27;"),
    "html-decimal": partial(_with_entities, double_quote="&#34;", single_quote="&#39;"),
    "xml": partial(_with_entities, double_quote="&quot;", single_quote="&apos;"),
    "xml-text": partial(_with_entities, double_quote='"', single_quote="'"),
    "shell": lambda value: value.replace("'", "'\"'\"'"),
    "shell-quote": lambda value: value.replace("'", "'\\''"),
    "shell-double": lambda value: re.sub(r'(["$`\\])', r"\\\1", value),
    "shell-backslash": lambda value: re.sub(r"([^\w@%+=:,./-])", r"\\\1", value),
    "sql": lambda value: value.replace("'", "''"),
    "csv": lambda value: value.replace('"', '""'),
    # A weak password in another case is an ordinary word.
    "lower": lambda value: value.lower() if is_distinctive(value) else value,
    "upper": lambda value: value.upper() if is_distinctive(value) else value,
}
# These write every character in another alphabet.
ENCODINGS: dict[str, Callable[[str], str]] = {
    "base64": _base64,
    "base64-unpadded": lambda value: _base64(value).rstrip("="),
    "base64url": lambda value: base64.urlsafe_b64encode(_bytes_of(value)).decode(),
    "base64url-unpadded": lambda value: _base64(value).translate(_URL_SAFE_ALPHABET),
    **{f"base64-{offset}": partial(_base64_within, offset=offset) for offset in range(3)},
    **{f"base64url-{offset}": partial(_base64url_within, offset=offset) for offset in range(3)},
    "hex": lambda value: _bytes_of(value).hex(),
    "hex-upper": lambda value: _bytes_of(value).hex().upper(),
    "url-all": lambda value: "".join(f"%{byte:02X}" for byte in _bytes_of(value)),
    "url-all-lower": lambda value: "".join(f"%{byte:02x}" for byte in _bytes_of(value)),
    "json-all": lambda value: "".join(f"\\u{ord(character):04x}" for character in value),
    "html-all": lambda value: "".join(f"&#{ord(character)};" for character in value),
}
SPELLINGS = ESCAPINGS | ENCODINGS


def spellings_of(value: str) -> dict[str, str]:
    """Return each different text of a value, with the name of the first spelling that gives it."""
    names: dict[str, str] = {}
    for name, write in SPELLINGS.items():
        names.setdefault(write(value), name)
    return names
