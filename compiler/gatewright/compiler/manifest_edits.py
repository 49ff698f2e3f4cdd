"""Change a manifest, and keep the comments, order and layout of the rest.

New text is spliced in at the parser's marks. Loading and dumping the whole document, even in
ruamel's round-trip mode, would respell values and lose the comments between brackets.
"""

import codecs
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

# As the last step of a path, this stands for a new item at the end of that list.
END = -1

# A path into a manifest, and the value to put there.
Edit = tuple[KeyPath, object]

_LINE_WIDTH = 100
_NEEDS_NO_QUOTES = re.compile(r"[^\W\d](?:[\w./ -]*\w)?")
_BLOCK_STYLES = ("|", ">")
# The comment on the first line of a block of text, as in `|- # why`.
_BLOCK_COMMENT = re.compile(r"[|>][\d+-]*( +#.*)")


def edit_manifest(file: Path, kind: str, id: str | None, edits: Iterable[Edit]) -> None:
    """Put each value at its path. A Project, which has no id, is added if there is none.

    Raise BadInput, and leave the file alone, if an edit would change any other value.
    """
    original = file.read_bytes()
    text = file.read_text("utf-8-sig").removesuffix("\n") + "\n"
    documents = _read_values(file, text)
    index = _index_of_manifest(documents, kind, id)
    if index is None:
        index = len(documents)
        text += f"---\nkind: {kind}\n"
        documents.append({"kind": kind})

    for path, value in edits:
        documents[index] = _with_value(documents[index], path, value)
        try:
            text = _splice(text, _manifest_nodes(text)[index], path, value)
        except YAMLError:
            raise _refusal(file, kind, path, value) from None
        # An alias or a merge key can make one edit change two values, or hide the value to change.
        if _read_values(file, text) != documents:
            raise _refusal(file, kind, path, value)
    write_atomically(file, _encoded_like(original, text))


def as_yaml(value: object) -> str:
    """Return a value, which may come from our own readers, as YAML in block style."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = _LINE_WIDTH
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.Representer = _Representer
    stream = StringIO()
    yaml.dump(value, stream)
    return stream.getvalue()


def _read_values(file: Path, text: str) -> list[Any]:
    parsed = read_yaml(SourceFile(file, text), Problems())
    return [document.value for document in parsed.documents]


def _index_of_manifest(documents: list[Any], kind: str, id: str | None) -> int | None:
    for index, document in enumerate(documents):
        if document.get("kind") == kind and as_text(document.get("id")) == id:
            return index
    return None


def _manifest_nodes(text: str) -> list[MappingNode]:
    # This parser takes no tab before a comment.
    nodes = YAML(typ="safe", pure=True).compose_all(text.replace("\t", " "))
    return [node for node in nodes if isinstance(node, MappingNode)]


def _refusal(file: Path, kind: str, path: KeyPath, value: object) -> BadInput:
    message = f"cannot change `{path[0]}` of this {kind} and nothing else"
    hint = f"write it out in full, with no alias, or put `{_on_one_line(value)}` there by hand"
    return BadInput(Diagnostic(Code.BAD_VALUE, message, hint, Location(file)))


def _encoded_like(original: bytes, text: str) -> bytes:
    """Encode the text with the line ends and the byte order mark of the original."""
    if b"\r\n" in original:
        text = text.replace("\n", "\r\n")
    return text.encode("utf-8-sig" if original.startswith(codecs.BOM_UTF8) else "utf-8")


def _with_value(container: Any, path: KeyPath, value: object) -> object:
    """Return a copy of the container with the value at the path. None counts as empty."""
    if not path:
        return value
    step = path[0]
    rest = path[1:]
    if isinstance(step, str):
        mapping = container or {}
        return {**mapping, step: _with_value(mapping.get(step), rest, value)}
    if step == END:
        return [*(container or []), value]
    return [
        _with_value(item, rest, value) if index == step else item
        for index, item in enumerate(container or [])
    ]


def _splice(text: str, node: Any, path: KeyPath, value: object) -> str:
    """Return the text with the value written at the path inside `node`."""
    if not path or isinstance(node, ScalarNode):
        return _replace_node(text, node, _with_value(None, path, value))

    children = _children_of(node)
    child = children.get(path[0])
    if child is None:
        entry = _with_value(None, path, value)
        if node.flow_style:
            return _add_in_brackets(text, node, list(children.values()), entry)
        return _add_below(text, node, entry)
    if child.start_mark.index == child.end_mark.index:
        return _fill_empty_value(text, node, child, _with_value(None, path[1:], value))
    return _splice(text, child, path[1:], value)


def _children_of(node: Any) -> dict[str | int, Any]:
    if isinstance(node, MappingNode):
        return {key.value: child for key, child in node.value}
    return dict(enumerate(node.value))


def _replace_node(text: str, node: Any, value: object) -> str:
    start = int(node.start_mark.index)
    end = int(node.end_mark.index)
    written = _on_one_line(value)
    comment = _BLOCK_COMMENT.match(text, start, end)
    if comment:
        written += comment[1]
    # A block's end mark lies after the line ends that follow it, which must stay.
    end_of_content = start + len(text[start:end].rstrip())
    return text[:start] + written + text[end_of_content:]


def _fill_empty_value(text: str, mapping: Any, empty: Any, value: object) -> str:
    """Write a value after its key's colon, since the parser marks an empty one at what follows."""
    key = next(key for key, child in mapping.value if child is empty)
    after_colon = text.index(":", key.end_mark.index) + 1
    return f"{text[:after_colon]} {_on_one_line(value)}{text[after_colon:]}"


