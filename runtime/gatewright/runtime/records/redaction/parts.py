"""The parts of a value that are secret by themselves."""

import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from gatewright.runtime.records.redaction.secret import (
    SHORTEST_ANYWHERE,
    Reach,
    Secret,
    is_distinctive,
    is_like_a_word,
)
from gatewright.spec.patterns import lazy_regex
from gatewright.spec.secrets import is_placeholder, may_hold_a_secret, names_a_field

_SHORTEST_WORD = 3
_SHORTEST_TOKEN = 16
_LONGEST_JSON = 2**18
# A password may hold an `@` or a `/` that nobody escaped, so it reaches to the last `@`.
_URL_PASSWORD = lazy_regex(r"://([^/\s:@]{0,256}):(?!\d+[/?,])((?:(?!://)\S){1,2048})@")
# As Go's MySQL driver and Oracle's JDBC driver write it.
_BARE_PASSWORD = lazy_regex(r"^[\w.-]+:([^\s/]+)@(?:tcp|unix)\(|^jdbc:oracle:\w+:\w+/([^\s@]+)@")
_URL_USER = lazy_regex(r"://([^/\s:@]+)(?::(?:x-oauth-basic|x|X)?)?@")
# In a query, in a connection string, or among a command's options.
_SETTING = lazy_regex(
    r"""(?:^|(?<=[\s;?&,]))([\w.-]{1,64}) ?= ?"""
    r"""(?:'((?:[^'\\]|\\.|''){1,2048})'|"([^"]{1,2048})"|\{([^}]{1,2048})\}|([^\s;&]+))"""
)
_PASSWORD_BEFORE_SEMICOLON = lazy_regex(r"(?i)(?:^|; ?)(?:password|pwd) ?= ?([^;'\"{][^;]*)")
_SECRET_SETTINGS = ("pwd", "sig", "signature", "x-amz-signature", "accountkey", "sharedaccesskey")
# These name a secret only if the value looks like one.
_DOUBTFUL_SETTINGS = ("key", "code", "auth")
_AUTHORIZATION = lazy_regex(r"(?i)\b(?:bearer|basic|token) ([\w.~+/=-]{8,})")
# As in `"forgot_password": "Forgot your password?"`.
_LABEL = lazy_regex(r"[^\W\d]+ [^\d\n]*")
# Under other names, such as `max_token`, a number is a count.
_NAMES_A_SECRET_NUMBER = lazy_regex(r"(?i)pass(?:w|code)|secret")
_LONG_WORD = lazy_regex(rf"[\w-]{{{_SHORTEST_TOKEN},}}")


def whole_and_parts(variable: str, value: str, is_declared: bool) -> list[Secret]:
    """Return the secrets of a variable whose whole value is one. The whole comes last."""
    value = value.strip()
    secrets = embedded_secrets(variable, value)
    if not secrets:
        secrets = _numbered(variable, "token", _tokens(value))
    if "\n" in value or "\\n" in value:
        secrets += _numbered(variable, "line", _lines(value))
    if len(value) >= SHORTEST_ANYWHERE:
        is_common_word = not is_declared and _is_common_word(variable, value)
        secrets.append(Secret(variable, value, reach="password" if is_common_word else "anywhere"))
    elif is_declared and len(value) >= _SHORTEST_WORD and not is_placeholder(value):
        secrets.append(Secret(variable, value, reach="word"))
    return secrets


def _is_common_word(variable: str, value: str) -> bool:
    """Return whether a value is a stand-in such as `postgres`, or the name of a field."""
    if names_a_field(variable):
        return is_like_a_word(value)
    return value.isalpha() and is_placeholder(value)


def embedded_secrets(variable: str, value: str) -> list[Secret]:
    """Return the passwords and keys within a URL, a connection string or a JSON document."""
    document = _as_json(value)
    if document is not None:
        return [
            secret._replace(variable=variable, part=f"{secret.variable}.{secret.part}".rstrip("."))
            for secret in secrets_in_document(document)
        ]
    passwords = [form for password in _passwords(value) for form in (password, unquote(password))]
    names = {match[1] for match in _URL_PASSWORD.finditer(value)}
    return [
        secret._replace(reach=_reach_of(secret.value, names))
        for secret in _numbered(variable, "password", passwords)
    ]


def secrets_in_document(document: object) -> list[Secret]:
    """Return the secrets in a JSON value, each under the name of its own key."""
    secrets = []
    for name, value in _fields(document):
        is_label = bool(_LABEL.fullmatch(value)) and name.lower() not in ("password", "passphrase")
        if may_hold_a_secret(name, value) and not (is_placeholder(value) or is_label):
            secrets += whole_and_parts(name, value, is_declared=False)
        else:
            secrets += embedded_secrets(name, value)
    return secrets


