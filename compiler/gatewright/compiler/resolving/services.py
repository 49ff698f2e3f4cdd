"""The checks on how a service is called, and the search for the code that `start` runs."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from pydantic import JsonValue

from gatewright.compiler.loading.load import Declared
from gatewright.compiler.problems import Place, Problems
from gatewright.compiler.repository.modules import import_roots, module_files
from gatewright.compiler.repository.paths import Paths
from gatewright.compiler.resolving.entry_files import command_files
from gatewright.compiler.resolving.models import is_url
from gatewright.compiler.resolving.servers import check_header, check_references
from gatewright.compiler.validating.literal_secrets import check_secret_name
from gatewright.spec.agent import AgentManifest
from gatewright.spec.diagnostics import Code, suggest
from gatewright.spec.patterns import lazy_regex
from gatewright.spec.secrets import SECRET_REFERENCE
from gatewright.spec.service import FORM_TYPE, PLACEHOLDER, PLACEHOLDER_NAMES, Service, origin_of

_THIS_MACHINE = lazy_regex(r"https?://(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])(:|$)")
_IN_BRACES = lazy_regex(r"(?<!\$)\{+ ?([\w.]+) ?\}+")
_STARTS_AS_JSON = lazy_regex(r'\s*(\{\s*"|\[\s*[{"])')
# How servers name an application: `module:name`, or `module:factory()`.
_APPLICATION = lazy_regex(r"([A-Za-z_][\w.]*):[A-Za-z_][\w.]*(\(.*\))?")
_FOLDER_OPTIONS = ("--app-dir", "--chdir", "--pythonpath", "--working-dir", "cd")
# The modules that these programs look for when none is named, in their order.
_DEFAULT_MODULES = {
    "flask": ("wsgi", "app"),
    "fastapi": ("main", "app", "api", "app.main", "app.app", "app.api"),
}


def check_service(declared: Declared[AgentManifest]) -> None:
    """Report each fault in the keys of an `http` agent."""
    service = declared.manifest
    place = declared.place
    problems = declared.paths.problems
    for key in ("url", "ready", "session_url"):
        written = getattr(service, key)
        if written:
            _check_url(service.whole_url(written), service, place / key, problems)
    for name, value in service.headers.items():
        check_header(name, value, place / "headers" / name, problems)
        _check_placeholders(value, service, place / "headers" / name, problems)
    _check_body_type(service, place / "body", problems)
    is_sound = _check_body(service.body, place / "body", problems)

    hides_input = service.body is not None and not service.sends("input", "messages")
    if hides_input and is_sound and not problems.explains_part_of(place):
        hint = 'write `"{input}"` where the input goes, or `"{messages}"` for the conversation'
        problems.error(Code.BAD_VALUE, place / "body", "the request leaves out the input", hint)
    if service.session and not service.sends("session"):
        hint = "write `{session}` in the `url`, `headers` or `body`"
        problems.error(Code.UNUSED_KEY, place / "session", "the id is never sent back", hint)


def start_files(manifest: AgentManifest, place: Place, paths: Paths) -> list[Path]:
    """Return the files of the project that `start` names, also as a server's `module:app`."""
    if not manifest.start:
        return []
    files = command_files(manifest.start, place / "start", paths)
    words = _words_of(manifest.start)
    roots = import_roots(paths.folder)
    for option, value in pairwise(words):
        if option in _FOLDER_OPTIONS and not Path(value).is_absolute():
            roots = [paths.folder / value, *roots]
    for module in _application_modules(words, manifest.env):
        packages, file = module_files(module, roots)
        if file and file.resolve().is_relative_to(paths.repository.resolve()):
            paths.inside(file.relative_to(paths.folder).as_posix(), place / "start")
            return list(dict.fromkeys([*files, *packages, file]))
    return files


def _words_of(command: Sequence[str]) -> list[str]:
    """Return a command's words, with those of a shell's line, and options apart from values."""
    words = list(command)
    if "-c" in words[:-1] and words[0].endswith("sh"):
        with suppress(ValueError):
            words = shlex.split(words[words.index("-c") + 1])
    parts = (word.split("=", 1) if word.startswith("--") else [word] for word in words)
    return [part.replace("{project}", ".") for in_word in parts for part in in_word]


