"""The checks on how an MCP server is reached."""

import re

from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.resolving.models import is_url
from gatewright.compiler.validating.literal_secrets import check_secret_name
from gatewright.spec.agent import McpServer
from gatewright.spec.diagnostics import Code
from gatewright.spec.secrets import SECRET_REFERENCE

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
# Any other way to write a variable, such as `$NAME` or `${NAME:-default}`.
_OTHER_REFERENCE = re.compile(r"\$[{A-Z_]")


def check_server(server: McpServer, place: Place, problems: Problems) -> None:
    """Report each fault in a server's `url` and `headers`."""
    if server.url and server.command:
        message = "an MCP server has a `command` or a `url`, not both"
        problems.error(Code.BAD_VALUE, (place / "url").key_location, message, "keep one")
    if server.url:
        check_references(server.url, place / "url", problems)
        if not is_url(server.url):
            hint = "write a host, and a port in digits: `http://127.0.0.1:8000/mcp`"
            problems.error(Code.BAD_VALUE, place / "url", "this is no URL", hint)
    elif server.headers and not problems.explains_part_of(place):
        key = (place / "headers").key_location
        problems.error(Code.UNUSED_KEY, key, "`headers` does nothing without `url`", "remove it")
    for name, value in server.headers.items():
        check_header(name, value, place / "headers" / name, problems)


def check_header(name: str, value: str, place: Place, problems: Problems) -> None:
    """Report a header that cannot be sent."""
    check_references(value, place, problems)
    if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
        message = f"cannot send the header `{name}`"
        hint = "name it with letters, digits and `-`, and give it one line of ASCII text"
        problems.error(Code.BAD_VALUE, place.key_location, message, hint)


def check_references(text: str, place: Place, problems: Problems) -> None:
    """Report each variable in a text that is not written as `${NAME}`, or can be no secret."""
    for name in SECRET_REFERENCE.findall(text):
        check_secret_name(name, place, problems)
    if _OTHER_REFERENCE.search(SECRET_REFERENCE.sub("", text)):
        hint = "write `${NAME}`, with braces and no default"
        problems.error(Code.BAD_VALUE, place, "this variable would not be filled in", hint)