def _fields(document: object) -> Iterator[tuple[str, str]]:
    """Yield each text in a JSON value with its key. In a table of secrets, that is the table's."""
    pending: list[tuple[str, object]] = [("", document)]
    seen = set()
    for name, value in pending:
        if isinstance(value, str):
            yield name, value
        elif type(value) is int and _NAMES_A_SECRET_NUMBER.search(name):
            yield name, str(value)
        elif id(value) not in seen:
            # A YAML anchor may lead back to a table that holds it.
            seen.add(id(value))
            if isinstance(value, dict):
                pending += [
                    (_field_name(name, str(key), inner), inner) for key, inner in value.items()
                ]
            elif isinstance(value, list):
                pending += [(name, inner) for inner in value]


def _field_name(table: str, key: str, value: object) -> str:
    is_like_a_key = isinstance(value, str) and bool(_tokens(f"/{value}"))
    if is_like_a_key and may_hold_a_secret(table, str(value)):
        return key if may_hold_a_secret(key, str(value)) else table
    return key


def _as_json(value: str) -> object:
    if not value.lstrip().startswith(("{", "[")) or len(value) > _LONGEST_JSON:
        return None
    try:
        return json.loads(value, strict=False)
    except (ValueError, RecursionError):
        return None


def _passwords(value: str) -> Iterator[str]:
    if "@" in value:
        for match in _URL_PASSWORD.finditer(value):
            yield match[2]
            # The last `@` may also be one in the path or the query.
            if re.search(r"@[^@]*[/?]", match[2]):
                yield match[2].partition("@")[0]
        yield from (match[1] or match[2] for match in _BARE_PASSWORD.finditer(value))
        yield from filter(_is_token, _URL_USER.findall(value))
    if "=" in value:
        yield from _secret_settings(value)
        if ";" in value:
            yield from map(str.strip, _PASSWORD_BEFORE_SEMICOLON.findall(value))


def _secret_settings(value: str) -> Iterator[str]:
    # A setting's own value may be a URL with a query.
    for stretch in value.split("?"):
        for name, *forms in _SETTING.findall(stretch):
            setting = "".join(forms)
            if _is_secret_setting(name.lower(), setting):
                yield setting
                yield setting.replace("''", "'").replace("\\'", "'")


def _is_secret_setting(name: str, value: str) -> bool:
    if name in _DOUBTFUL_SETTINGS:
        return is_distinctive(value)
    return name in _SECRET_SETTINGS or may_hold_a_secret(name, value)


def _tokens(value: str) -> list[str]:
    """Return the keys in a header, in a list of keys, or in the path of a webhook."""
    tokens = _AUTHORIZATION.findall(value)
    if _as_json(value) is None and "\n" not in value and re.search(r"^/|://|[,: ]", value):
        without_host = re.sub(r"://[^/]*", " ", value)
        tokens += filter(_is_token, _LONG_WORD.findall(without_host))
        if "://" not in value:
            tokens += filter(is_distinctive, re.split(r"[,:] ?", value)[1:])
    return tokens


def _is_token(word: str) -> bool:
    has_digit = any(map(str.isdigit, word))
    return is_distinctive(word) and len(word) >= (12 if has_digit else 2 * _SHORTEST_TOKEN)


def _lines(value: str) -> list[str]:
    """Return the lines of a value, but not those that only frame it."""
    if _as_json(value) is not None:
        return []
    lines = [line.strip() for line in value.replace("\\n", "\n").splitlines()]
    return [
        line
        for line in lines
        if len(line) >= SHORTEST_ANYWHERE and not line.startswith("---") and line[-1] not in ":{["
    ]


def _numbered(variable: str, kind: str, values: Iterable[str]) -> list[Secret]:
    """Return parts of one kind, named as in `line`, `line-2` and so on."""
    different = [value for value in dict.fromkeys(values) if value and not value.startswith("${")]
    return [
        Secret(variable, value, kind if number == 1 else f"{kind}-{number}")
        for number, value in enumerate(different, 1)
    ]


def _reach_of(password: str, user_names: set[str]) -> Reach:
    """Return where a password is hidden. One like `postgres` is also an ordinary word."""
    if is_placeholder(password) or password in user_names:
        return "password"
    if len(password) >= SHORTEST_ANYWHERE:
        return "anywhere"
    return "word" if len(password) >= _SHORTEST_WORD and not password.isalpha() else "password"
