"""The rules on what a body refers to: files, and backticked names."""

import os
import re
from collections.abc import Collection, Iterator
from itertools import count, islice
from pathlib import Path
from urllib.parse import unquote

from gatewright.compiler.definitions.definition import Definition
from gatewright.compiler.problems import Problems
from gatewright.spec.diagnostics import Code, closest, listed

# URLs, anchors, paths from some root, templates, and the words that stand for a link in a sample.
_NO_FILE = re.compile(r"(?i)^(?:[a-z][a-z0-9+.-]*:|[#/~]|www\.|(?:url|link|path|\.{3}|…)$)|[{<$*]")
_IDENTIFIER = re.compile(r"[a-z][a-z0-9_]*(?:\.[a-z][a-z0-9_]*)?")
_FILE_SUFFIX = re.compile(r"\.(?:py|md|json|jsonl|ya?ml|txt|csv|sh|[jt]sx?|toml|go|rs|html|sql)$")
_WORD = re.compile(r"\w+")
_MOST_SEARCHES = 20
_MOST_FILES, _MOST_BYTES = 200, 2**20


def check_links(each: Definition, problems: Problems) -> None:
    # Each target once, where it first stands.
    searches = count()
    for link, at in reversed(dict(reversed(each.prose.links)).items()):
        link = re.sub(r"(?<=\w)(:\d+)+(-\d+)?$", "", link)
        name = unquote(re.split("[#?]", link)[0])
        path = each.file.parent / name
        if not name or _NO_FILE.search(link) or os.path.exists(path):
            continue
        hint = "add the file, or mend the link; it is relative to this file"
        is_searched = os.path.isdir(path.parent) and next(searches) < _MOST_SEARCHES
        beside = os.listdir(path.parent) if is_searched else []
        if near := closest(path.name, beside, alike=0.8):
            hint = f"did you mean `{Path(name).with_name(near).as_posix()}`?"
        problems.error(Code.BROKEN_LINK, at, f"`{name}` does not exist", hint)


def check_identifiers(
    each: Definition, declared: Collection[str], others: Collection[str], problems: Problems
) -> None:
    """`declared` are the fields of its contract. Without one, any word of its code is known too."""
    known = {*declared, *others, *_WORD.findall(repr(_without_prose(each)))}
    suspects = {
        text: at
        for text, at in reversed(each.prose.backticked)
        if "_" in text and _IDENTIFIER.fullmatch(text) and not _FILE_SUFFIX.search(text)
        if text not in known and not known.issuperset(text.split("."))
    }
    if suspects and not declared:
        words = {word for text in _code(each) for word in _WORD.findall(text)}
        suspects = {t: at for t, at in suspects.items() if not words.issuperset(t.split("."))}
    found = sorted(suspects, key=lambda text: (suspects[text].line, suspects[text].column))
    hint = "declare it as a parameter, result or tool, or list it in `lint.identifiers`"
    # With no contract to hold them to, they are a doubt and not a list of faults.
    for text in found[:50] if declared else found[:1]:
        near = closest(text, {*declared, *others}, alike=0.8)
        more = f", nor {listed(found[1:])}" if found[1:] and not declared else ""
        message = f"nothing declares `{text}`{more}"
        advice = f"did you mean `{near}`?" if near else hint
        problems.warning(Code.UNKNOWN_IDENTIFIER, suspects[text], message, advice)


def _without_prose(each: Definition) -> dict[str, object]:
    return {key: value for key, value in each.front.values.items() if key != "description"}


def _code(each: Definition) -> Iterator[str]:
    yield from each.prose.code
    if each.kind == "skill":
        files = (f for f in each.file.parent.rglob("*") if f != each.file and f.is_file())
        for file in islice(files, _MOST_FILES):
            yield file.name
            if file.stat().st_size <= _MOST_BYTES:
                yield file.read_text("utf-8", "replace")
