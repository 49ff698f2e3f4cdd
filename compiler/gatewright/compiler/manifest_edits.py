"""Change a manifest, and keep the comments, order and layout of the rest.

New text is spliced in at the parser's marks. Loading and dumping the whole document, even in
ruamel's round-trip mode, would respell values and lose the comments between brackets.
"""

import json
import re
from collections.abc import Iterable
from io import StringIO
from pathlib import Path
from textwrap import dedent, indent
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode
from ruamel.yaml.representer import RoundTripRepresenter

from gatewright.compiler.problems import KeyPath, Problems
from gatewright.compiler.readers.source import SourceFile
from gatewright.compiler.readers.yaml_reader import plain_scalar, read_yaml
from gatewright.compiler.repository.files import write_atomically
from gatewright.spec.base import Numeral, WrittenFloat, as_text
from gatewright.spec.diagnostics import BadInput, Code, Diagnostic, Location

# As the last step of a path: a new item of that list.
END = -1

Edit = tuple[KeyPath, object]

_PLAIN = re.compile(r"[^\W\d](?:[\w./ -]*\w)?")
_BLOCK_REMARK = re.compile(r"[|>][\d+-]*( +#.*)")


def edit_manifest(file: Path, kind: str, id: str | None, edits: Iterable[Edit]) -> None:
    """Put each value at its path. A Project, which has no id, is added if there is none."""
    content, text = file.read_bytes(), file.read_text("utf-8-sig").removesuffix("\n") + "\n"
    documents = _values(file, text)
    heads = [(each.get("kind"), as_text(each.get("id"))) for each in documents]
    if (kind, id) not in heads:
        text += f"---\nkind: {kind}\n"
        documents.append({"kind": kind})
    index = [*heads, (kind, id)].index((kind, id))
    for path, value in edits:
        documents[index] = _with(documents[index], path, value)
        try:
            # This parser takes no tab before a comment.
            nodes = YAML(typ="safe", pure=True).compose_all(text.replace("\t", " "))
            text = _put(text, [n for n in nodes if isinstance(n, MappingNode)][index], path, value)
        except YAMLError:
            text = ""
        # An alias or a merge key can make one edit change two values.
        if _values(file, text) != documents:
            hint = f"write it out in full, with no alias, or put `{_inline(value)}` there by hand"
            message = f"cannot change `{path[0]}` of this {kind} and nothing else"
            raise BadInput(Diagnostic(Code.BAD_VALUE, message, hint, Location(file)))

    text = text.replace("\n", "\r\n" if b"\r\n" in content else "\n")
    write_atomically(file, text.encode("utf-8-sig" if content.startswith(b"\xef") else "utf-8"))


def _values(file: Path, text: str) -> list[Any]:
    return [each.value for each in read_yaml(SourceFile(file, text), Problems()).documents]


def _with(holder: Any, path: KeyPath, value: object) -> object:
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, str):
        return {**(holder or {}), step: _with((holder or {}).get(step), rest, value)}
    if step == END:
        return [*(holder or []), value]
    return [_with(each, rest, value) if n == step else each for n, each in enumerate(holder)]


def _put(text: str, node: Any, path: KeyPath, value: object) -> str:
    start, end = int(node.start_mark.index), int(node.end_mark.index)
    if not path or isinstance(node, ScalarNode):
        written = _inline(_with(None, path, value))
        if remark := _BLOCK_REMARK.match(text, start, end):
            written += remark[1]
        return text[:start] + written + text[start + len(text[start:end].rstrip()) :]
    is_mapping = isinstance(node, MappingNode)
    inner = {k.value: v for k, v in node.value} if is_mapping else dict(enumerate(node.value))
    if path[0] in inner and (held := inner[path[0]]).start_mark.index == held.end_mark.index:
        # A key with no value, which the parser marks at whatever follows.
        key = next(key for key, each in node.value if each is held)
        at = text.index(":", key.end_mark.index) + 1
        return f"{text[:at]} {_inline(_with(None, path[1:], value))}{text[at:]}"
    if path[0] in inner:
        return _put(text, inner[path[0]], path[1:], value)
    entry = _with(None, path, value)
    if node.flow_style:
        return _add_in_brackets(text, node, [*inner.values()], _inline(entry)[1:-1])
    return _add_below(text, node, entry)


def _add_in_brackets(text: str, node: Any, values: list[Any], entry: str) -> str:
    closing = node.end_mark.index - 1
    if not values:
        return text[:closing] + entry + text[closing:]
    end = values[-1].end_mark.index
    remark, is_broken, below = text[end:].partition("\n")
    if "#" not in remark or end + len(remark) > closing:
        return f"{text[:end]}, {entry}{text[end:]}"
    # The comment stays with the value that it is about.
    margin = " " * values[-1].start_mark.column
    comma = "" if remark.lstrip().startswith(",") else ","
    return f"{text[:end]}{comma}{remark}{is_broken}{margin}{entry}\n{below}"


def _add_below(text: str, node: Any, entry: object) -> str:
    """Above the empty lines and comments that belong to what comes next."""
    if isinstance(node, MappingNode):
        column = node.value[0][0].start_mark.column
    else:
        above = text[: node.value[0].start_mark.index]
        column = len(re.findall(r"(?m)^( *)-", above)[-1])
    at, last = node.end_mark.index - node.end_mark.column, node
    while not isinstance(last, ScalarNode) and last.value:
        last = last.value[-1][1] if isinstance(last, MappingNode) else last.value[-1]
    # Empty lines may be part of a block of text.
    floor = last.end_mark.index if getattr(last, "style", None) in ("|", ">") else 0
    for line in reversed(text[floor:at].split("\n")[:-1]):
        if line.strip() and not re.match(rf" {{0,{column}}}#", line):
            break
        at -= len(line) + 1
    return text[:at] + indent(dedent(as_yaml(entry)), " " * column) + text[at:]


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(k)}: {_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, str) and _PLAIN.fullmatch(value) and plain_scalar(value) is value:
        return value
    written = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in written)


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Representer.add_representer(Numeral, lambda to, text: to.represent_str(str(text)))
_Representer.add_representer(
    WrittenFloat, lambda to, number: to.represent_scalar("tag:yaml.org,2002:float", number.text)
)


def as_yaml(value: object) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 100
    yaml.indent(2, 4, 2)
    # Values as the reader gives them, and a value that is used twice written twice.
    yaml.Representer = _Representer
    yaml.dump(value, text := StringIO())
    return text.getvalue()
