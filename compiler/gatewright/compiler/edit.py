"""Change one value of a manifest, and keep the comments, order and layout of the rest."""

import re
from collections.abc import Mapping, Sequence
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.util import load_yaml_guess_indent

from gatewright.compiler.files import write_atomically

_BETWEEN_DOCUMENTS = re.compile(r"^((?:---|\.\.\.)(?:[ \t]+#.*|[ \t]*)(?:\n|\Z))", re.MULTILINE)


def update_project(file: Path, keys: Sequence[str], values: Mapping[str, object]) -> None:
    """Put `values` in the Project's mapping under `keys`. The file must be valid."""
    content = file.read_bytes()
    parts = _BETWEEN_DOCUMENTS.split(file.read_text("utf-8-sig"))
    index = next((n for n in range(0, len(parts), 2) if _is_project(parts[n])), None)
    if index is None:
        parts += ["---\n" if content.endswith(b"\n") else "\n---\n", "kind: Project\n"]
        index = len(parts) - 1
    parts[index] = _updated(parts[index], keys, values)

    text = "".join(parts).replace("\n", "\r\n" if b"\r\n" in content else "\n")
    write_atomically(file, text.encode("utf-8-sig" if content.startswith(b"\xef") else "utf-8"))


def _is_project(text: str) -> bool:
    documents = YAML().load_all(text) if "Project" in text else ()
    return any(isinstance(each, dict) and each.get("kind") == "Project" for each in documents)


def _updated(text: str, keys: Sequence[str], values: Mapping[str, object]) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    documents = list(yaml.load_all(text))
    if len(documents) == 1:
        _, sequence, offset = load_yaml_guess_indent(text)
        first = re.search(r"^( +)[^\s#-]", text, re.MULTILINE)
        mapping = len(first[1]) if first else 2
        yaml.indent(mapping, (offset or 0) + 2 if sequence else 2, offset or 0)

    inner = next(each for each in documents if each and each["kind"] == "Project")
    for key in keys:
        if inner.get(key) is None:
            inner[key] = {}
        inner = inner[key]
    inner.update(values)
    yaml.dump_all(documents, written := StringIO())
    return written.getvalue()