def _add_in_brackets(text: str, node: Any, children: list[Any], entry: object) -> str:
    """Add the content of `entry`, a mapping or list of one, to a collection in brackets."""
    written = _on_one_line(entry)[1:-1]
    closing_bracket = node.end_mark.index - 1
    if not children:
        return text[:closing_bracket] + written + text[closing_bracket:]

    last = children[-1]
    end = last.end_mark.index
    rest_of_line, line_end, below = text[end:].partition("\n")
    has_comment_inside = "#" in rest_of_line and end + len(rest_of_line) <= closing_bracket
    if not has_comment_inside:
        return f"{text[:end]}, {written}{text[end:]}"
    # The comment stays with the value that it is about.
    comma = "" if rest_of_line.lstrip().startswith(",") else ","
    margin = " " * last.start_mark.column
    return f"{text[:end]}{comma}{rest_of_line}{line_end}{margin}{written}\n{below}"


def _add_below(text: str, node: Any, entry: object) -> str:
    """Add the content of `entry`, a mapping or list of one, to a collection in block style."""
    column = _column_of_entries(text, node)
    position = _end_of_entries(text, node, column)
    written = indent(dedent(as_yaml(entry)), " " * column)
    return text[:position] + written + text[position:]


def _column_of_entries(text: str, node: Any) -> int:
    if isinstance(node, MappingNode):
        first_key, _ = node.value[0]
        return int(first_key.start_mark.column)
    above_first_item = text[: node.value[0].start_mark.index]
    margins_of_dashes = re.findall(r"(?m)^( *)-", above_first_item)
    return len(margins_of_dashes[-1])


def _end_of_entries(text: str, node: Any, column: int) -> int:
    """Return the position above the empty lines and comments that belong to what comes next."""
    position = int(node.end_mark.index - node.end_mark.column)
    last = _last_leaf(node)
    # Empty lines may be part of a block of text.
    is_block_of_text = isinstance(last, ScalarNode) and last.style in _BLOCK_STYLES
    earliest = last.end_mark.index if is_block_of_text else 0
    outer_comment = re.compile(rf" {{0,{column}}}#")
    for line in reversed(text[earliest:position].split("\n")[:-1]):
        if line.strip() and not outer_comment.match(line):
            break
        position -= len(line) + 1
    return position


def _last_leaf(node: Any) -> Any:
    """Return the last scalar or empty collection inside the node."""
    while not isinstance(node, ScalarNode) and node.value:
        if isinstance(node, MappingNode):
            _, node = node.value[-1]
        else:
            node = node.value[-1]
    return node


def _on_one_line(value: object) -> str:
    """Return a value as YAML in flow style."""
    if isinstance(value, dict):
        pairs = [f"{_on_one_line(key)}: {_on_one_line(item)}" for key, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_on_one_line(item) for item in value) + "]"
    if isinstance(value, str) and _reads_back_without_quotes(value):
        return value
    return "".join(_escaped(character) for character in json.dumps(value, ensure_ascii=False))


def _reads_back_without_quotes(text: str) -> bool:
    return bool(_NEEDS_NO_QUOTES.fullmatch(text)) and plain_scalar(text) is text


def _escaped(character: str) -> str:
    return character if character.isprintable() else f"\\U{ord(character):08x}"


class _Representer(RoundTripRepresenter):
    """A writer of values as our readers give them. A value that is used twice is written twice."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_numeral(self, numeral: Numeral) -> Any:
        return self.represent_str(str(numeral))

    def represent_written_float(self, number: WrittenFloat) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:float", number.text)


_Representer.add_representer(Numeral, _Representer.represent_numeral)
_Representer.add_representer(WrittenFloat, _Representer.represent_written_float)
