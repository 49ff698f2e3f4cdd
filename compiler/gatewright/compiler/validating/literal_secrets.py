"""Find secrets that are written into a manifest, and names that no secret can have."""

import re
from collections.abc import Iterator, Mapping

from gatewright.compiler.problems import KeyPath, Place, Problems
from gatewright.spec.base import VARIABLE_PATTERN, as_text
from gatewright.spec.diagnostics import Code
from gatewright.spec.patterns import lazy_regex
from gatewright.spec.secrets import may_name_a_secret, names_a_secret, secrets_in
from gatewright.spec.service import PLACEHOLDER

# These are not searched, since cases and checks may well mention made-up keys.
_DATA_KEYS = {"cases", "checks", "workspace", "fields", "splits", "weights", "stub", "trajectory"}
# Under these a key's name proves nothing: a tool's schema may have a `token` argument, and the
# password of a set-up's throwaway database is no secret.
_USER_NAMED_KEYS = {"prompts", "prompt_variants", "tools", "workspace"}
_COMMAND_KEYS = ("command", "args", "start")
# In these keys of a service, `${NAME}` and placeholders are filled in.
_REQUEST_KEYS = ("url", "headers", "body", "ready", "session_url")
# These must hold the names of variables.
_VARIABLE_NAME_KEYS = ("api_key_env", "secrets")
# So must these, whatever their own names suggest.
_CI_SECRET_NAMES = (("ci", "git_token"), ("ci", "git_hosts"), ("ci", "install_secrets"))
_SHORTEST_SECRET = 4

# The argument after it is a line for a shell.
_SHELL_FLAG = lazy_regex(r"-[a-z]*c")
_ASSIGNMENT_IN_SHELL = lazy_regex(
    r"(?<![^\s;&|])(^[\w-]+=|[A-Z_0-9]+=|--[\w-]+=|--(?:api-key|password|token)[\s\\]+)"
    r"""("[^"]*"|'[^']*'|[^\s;&|<>]+)"""
)
_HEADER_FLAGS = ("-H", "--header")
_HEADER_IN_SHELL = lazy_regex(r"""(?<!\S)(?:-H|--header=?)[\s\\]*("[^"]*"|'[^']*'|[^\s;&|<>]+)""")
_VARIABLE_REFERENCE = lazy_regex(r"\$[A-Z_][A-Z_0-9]*|\$\{.*\}")
_LONG_WORD_WITH_DIGIT = lazy_regex(r"(?=.*\d)\S{16,}")
# Nobody names a variable with dashes, or with a long run of mixed letters and digits.
_KEY_NOT_NAME = lazy_regex(r"(?=.*\d)(?=.*[a-z])(?:[\w.]*-[\w.-]{6,}|\w*[A-Za-z0-9]{24}\w*)")
# GitHub keeps the first three for itself, and the workflow needs the rest as they are.
_RESERVED = lazy_regex(r"(?i)(?:GITHUB_(?!TOKEN$)|RUNNER_|ACTIONS_|GATEWRIGHT_).*|PATH|HOME|CI")

# Where a secret is written, and its text.
LiteralSecret = tuple[KeyPath, str]


def can_name_a_secret(name: str) -> bool:
    """Tell whether a manifest may list this name under `secrets`."""
    return bool(re.fullmatch(VARIABLE_PATTERN, name)) and not _RESERVED.fullmatch(name)


def check_secret_name(name: str, place: Place, problems: Problems) -> None:
    """Report a name that GitHub or the workflow keeps for itself."""
    if _RESERVED.fullmatch(name):
        message = f"`{name}` cannot be the name of a repository secret"
        problems.error(Code.BAD_VALUE, place, message, "choose another name")


def report_literal_secrets(
    manifest: Mapping[str, object], place: Place, problems: Problems
) -> None:
    """Report each secret in a manifest, and mask it in every diagnostic."""
    for path, secret in literal_secrets(manifest):
        problems.hide(secret)
        remedy = "keep it in a variable and give the name under `api_key_env` or `secrets`"
        is_in_server = path[0] == "mcps" and ("headers" in path or "url" in path)
        if is_in_server or path[0] in _REQUEST_KEYS:
            remedy = "keep it in a variable and write `${NAME}`"
        hint = f"{remedy}; if it was ever pushed, revoke it"
        secret_place = place.at(path)
        message = "a secret is written in the manifest"
        problems.error(Code.LITERAL_SECRET, secret_place, message, hint)
        problems.explain(secret_place)


def literal_secrets(manifest: Mapping[str, object]) -> Iterator[LiteralSecret]:
    """Yield the path and the text of each secret in a manifest."""
    for key, value in manifest.items():
        if key not in _DATA_KEYS:
            yield from _search(key, value, (key,))
    workspace = manifest.get("workspace")
    if isinstance(workspace, dict):
        # Its commands may well plant a made-up key for the agent to find.
        for key in ("env", "secrets"):
            yield from _search(key, workspace.get(key), ("workspace", key))