def _application_modules(words: Sequence[str], env: Mapping[str, str]) -> Iterator[str]:
    """Yield the modules that may hold the application, the likeliest first."""
    for word in words:
        application = _APPLICATION.fullmatch(word)
        if application:
            yield application[1]
    flask_apps = [value for option, value in pairwise(words) if option in ("--app", "-A")]
    scripts = [word for word in words if word.endswith(".py")]
    for name in [*flask_apps, env.get("FLASK_APP", ""), *scripts]:
        module = name.partition(":")[0].removeprefix("./").removesuffix(".py").replace("/", ".")
        if all(part.isidentifier() for part in module.split(".")):
            yield module
    for word in words:
        yield from _DEFAULT_MODULES.get(word.rpartition("/")[2], ())


def _check_url(url: str, service: Service, place: Place, problems: Problems) -> None:
    check_references(url, place, problems)
    _check_placeholders(url, service, place, problems)
    origin = origin_of(url)
    # Any value would do for a variable, and for the port.
    example = SECRET_REFERENCE.sub("1", origin).replace("{port}", "1")
    if PLACEHOLDER.search(example):
        hint = "put it in the path or the query"
        problems.error(Code.BAD_VALUE, place, "a case may not choose the server", hint)
    elif "://" in example and not is_url(example):
        hint = "write a host, and a port in digits or as `{port}`"
        problems.error(Code.BAD_VALUE, place, "this is no URL", hint)
    elif service.start and not _THIS_MACHINE.match(origin):
        message = "`start` runs the service on this machine, and this URL leads elsewhere"
        hint = "begin it with `http://127.0.0.1:{port}`, or remove `start`"
        problems.error(Code.BAD_VALUE, place, message, hint)


def _check_placeholders(text: str, service: Service, place: Place, problems: Problems) -> None:
    """Report what stands in braces in a URL or a header, and would not be filled in."""
    for found in _IN_BRACES.finditer(text):
        if not PLACEHOLDER.fullmatch(found[0]):
            _report_placeholder(found, place, problems)
    if "{port}" in text and not service.start:
        hint = "add the command as `start`, or write the port of the running service"
        problems.error(Code.BAD_VALUE, place, "there is no `{port}` without `start`", hint)


def _check_body(value: JsonValue, place: Place, problems: Problems) -> bool:
    """Report the slips in a part of the body, and return whether it has none."""
    if isinstance(value, str):
        for name in SECRET_REFERENCE.findall(value):
            check_secret_name(name, place, problems)
        # Within a longer text, braces may be the service's own.
        found = _IN_BRACES.fullmatch(value)
        if found and not PLACEHOLDER.fullmatch(value):
            _report_placeholder(found, place, problems)
            return False
    elif isinstance(value, list):
        are_sound = [_check_body(item, place / index, problems) for index, item in enumerate(value)]
        return all(are_sound)
    elif isinstance(value, dict):
        for name in PLACEHOLDER_NAMES:
            if value == {name: None}:
                hint = f'quote it: `"{{{name}}}"`'
                problems.error(Code.BAD_VALUE, place, "YAML reads braces as a mapping", hint)
                return False
        are_sound = [_check_body(item, place / key, problems) for key, item in value.items()]
        return all(are_sound)
    return True


def _report_placeholder(found: re.Match[str], place: Place, problems: Problems) -> None:
    name = found[1]
    hint = f"write `{{{name}}}`" if name in PLACEHOLDER_NAMES else suggest(name, PLACEHOLDER_NAMES)
    problems.error(Code.BAD_VALUE, place, f"`{found[0]}` would not be filled in", hint)


def _check_body_type(service: Service, place: Place, problems: Problems) -> None:
    """Report a body into which a case's text could not be put as data."""
    body = service.body
    content_type = service.content_type or "json"
    if body is None:
        return
    if content_type == FORM_TYPE and not isinstance(body, dict):
        hint = 'write its fields as a mapping: `body: {message: "{input}"}`'
        problems.error(Code.BAD_VALUE, place, "this is no form", hint)
    elif content_type == "text/plain" and not isinstance(body, str):
        problems.error(Code.BAD_VALUE, place, "this is no text", 'write `body: "{input}"`')
    elif content_type not in (FORM_TYPE, "text/plain") and not content_type.endswith("json"):
        hint = f"use `application/json`, `{FORM_TYPE}` or `text/plain`"
        problems.error(Code.BAD_VALUE, place, f"cannot send a body as `{content_type}`", hint)
    elif isinstance(body, str) and _STARTS_AS_JSON.match(body):
        try:
            json.loads(body)
        except (ValueError, RecursionError):
            hint = 'write it as a mapping: `body: {message: "{input}"}`'
            problems.error(Code.BAD_VALUE, place, "this text is not JSON", hint)