def _search(name: str, value: object, path: KeyPath) -> Iterator[LiteralSecret]:
    """Search a value. `name` is the key, or the flag of a command, that it stands under."""
    if isinstance(value, dict):
        yield from _search_mapping(name, value, path)
    elif isinstance(value, list):
        yield from _search_list(name, value, path)
    elif not isinstance(value, bool):
        text = as_text(value)
        if isinstance(text, str):
            trusts_name = path[0] not in _USER_NAMED_KEYS
            key = "secrets" if path[:2] in _CI_SECRET_NAMES else name
            for secret in _secrets_in_value(key, _as_variables(text, path), trusts_name):
                yield path, secret


def _as_variables(text: str, path: KeyPath) -> str:
    """Return a text of a service's request with its placeholders as variables, which are safe."""
    return PLACEHOLDER.sub("${NAME}", text) if path[0] in _REQUEST_KEYS else text


def _search_mapping(
    name: str, mapping: dict[str, object], path: KeyPath
) -> Iterator[LiteralSecret]:
    holds_headers = name == "headers" and path[0] in ("mcps", "headers")
    for key, value in mapping.items():
        if holds_headers and isinstance(value, str):
            for secret in _secrets_in_header(f"{key}: {_as_variables(value, path)}"):
                yield (*path, key), secret
        else:
            yield from _search(key, value, (*path, key))


def _search_list(name: str, items: list[object], path: KeyPath) -> Iterator[LiteralSecret]:
    for index, item in enumerate(items):
        if index > 0 and name in _COMMAND_KEYS:
            yield from _search_argument(name, str(items[index - 1]), item, (*path, index))
        else:
            yield from _search(name, item, (*path, index))


def _search_argument(
    name: str, previous: str, argument: object, path: KeyPath
) -> Iterator[LiteralSecret]:
    """Search an argument of a command, where a value follows the flag that names it."""
    if isinstance(argument, str) and previous in _HEADER_FLAGS:
        secrets = _secrets_in_header(argument)
    elif isinstance(argument, str) and _SHELL_FLAG.fullmatch(previous):
        secrets = _secrets_in_shell(argument)
    else:
        follows_flag = previous.startswith("--") and "=" not in previous
        yield from _search(previous if follows_flag else name, argument, path)
        return
    for secret in dict.fromkeys(secrets):
        yield path, secret


def _secrets_in_shell(line: str) -> list[str]:
    secrets = secrets_in(line)
    for header in _HEADER_IN_SHELL.findall(line):
        secrets += _secrets_in_header(header.strip("\"'"))
    for written_name, written_value in _ASSIGNMENT_IN_SHELL.findall(line):
        name = written_name.rstrip("= \t\n\\")
        value = written_value.strip("\"'")
        is_literal = len(value) >= _SHORTEST_SECRET and not value.startswith(("$", "`", "-"))
        if is_literal and names_a_secret(name):
            secrets.append(value)
    return secrets


def _secrets_in_header(header: str) -> list[str]:
    secrets = secrets_in(header)
    if secrets:
        return secrets
    name, _, value = header.partition(":")
    # A scheme such as `Basic` may come first.
    last_word = value.rpartition(" ")[2]
    is_literal = len(last_word) >= _SHORTEST_SECRET and "$" not in value and "`" not in value
    return [last_word] if is_literal and names_a_secret(name) else []


def _secrets_in_value(name: str, text: str, trusts_name: bool) -> list[str]:
    if name in _VARIABLE_NAME_KEYS and _KEY_NOT_NAME.fullmatch(text):
        return [text]
    if name in _COMMAND_KEYS:
        return _secrets_in_word(text)
    if trusts_name and _is_secret_by_name(name, text):
        return [line.strip() for line in text.splitlines() if line.strip()]
    return secrets_in(text)


def _secrets_in_word(word: str) -> list[str]:
    """Return the secrets in one word of a command, such as `--token=...`."""
    name, _, value = word.partition("=")
    if name in _HEADER_FLAGS:
        return _secrets_in_header(value)
    secrets = secrets_in(word)
    is_literal = len(value) >= _SHORTEST_SECRET and not _VARIABLE_REFERENCE.fullmatch(value)
    if is_literal and names_a_secret(name):
        secrets.append(value)
    return secrets


def _is_secret_by_name(name: str, text: str) -> bool:
    if len(text) < _SHORTEST_SECRET or text.startswith(("$", "-", "Bearer ${")):
        return False
    if names_a_secret(name):
        return True
    return bool(_LONG_WORD_WITH_DIGIT.fullmatch(text)) and may_name_a_secret(name)
